//! Reading a callback's arguments and writing its results. Each access checks the vector's type.

use std::marker::PhantomData;

use libduckdb_sys::*;
use psi_engine::{Result, Values, ensure, error};

#[derive(Clone, Copy)]
pub enum Ty {
    Boolean,
    BigInt,
    Double,
    /// `DECIMAL(38, scale)`.
    Decimal(u8),
    Text,
    Json,
    /// `BLOB[][]`: rows of cells.
    Rows,
}

pub struct Logical(pub duckdb_logical_type);

impl Ty {
    pub(super) fn logical(self) -> Logical {
        // SAFETY: these only allocate, and a list type copies its element type.
        unsafe {
            let simple = |id| Logical(duckdb_create_logical_type(id));
            let list = |element: Logical| Logical(duckdb_create_list_type(element.0));
            match self {
                Ty::Boolean => simple(DUCKDB_TYPE_DUCKDB_TYPE_BOOLEAN),
                Ty::BigInt => simple(DUCKDB_TYPE_DUCKDB_TYPE_BIGINT),
                Ty::Double => simple(DUCKDB_TYPE_DUCKDB_TYPE_DOUBLE),
                Ty::Text => simple(DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR),
                Ty::Decimal(scale) => Logical(duckdb_create_decimal_type(38, scale)),
                Ty::Json => {
                    let json = simple(DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR);
                    duckdb_logical_type_set_alias(json.0, c"JSON".as_ptr());
                    json
                }
                Ty::Rows => list(list(simple(DUCKDB_TYPE_DUCKDB_TYPE_BLOB))),
            }
        }
    }
}

impl Drop for Logical {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        unsafe { duckdb_destroy_logical_type(&mut self.0) }
    }
}

/// Flat vectors of equal length, valid during one callback.
pub struct Chunk(pub(super) duckdb_data_chunk);

impl Chunk {
    pub fn len(&self) -> usize {
        // SAFETY: the chunk is valid.
        unsafe { duckdb_data_chunk_get_size(self.0) as usize }
    }

    pub fn width(&self) -> usize {
        // SAFETY: the chunk is valid.
        unsafe { duckdb_data_chunk_get_column_count(self.0) as usize }
    }

    pub fn integers(&self, column: usize) -> Result<Column<'_, i64>> {
        self.column(column, DUCKDB_TYPE_DUCKDB_TYPE_BIGINT)
    }

    pub fn texts(&self, column: usize) -> Result<Column<'_, duckdb_string_t>> {
        self.column(column, DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR)
    }

    fn column<T>(&self, column: usize, id: duckdb_type) -> Result<Column<'_, T>> {
        ensure!(column < self.width(), BadArgument, "an argument is missing");
        // SAFETY: the column exists, and the type id says that its values are `T`s.
        unsafe {
            let vector = typed(duckdb_data_chunk_get_vector(self.0, column as idx_t), id)?;
            let data = duckdb_vector_get_data(vector).cast();
            let validity = duckdb_vector_get_validity(vector);
            Ok(Column { data, validity, len: self.len(), chunk: PhantomData })
        }
    }
}

pub struct Column<'a, T> {
    data: *mut T,
    /// A bit for each row, or null if no row is NULL.
    validity: *const u64,
    len: usize,
    chunk: PhantomData<&'a Chunk>,
}

impl<T> Column<'_, T> {
    fn at(&self, row: usize) -> Option<*mut T> {
        // SAFETY: both arrays cover `len` rows.
        let present = row < self.len
            && (self.validity.is_null() || unsafe { *self.validity.add(row / 64) } >> (row % 64) & 1 == 1);
        present.then(|| self.data.wrapping_add(row))
    }
}

impl Column<'_, i64> {
    pub fn get(&self, row: usize) -> Option<i64> {
        // SAFETY: `at` gives only initialised values.
        self.at(row).map(|value| unsafe { *value })
    }
}

impl<'a> Column<'a, duckdb_string_t> {
    pub fn get(&self, row: usize) -> Option<&'a [u8]> {
        // SAFETY: `at` gives only initialised values, whose bytes live as long as the chunk.
        self.at(row).map(|value| unsafe {
            std::slice::from_raw_parts(
                duckdb_string_t_data(value).cast(),
                duckdb_string_t_length(*value) as usize,
            )
        })
    }
}

/// The result vector of a callback, with room for `len` rows.
pub struct Output {
    pub(super) vector: duckdb_vector,
    pub(super) len: usize,
}

impl Output {
    pub fn integers(&mut self, value: impl FnMut(usize) -> Result<i64>) -> Result<()> {
        self.fill(DUCKDB_TYPE_DUCKDB_TYPE_BIGINT, value)
    }

    pub fn booleans(&mut self, value: impl FnMut(usize) -> Result<bool>) -> Result<()> {
        self.fill(DUCKDB_TYPE_DUCKDB_TYPE_BOOLEAN, value)
    }

    pub fn texts(&mut self, mut value: impl FnMut(usize) -> Result<Option<String>>) -> Result<()> {
        self.through(Ty::Text, |vector| {
            (0..self.len).try_for_each(|row| {
                // SAFETY: the vector holds text and has `len` rows.
                value(row).map(|text| unsafe { assign(vector, row, text.as_deref().map(str::as_bytes)) })
            })
        })
    }

    /// Writes values that come as their text. That of a decimal has all the digits of its scale.
    pub(super) fn parsed(&mut self, ty: Ty, values: &Values) -> Result<()> {
        let number = |row| -> Result<i128> {
            let digits = String::from_utf8_lossy(values.get(row).unwrap_or(b"0")).replace('.', "");
            digits.parse().map_err(|_| error!(Internal, "a value does not have its column's type"))
        };
        match ty {
            Ty::BigInt => self.integers(|row| Ok(number(row)? as i64))?,
            Ty::Boolean => self.booleans(|row| Ok(values.get(row) == Some(b"true")))?,
            Ty::Decimal(_) => self.fill(DUCKDB_TYPE_DUCKDB_TYPE_DECIMAL, |row| {
                number(row).map(|units| duckdb_hugeint { lower: units as u64, upper: (units >> 64) as i64 })
            })?,
            _ => {
                return self.through(ty, |vector| {
                    // SAFETY: the vector holds text and has `len` rows.
                    (0..self.len).for_each(|row| unsafe { assign(vector, row, values.get(row)) });
                    Ok(())
                });
            }
        }
        for row in (0..self.len).filter(|row| values.get(*row).is_none()) {
            // SAFETY: the vector has `len` rows.
            unsafe { assign(self.vector, row, None) };
        }
        Ok(())
    }

    /// Writes the one value of a [`Ty::Rows`] result: NULL, or `cells` in rows of `width`.
    pub fn rows(&mut self, cells: Option<&Values>, width: usize) -> Result<()> {
        ensure!(self.len == 1, BadArgument, "a job takes one step at a time");
        // SAFETY: each level is reserved before it is written.
        self.through(Ty::Rows, |outer| unsafe {
            let Some(cells) = cells else {
                assign(outer, 0, None);
                return Ok(());
            };
            let rows = cells.len() / width;
            let inner = lists(outer, 1, rows)?;
            let blobs = lists(inner, rows, width)?;
            (0..rows * width).for_each(|cell| assign(blobs, cell, cells.get(cell)));
            Ok(())
        })
    }

    /// Has `write` fill a vector of our own, which the result then refers to. The result's memory may count against
    /// DuckDB's limit, and growing it past that throws a C++ exception, which Rust cannot catch.
    fn through(&self, ty: Ty, write: impl FnOnce(duckdb_vector) -> Result<()>) -> Result<()> {
        let ty = ty.logical();
        // SAFETY: the types agree, since only `Ty::Rows` is a list, and the result shares the buffers' ownership.
        unsafe {
            let result = typed(self.vector, duckdb_get_type_id(ty.0))?;
            let own = Owned(duckdb_create_vector(ty.0, duckdb_vector_size().max(self.len as idx_t)));
            ensure!(!own.0.is_null(), Internal, "cannot allocate result rows");
            write(own.0).map(|()| duckdb_vector_reference_vector(result, own.0))
        }
    }

    fn fill<T>(&mut self, id: duckdb_type, mut value: impl FnMut(usize) -> Result<T>) -> Result<()> {
        // SAFETY: the vector is valid and has `len` rows, and the type id says that they are `T`s.
        unsafe {
            let data = duckdb_vector_get_data(typed(self.vector, id)?).cast::<T>();
            (0..self.len).try_for_each(|row| value(row).map(|value| data.add(row).write(value)))
        }
    }
}

struct Owned(duckdb_vector);

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and null is ignored.
        unsafe { duckdb_destroy_vector(&mut self.0) }
    }
}

/// # Safety
/// `vector` is valid.
unsafe fn typed(vector: duckdb_vector, id: duckdb_type) -> Result<duckdb_vector> {
    // SAFETY: as the function requires.
    let found = unsafe { duckdb_get_type_id(Logical(duckdb_vector_get_column_type(vector)).0) };
    ensure!(found == id, BadArgument, "an argument has the wrong type");
    Ok(vector)
}

/// Makes `count` lists of `length` elements each, and returns the vector of elements.
///
/// # Safety
/// `vector` holds lists and has room for `count`.
unsafe fn lists(vector: duckdb_vector, count: usize, length: usize) -> Result<duckdb_vector> {
    let total = (count * length) as idx_t;
    // SAFETY: as the function requires.
    unsafe {
        let sized = duckdb_list_vector_reserve(vector, total) == DuckDBSuccess
            && duckdb_list_vector_set_size(vector, total) == DuckDBSuccess;
        ensure!(sized, Internal, "cannot allocate result rows");
        let entries = duckdb_vector_get_data(vector).cast::<duckdb_list_entry>();
        for list in 0..count {
            entries
                .add(list)
                .write(duckdb_list_entry { offset: (list * length) as u64, length: length as u64 });
        }
        Ok(duckdb_list_vector_get_child(vector))
    }
}

/// # Safety
/// `vector` has that row, and holds text or blobs unless `value` is `None`.
unsafe fn assign(vector: duckdb_vector, row: usize, value: Option<&[u8]>) {
    // SAFETY: as the function requires; DuckDB copies the bytes.
    unsafe {
        match value {
            Some(bytes) => duckdb_vector_assign_string_element_len(
                vector,
                row as idx_t,
                bytes.as_ptr().cast(),
                bytes.len() as idx_t,
            ),
            None => {
                duckdb_vector_ensure_validity_writable(vector);
                duckdb_validity_set_row_invalid(duckdb_vector_get_validity(vector), row as idx_t);
            }
        }
    }
}
