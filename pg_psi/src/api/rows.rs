//! Rows in a tuple store, which goes to disk past `work_mem`.

use pgrx::pg_sys::{self, Datum, Oid};
use pgrx::{IntoDatum, PgMemoryContexts};
use psi_engine::Values;
use psi_engine::catalog::{Columns, SqlType};

use super::text::{to_server, to_server_or_escaped};
use super::value::Value;

pub struct Rows {
    pub(super) store: *mut pg_sys::Tuplestorestate,
    pub(super) columns: pg_sys::TupleDesc,
}

impl Rows {
    /// An empty store for rows of the same type, which lasts no longer than the call.
    pub fn like(other: &Rows) -> Self {
        // SAFETY: it only allocates.
        Self {
            store: unsafe { pg_sys::tuplestore_begin_heap(false, false, pg_sys::work_mem) },
            columns: other.columns,
        }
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
                let (mut datums, mut nulls) = (vec![Datum::null(); width], vec![true; width]);
                for first in (0..cells.len()).step_by(columns.len()) {
                    for (at, (reader, (_, ty))) in readers.iter_mut().zip(columns).enumerate() {
                        let datum = cells.get(first + at).and_then(|cell| reader.read(cell, *ty));
                        (datums[at], nulls[at]) = (datum.unwrap_or(Datum::null()), datum.is_none());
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
        let (mut reader, mut function) =
            (Self { ty, function: Default::default(), parameter: Oid::INVALID }, Oid::INVALID);
        // SAFETY: catalog look-ups.
        unsafe {
            pg_sys::getTypeInputInfo(ty, &mut function, &mut reader.parameter);
            pg_sys::fmgr_info(function, &mut reader.function);
        }
        reader
    }

    fn read(&mut self, cell: &[u8], ty: SqlType) -> Option<Datum> {
        let text = match ty {
            SqlType::Blob => return cell.into_datum().filter(|_| self.ty == pg_sys::BYTEAOID),
            SqlType::Text => to_server_or_escaped(cell),
            _ => to_server(cell),
        };
        // SAFETY: an input function only reads its C string.
        Some(unsafe {
            pg_sys::InputFunctionCall(&mut self.function, text.as_ptr().cast_mut(), self.parameter, -1)
        })
    }
}
