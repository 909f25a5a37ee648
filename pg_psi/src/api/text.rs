//! Between the database's encoding and UTF-8, which the engine uses throughout.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_int};

use pgrx::{PgSqlErrorCode, PgTryBuilder, pg_sys};

const UTF8: c_int = pg_sys::pg_enc::PG_UTF8 as c_int;

pub fn to_utf8(text: &[u8]) -> Cow<'_, [u8]> {
    convert(text, pg_sys::pg_server_to_any)
}

/// Raises an error if the database's encoding lacks a character.
pub fn to_server(text: &[u8]) -> CString {
    CString::new(convert(text, pg_sys::pg_any_to_server)).unwrap_or_default()
}

/// For text from outside, which must not make a whole view unreadable.
pub fn to_server_or_escaped(text: &[u8]) -> CString {
    if text.contains(&0) {
        return to_server_or_escaped(&text.split(|byte| *byte == 0).collect::<Vec<_>>().join(&b"\\u{0}"[..]));
    }
    if text.is_ascii() || !converts() {
        return to_server(text);
    }
    // A failed conversion holds no resource, so it needs no subtransaction.
    PgTryBuilder::new(|| to_server(text))
        .catch_when(PgSqlErrorCode::ERRCODE_UNTRANSLATABLE_CHARACTER, |_| {
            to_server(for_message(&String::from_utf8_lossy(text)).as_bytes())
        })
        .execute()
}

/// pgrx hands a message's bytes over as they are, so only ASCII is safe in another encoding.
pub fn for_message(text: &str) -> String {
    let kept =
        |c: char| if c.is_ascii() || !converts() { c.to_string() } else { c.escape_unicode().to_string() };
    text.chars().map(kept).collect()
}

/// # Safety
/// `text` is a C string in the database's encoding.
pub(super) unsafe fn string(text: *const c_char) -> String {
    // SAFETY: as the function requires.
    String::from_utf8_lossy(&to_utf8(unsafe { CStr::from_ptr(text) }.to_bytes())).into_owned()
}

/// SQL_ASCII stands for no encoding at all, so its bytes are taken as they are.
fn converts() -> bool {
    // SAFETY: it only reads a variable.
    ![UTF8, pg_sys::pg_enc::PG_SQL_ASCII as c_int].contains(&unsafe { pg_sys::GetDatabaseEncoding() })
}

fn convert(text: &[u8], how: unsafe fn(*const c_char, c_int, c_int) -> *mut c_char) -> Cow<'_, [u8]> {
    if text.is_ascii() || !converts() {
        return text.into();
    }
    // SAFETY: both conversions read `len` bytes, and return either their input or a new C string.
    unsafe {
        let converted = how(text.as_ptr().cast(), text.len() as c_int, UTF8);
        if converted.cast_const() == text.as_ptr().cast() {
            return text.into();
        }
        let bytes = CStr::from_ptr(converted).to_bytes().to_vec();
        pg_sys::pfree(converted.cast());
        bytes.into()
    }
}
