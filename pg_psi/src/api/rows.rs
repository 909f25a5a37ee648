//! Rows in a tuple store, which goes to disk past `work_mem`.

use std::ffi::CStr;
use std::panic::AssertUnwindSafe;

use pgrx::pg_sys::{self, Datum, Oid};
use pgrx::{IntoDatum, PgMemoryContexts, PgSqlErrorCode, PgTryBuilder};
use psi_engine::Values;
use psi_engine::catalog::{Columns, SqlType};

use super::text::{for_message, to_server, to_server_or_escaped};
use super::value::Value;

pub struct Rows {
    pub(super) store: *mut pg_sys::Tuplestorestate,
    pub(super) columns: pg_sys::TupleDesc,
}

impl Rows {
    /// An empty store for rows of the same type, which lasts no longer than the call.
    pub fn like(other: &Rows) -> Self {
        // SAFETY: it only allocates.
        let store = unsafe { pg_sys::tuplestore_begin_heap(false, false, pg_sys::work_mem) };
        Self { store, columns: other.columns }
    }

    /// Adds the engine's rows. SQL declared by an earlier release gets only the columns that it knows.
    pub fn push_cells(&mut self, cells: &Values, columns: Columns) {
        let mut scratch = PgMemoryContexts::new("psi rows");
        // SAFETY: each datum is made by its own column's input function, or checked to be a bytea, and the
        // store copies it.
        unsafe {
            let width = (*self.columns).natts as usize;
            scratch.switch_to(|_| {
                let mut readers: Vec<_> = (1..=width as i32)
                    .map(|at| Reader::of(pg_sys::SPI_gettypeid(self.columns, at)))
                    .collect();
                let mut datums = vec![Datum::null(); width];
                let mut nulls = vec![true; width];
                for first in (0..cells.len()).step_by(columns.len()) {
                    for (at, (reader, (_, ty))) in readers.iter_mut().zip(columns).enumerate() {
                        let datum = cells.get(first + at).and_then(|cell| reader.read(cell, *ty));
                        datums[at] = datum.unwrap_or(Datum::null());
                        nulls[at] = datum.is_none();
                    }
                    pg_sys::tuplestore_putvalues(
                        self.store,
                        self.columns,
                        datums.as_mut_ptr(),
                        nulls.as_mut_ptr(),
                    );
                }
            })
        }
    }

    /// Whether the table's rows still have the store's layout. Naming a row type does not lock its table.
    pub fn fits_its_table(&self) -> bool {
        // SAFETY: a catalog look-up, and SPI checks the columns' numbers.
        unsafe {
            let ours = self.columns;
            let theirs = pg_sys::lookup_rowtype_tupdesc_copy((*self.columns).tdtypeid, -1);
            (1..=(*ours).natts).all(|at| pg_sys::SPI_gettypeid(ours, at) == pg_sys::SPI_gettypeid(theirs, at))
        }
    }

    /// Whether its type is that of one plain table, in which the caller can find rows again by their `ctid`.
    pub fn has_places(&self) -> bool {
        // SAFETY: catalog look-ups, of the relation that a checked row type belongs to.
        unsafe {
            let table = pg_sys::get_typ_typrelid((*self.columns).tdtypeid);
            table != Oid::INVALID
                && pg_sys::get_rel_relkind(table) as u8 == pg_sys::RELKIND_RELATION
                && !has_children(table)
                && pg_sys::pg_class_aclcheck(table, pg_sys::GetUserId(), pg_sys::ACL_SELECT as _)
                    == pg_sys::AclResult::ACLCHECK_OK
        }
    }

    /// Adds a whole row of the table whose type this store has.
    pub fn push_composite(&mut self, row: Value) {
        // SAFETY: the value is checked to be a composite, of the store's own type.
        unsafe {
            assert!(row.ty == pg_sys::RECORDOID || row.ty == (*self.columns).tdtypeid);
            let header: pg_sys::HeapTupleHeader = pg_sys::pg_detoast_datum(row.datum.cast_mut_ptr()).cast();
            assert_eq!((*header).t_choice.t_datum.datum_typeid, (*self.columns).tdtypeid);
            let t_len = pgrx::varsize(header.cast()) as u32;
            pg_sys::tuplestore_puttuple(
                self.store,
                &mut pg_sys::HeapTupleData { t_len, t_data: header, ..Default::default() },
            );
        }
    }

    /// Moves over the rows whose number `wanted` picks, and frees the rest.
    pub fn move_to(self, other: &mut Rows, wanted: impl Fn(u64) -> bool) {
        assert_eq!(self.columns, other.columns);
        // SAFETY: both stores hold minimal tuples of one type, and this one is not used again.
        unsafe {
            let slot = pg_sys::MakeSingleTupleTableSlot(self.columns, &raw const pg_sys::TTSOpsMinimalTuple);
            for row in (0..).take_while(|_| pg_sys::tuplestore_gettupleslot(self.store, true, false, slot)) {
                pgrx::check_for_interrupts!();
                if wanted(row) {
                    pg_sys::tuplestore_puttupleslot(other.store, slot);
                }
            }
            pg_sys::ExecDropSingleTupleTableSlot(slot);
            pg_sys::tuplestore_end(self.store);
        }
    }
}

/// A type's input function.
struct Reader {
    ty: Oid,
    function: pg_sys::FmgrInfo,
    parameter: Oid,
}

impl Reader {
    fn of(ty: Oid) -> Self {
        let mut reader = Self { ty, function: Default::default(), parameter: Oid::INVALID };
        let mut function = Oid::INVALID;
        // SAFETY: catalog look-ups.
        unsafe {
            pg_sys::getTypeInputInfo(ty, &mut function, &mut reader.parameter);
            pg_sys::fmgr_info(function, &mut reader.function);
        }
        reader
    }

    fn read(&mut self, cell: &[u8], ty: SqlType) -> Option<Datum> {
        let text = match ty {
            SqlType::Json => return self.read_json(&String::from_utf8_lossy(cell)),
            SqlType::Blob => return cell.into_datum().filter(|_| self.ty == pg_sys::BYTEAOID),
            SqlType::Text => to_server_or_escaped(cell),
            _ => to_server(cell),
        };
        Some(self.input(&text))
    }

    /// A partner's value must never fail the query: that would tell the partner that its key matched.
    /// What `jsonb` or the encoding cannot hold is escaped, or failing that the whole becomes a string.
    fn read_json(&mut self, json: &str) -> Option<Datum> {
        let escaped = || {
            json.split_inclusive(|_| true)
                .map(|c| for_message(c).replace("\\u{", "\\\\u{"))
                .collect::<String>()
        };
        let mut attempt = |json: &str| unless_refused(|| self.input(&to_server(json.as_bytes())));
        attempt(json)
            .or_else(|| attempt(&escaped().replace("\\u0000", "\\\\u{0}")))
            .or_else(|| attempt(&serde_json::Value::from(for_message(json)).to_string()))
    }

    fn input(&mut self, text: &CStr) -> Datum {
        // SAFETY: an input function only reads its C string.
        unsafe { pg_sys::InputFunctionCall(&mut self.function, text.as_ptr().cast_mut(), self.parameter, -1) }
    }
}

/// Reading a value holds no resource, so its failure needs no subtransaction.
fn unless_refused(read: impl FnOnce() -> Datum) -> Option<Datum> {
    use PgSqlErrorCode::*;
    let refusals = [
        ERRCODE_UNTRANSLATABLE_CHARACTER,
        ERRCODE_CHARACTER_NOT_IN_REPERTOIRE,
        ERRCODE_INVALID_TEXT_REPRESENTATION,
        ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
        ERRCODE_STATEMENT_TOO_COMPLEX,
        ERRCODE_FEATURE_NOT_SUPPORTED,
        ERRCODE_SYNTAX_ERROR,
    ];
    // SAFETY: only the main thread uses it, and it outlives the attempt.
    let context = unsafe { pg_sys::CurrentMemoryContext };
    let attempt = PgTryBuilder::new(AssertUnwindSafe(|| Some(read())));
    let datum =
        refusals.into_iter().fold(attempt, |attempt, code| attempt.catch_when(code, |_| None)).execute();
    // SAFETY: as above.
    unsafe { pg_sys::CurrentMemoryContext = context };
    datum
}

/// # Safety
/// `table` exists.
unsafe fn has_children(table: Oid) -> bool {
    // SAFETY: as the function requires. The lock lasts until the transaction ends.
    unsafe {
        let relation = pg_sys::relation_open(table, pg_sys::AccessShareLock as _);
        let has_children = (*(*relation).rd_rel).relhassubclass;
        pg_sys::relation_close(relation, pg_sys::NoLock as _);
        has_children
    }
}
