//! A value of any type, as the bytes that the engine reads.

use std::ffi::CStr;
use std::marker::PhantomData;

use pgrx::pg_sys::{self, Datum, Oid};
use psi_engine::{Type, Values};

use super::session::with_settings;
use super::text::to_utf8;

/// PostgreSQL 13's headers have another name for it than later ones.
const MONEY: Oid = Oid::from_u32(790);

/// With these, the text of a value is the same in every session, and the same as DuckDB's.
const CANONICAL: [(&CStr, &CStr); 3] =
    [(c"DateStyle", c"ISO"), (c"IntervalStyle", c"postgres"), (c"extra_float_digits", c"1")];

/// A value that is not NULL, valid while its tuple or call is.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub(super) datum: Datum,
    pub(super) ty: Oid,
    pub(super) life: PhantomData<&'a ()>,
}

impl<'a> Value<'a> {
    /// As a key is read.
    pub fn read(self) -> (Type, Vec<u8>) {
        let mut converter = Converter::new(self.ty, false);
        (converter.ty, converter.convert([Some(self)].into_iter()).get(0).unwrap_or_default().to_vec())
    }

    pub fn unpacked_bytes(self) -> usize {
        // SAFETY: the datum has this type.
        unsafe { unpacked_bytes(self.datum, self.ty) }
    }

    /// The contents of a variable-length value.
    ///
    /// # Safety
    /// Its type has a variable length, and the result is used only within the current memory context.
    pub(super) unsafe fn bytes(self) -> &'a [u8] {
        // SAFETY: as the function requires.
        unsafe { pgrx::varlena_to_byte_slice(pg_sys::pg_detoast_datum_packed(self.datum.cast_mut_ptr())) }
    }
}

/// The size of a variable-length value, without unpacking it. Zero for any other.
///
/// # Safety
/// `datum` is a value of type `ty`.
pub(super) unsafe fn unpacked_bytes(datum: Datum, ty: Oid) -> usize {
    // SAFETY: as the function requires, and the type's length is checked.
    unsafe { if pg_sys::get_typlen(ty) == -1 { pg_sys::toast_raw_datum_size(datum) } else { 0 } }
}

pub struct Converter {
    pub ty: Type,
    from: Oid,
    how: How,
}

enum How {
    Bytes,
    Text,
    /// `char(n)`, whose padding means nothing.
    Padded,
    Boolean,
    /// The type's output function, and whether its text must be the same in every session.
    Output(pg_sys::FmgrInfo, bool),
    /// The type's own cast to text.
    Cast(pg_sys::FmgrInfo),
}

impl Converter {
    /// With `as_text`, the result is that of `value::text`.
    pub fn new(from: Oid, as_text: bool) -> Self {
        // SAFETY: catalog look-ups; the function's state goes to the current context, which outlives the call.
        unsafe {
            let info = |function| {
                let mut info = pg_sys::FmgrInfo::default();
                pg_sys::fmgr_info(function, &mut info);
                info
            };
            let base = pg_sys::getBaseType(from);
            let mut function = Oid::INVALID;
            let mut variable = false;
            let explicit = pg_sys::CoercionContext::COERCION_EXPLICIT;
            let how = match base {
                pg_sys::TEXTOID | pg_sys::VARCHAROID => How::Text,
                pg_sys::BPCHAROID => How::Padded,
                pg_sys::BOOLOID => How::Boolean,
                pg_sys::BYTEAOID if !as_text => How::Bytes,
                _ if as_text
                    && pg_sys::find_coercion_pathway(pg_sys::TEXTOID, base, explicit, &mut function)
                        == pg_sys::CoercionPathType::COERCION_PATH_FUNC
                    && pg_sys::get_func_nargs(function) == 1 =>
                {
                    How::Cast(info(function))
                }
                _ => {
                    pg_sys::getTypeOutputInfo(base, &mut function, &mut variable);
                    How::Output(info(function), !as_text && engine_type(base) != Type::Number)
                }
            };
            Self { ty: if as_text { Type::Text } else { engine_type(base) }, from, how }
        }
    }

    /// Allocates in the current memory context, which the caller should soon reset.
    pub fn convert<'a>(&mut self, column: impl Iterator<Item = Option<Value<'a>>>) -> Values {
        let mut values = Values::default();
        let canonical = matches!(self.how, How::Output(_, true));
        with_settings(if canonical { &CANONICAL } else { &[] }, || {
            column.for_each(|value| self.push(value, &mut values))
        });
        values
    }

    fn push(&mut self, value: Option<Value>, values: &mut Values) {
        let Some(value) = value else { return values.push(None) };
        assert_eq!(value.ty, self.from);
        // SAFETY: `how` was chosen for this very type.
        let text = unsafe {
            match &mut self.how {
                How::Bytes => return values.push(Some(value.bytes())),
                How::Text => value.bytes(),
                How::Padded => {
                    let padded = value.bytes();
                    &padded[..padded.iter().rposition(|byte| *byte != b' ').map_or(0, |last| last + 1)]
                }
                How::Boolean if value.datum.value() as u8 != 0 => b"true",
                How::Boolean => b"false",
                How::Output(info, _) => {
                    CStr::from_ptr(pg_sys::OutputFunctionCall(info, value.datum)).to_bytes()
                }
                How::Cast(info) => {
                    Value { datum: pg_sys::FunctionCall1Coll(info, Oid::INVALID, value.datum), ..value }
                        .bytes()
                }
            }
        };
        values.push(Some(&to_utf8(text)));
    }
}

fn engine_type(base: Oid) -> Type {
    match base {
        pg_sys::BYTEAOID => Type::Bytes,
        pg_sys::INT2OID | pg_sys::INT4OID | pg_sys::INT8OID | pg_sys::NUMERICOID => Type::Number,
        pg_sys::FLOAT4OID => Type::Float32,
        pg_sys::FLOAT8OID => Type::Float64,
        pg_sys::BOOLOID => Type::Boolean,
        pg_sys::TIMESTAMPTZOID => Type::Instant,
        pg_sys::JSONOID | pg_sys::JSONBOID => Type::Json,
        _ if is_written_its_own_way(base) => {
            // SAFETY: a catalog look-up of a type that exists; the name is copied.
            let name = unsafe { CStr::from_ptr(pg_sys::format_type_be(base)) };
            Type::Other(String::from_utf8_lossy(&to_utf8(name.to_bytes())).into_owned().into())
        }
        _ => Type::Text,
    }
}

/// Whether DuckDB has no type with the same text, or the text depends on the session.
fn is_written_its_own_way(base: Oid) -> bool {
    /// The `typcategory` of arrays, composite types, geometric types, ranges and intervals.
    const CATEGORIES: &[u8] = b"ACGRT";
    let mut category = 0;
    let mut is_preferred = false;
    // SAFETY: a catalog look-up of a type that exists.
    unsafe { pg_sys::get_type_category_preferred(base, &mut category, &mut is_preferred) };
    CATEGORIES.contains(&(category as u8))
        || matches!(base, MONEY | pg_sys::RECORDOID | pg_sys::RECORDARRAYOID)
}
