//! Running SQL: the store's fixed statements, and cursors over a user's source.

use std::marker::PhantomData;
use std::ptr::{null, null_mut};

use pgrx::{IntoDatum, pg_sys};
use psi_engine::{Result, ensure};

use super::fetch::fetch_rows;
use super::text::{string, to_server};
use super::value::Value;

pub struct Outcome {
    /// Returned or changed.
    pub rows: u64,
    pub cells: Vec<Vec<u8>>,
}

/// Runs a statement whose arguments and columns are all `bytea`.
pub fn execute(sql: &str, arguments: &[&[u8]]) -> Result<Outcome> {
    connected(|| {
        let mut types = vec![pg_sys::BYTEAOID; arguments.len()];
        let mut values: Vec<_> = arguments.iter().filter_map(|bytes| bytes.into_datum()).collect();
        // SAFETY: both arrays have `count` entries, and each cell's type is checked before it is read.
        unsafe {
            let sql = to_server(sql.as_bytes());
            let count = values.len() as i32;
            let status = pg_sys::SPI_execute_with_args(
                sql.as_ptr(),
                count,
                types.as_mut_ptr(),
                values.as_mut_ptr(),
                null(),
                false,
                0,
            );
            ensure!(status >= 0, Internal, "SPI failed with status {status}");
            let rows = pg_sys::SPI_processed;
            let mut cells = Vec::new();
            if !pg_sys::SPI_tuptable.is_null() {
                let fetched = Fetched::of_table(&*pg_sys::SPI_tuptable, rows as usize);
                for (row, column) in (0..fetched.rows.len())
                    .flat_map(|row| (0..fetched.width()).map(move |column| (row, column)))
                {
                    let value = fetched.get(row, column).filter(|value| value.ty == pg_sys::BYTEAOID);
                    cells.push(value.map(|value| value.bytes().to_vec()).unwrap_or_default());
                }
            }
            Ok(Outcome { rows, cells })
        }
    })
}

/// The names of a query's columns. The query is not run.
pub fn describe(sql: &str) -> Result<Vec<String>> {
    // SAFETY: a plan for a cursor has exactly one statement, with a result.
    connected(|| unsafe {
        let sources = pg_sys::SPI_plan_get_plan_sources(prepare(sql)?);
        let columns = (*pg_sys::list_nth(sources, 0).cast::<pg_sys::CachedPlanSource>()).resultDesc;
        Ok((1..=(*columns).natts).map(|column| string(pg_sys::SPI_fname(columns, column))).collect())
    })
}

/// A read-only cursor in the calling statement's transaction. An error closes it with the transaction.
pub struct Cursor {
    portal: pg_sys::Portal,
    types: Vec<pg_sys::Oid>,
}

impl Cursor {
    pub fn open(sql: &str) -> Result<Self> {
        Self::open_under(sql, None)
    }

    /// Another cursor, which sees the very rows that this one does.
    pub fn open_beside(&self, sql: &str) -> Result<Self> {
        // SAFETY: an open cursor over one SELECT has a query, which keeps its snapshot registered.
        Self::open_under(sql, Some(unsafe { (*(*self.portal).queryDesc).snapshot }))
    }

    fn open_under(sql: &str, snapshot: Option<pg_sys::Snapshot>) -> Result<Self> {
        // SAFETY: the portal copies the plan and outlives the connection. Pinning it keeps a function in
        // another query from closing it.
        connected(|| unsafe {
            let plan = prepare(sql)?;
            // Planning takes the last locks, those on partitions.
            pg_sys::SPI_plan_get_cached_plan(plan);
            let portal =
                with_snapshot(snapshot, || pg_sys::SPI_cursor_open(null(), plan, null_mut(), null(), true));
            pg_sys::PinPortal(portal);
            let columns = (*portal).tupDesc;
            Ok(Self {
                portal,
                types: (1..=(*columns).natts).map(|column| pg_sys::SPI_gettypeid(columns, column)).collect(),
            })
        })
    }

    pub fn type_of(&self, column: usize) -> pg_sys::Oid {
        self.types[column]
    }

    /// The next rows: at most `limit`, and none after the one that takes them past `bytes`. `None` at the end.
    ///
    /// The values of `columns` count with their size once unpacked. What `read` allocates in PostgreSQL is freed with
    /// the rows.
    pub fn fetch<T>(
        &self,
        limit: usize,
        bytes: usize,
        columns: &[usize],
        read: impl FnOnce(&Fetched) -> T,
    ) -> Option<T> {
        // SAFETY: the portal is open, and the rows live until the connection ends.
        connected(|| unsafe {
            let rows = fetch_rows(self.portal, limit, bytes, columns);
            (!rows.is_empty()).then(|| read(&Fetched { columns: (*self.portal).tupDesc, rows: &rows }))
        })
    }

    pub fn close(self) {
        // SAFETY: the portal is open, and is not used again.
        unsafe {
            pg_sys::UnpinPortal(self.portal);
            pg_sys::SPI_cursor_close(self.portal);
        }
    }
}

pub struct Fetched<'a> {
    columns: pg_sys::TupleDesc,
    rows: &'a [pg_sys::HeapTuple],
}

impl<'a> Fetched<'a> {
    /// # Safety
    /// The table has that many rows.
    unsafe fn of_table(table: &'a pg_sys::SPITupleTable, rows: usize) -> Self {
        // SAFETY: as the function requires.
        Self { columns: table.tupdesc, rows: unsafe { std::slice::from_raw_parts(table.vals, rows) } }
    }

    pub fn column(&self, column: usize) -> impl DoubleEndedIterator<Item = Option<Value<'a>>> {
        let ty = self.type_of(column);
        (0..self.rows.len()).map(move |row| self.typed(row, column, ty))
    }

    /// The page and the number of each row, from a column that is a `ctid`.
    pub fn places(&self, column: usize) -> impl Iterator<Item = (u32, u16)> {
        assert_eq!(self.type_of(column), pg_sys::TIDOID);
        // SAFETY: a value of that type points to such a struct.
        self.column(column)
            .flatten()
            .map(|place| pgrx::itemptr::item_pointer_get_both(unsafe { *place.datum.cast_mut_ptr() }))
    }

    fn get(&self, row: usize, column: usize) -> Option<Value<'a>> {
        self.typed(row, column, self.type_of(column))
    }

    fn width(&self) -> usize {
        // SAFETY: a table has a descriptor.
        unsafe { (*self.columns).natts as usize }
    }

    fn type_of(&self, column: usize) -> pg_sys::Oid {
        // SAFETY: SPI checks the column's number.
        unsafe { pg_sys::SPI_gettypeid(self.columns, column as i32 + 1) }
    }

    fn typed(&self, row: usize, column: usize, ty: pg_sys::Oid) -> Option<Value<'a>> {
        let mut is_null = true;
        // SAFETY: the row has these columns, and SPI checks the column's number.
        let datum =
            unsafe { pg_sys::SPI_getbinval(self.rows[row], self.columns, column as i32 + 1, &mut is_null) };
        (!is_null).then_some(Value { datum, ty, life: PhantomData })
    }
}

/// # Safety
/// SPI is connected, and the plan is not used after that.
unsafe fn prepare(sql: &str) -> Result<pg_sys::SPIPlanPtr> {
    let options = pg_sys::CURSOR_OPT_NO_SCROLL as i32;
    // SAFETY: as the function requires.
    unsafe {
        let plan = pg_sys::SPI_prepare_cursor(to_server(sql.as_bytes()).as_ptr(), 0, null_mut(), options);
        ensure!(
            !plan.is_null() && pg_sys::SPI_is_cursor_plan(plan),
            BadArgument,
            "source must be a table's name or one query"
        );
        Ok(plan)
    }
}

/// Runs `body` under the `given` snapshot, or else a new one.
///
/// The calling statement's snapshot is older than the locks on a source, and to it a table that was truncated
/// and filled meanwhile looks empty. What the statement itself has written stays hidden.
fn with_snapshot<T>(given: Option<pg_sys::Snapshot>, body: impl FnOnce() -> T) -> T {
    // SAFETY: a statement has an active snapshot, and only our own copy is changed. After an error, the abort
    // removes it.
    unsafe {
        let command = (*pg_sys::GetActiveSnapshot()).curcid;
        pg_sys::PushCopiedSnapshot(given.unwrap_or_else(|| pg_sys::GetTransactionSnapshot()));
        (*pg_sys::GetActiveSnapshot()).curcid = command;
        let result = body();
        pg_sys::PopActiveSnapshot();
        result
    }
}

/// Runs `body` in a memory context of its own. After an error, the abort ends the connection.
fn connected<T>(body: impl FnOnce() -> T) -> T {
    // SAFETY: connections nest, and this one is ended before any outer one.
    unsafe { pg_sys::SPI_connect() };
    let result = body();
    // SAFETY: as above.
    unsafe { pg_sys::SPI_finish() };
    result
}
