//! Who and where the session is, and its settings.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use pgrx::pg_sys;

use super::text::string;

pub fn data_directory() -> PathBuf {
    // SAFETY: it is set before any extension is loaded.
    OsStr::from_bytes(unsafe { CStr::from_ptr(pg_sys::DataDir) }.to_bytes()).into()
}

pub fn database_id() -> u32 {
    // SAFETY: only the main thread writes it.
    unsafe { pg_sys::MyDatabaseId }.into()
}

pub fn database_name() -> String {
    // SAFETY: the session's own database exists.
    unsafe { string(pg_sys::get_database_name(pg_sys::MyDatabaseId)) }
}

pub fn user_name() -> String {
    // SAFETY: it raises an error instead of returning null.
    unsafe { string(pg_sys::GetUserNameFromId(pg_sys::GetUserId(), false)) }
}

pub fn search_path() -> String {
    // SAFETY: the setting exists, and is copied at once.
    unsafe { string(pg_sys::GetConfigOption(c"search_path".as_ptr(), false, false)) }
}

pub fn is_standby() -> bool {
    // SAFETY: it only reads shared state.
    unsafe { pg_sys::RecoveryInProgress() }
}

/// Runs `body` under these settings. After an error, the abort restores them.
pub fn with_settings<T>(settings: &[(&CStr, &CStr)], body: impl FnOnce() -> T) -> T {
    // SAFETY: levels nest, and this one is ended before any outer one.
    unsafe {
        let level = pg_sys::NewGUCNestLevel();
        settings.iter().for_each(|(name, value)| set(name, value, pg_sys::GucAction::GUC_ACTION_SAVE));
        let result = body();
        pg_sys::AtEOXact_GUC(false, level);
        result
    }
}

/// `action` says how long the value lasts.
pub(super) fn set(name: &CStr, value: &CStr, action: pg_sys::GucAction::Type) {
    let context = pg_sys::GucContext::PGC_USERSET;
    let source = pg_sys::GucSource::PGC_S_SESSION;
    // SAFETY: it copies both strings.
    unsafe {
        pg_sys::set_config_option(name.as_ptr(), value.as_ptr(), context, source, action, true, 0, false)
    };
}

/// Changes after each statement that writes.
pub fn command() -> u32 {
    // SAFETY: with `false` this only reads a variable.
    unsafe { pg_sys::GetCurrentCommandId(false) }
}

/// `None` if this database lacks the extension.
pub fn extension_id() -> Option<u32> {
    // SAFETY: a catalog look-up.
    Some(unsafe { pg_sys::get_extension_oid(c"pg_psi".as_ptr(), true) }.into()).filter(|id| *id != 0)
}

pub fn has_private_table(name: &CStr) -> bool {
    // SAFETY: catalog look-ups, which give no id for what is not there.
    unsafe {
        let schema = pg_sys::get_namespace_oid(c"psi_private".as_ptr(), true);
        pg_sys::get_relname_relid(name.as_ptr(), schema) != pg_sys::Oid::INVALID
    }
}

pub fn cluster_start_time() -> i64 {
    // SAFETY: it is set before any worker starts.
    unsafe { pg_sys::PgStartTime }
}

/// Whether the transaction sees nothing that was committed after it began.
pub fn has_fixed_snapshot() -> bool {
    // SAFETY: only the main thread writes it.
    unsafe { pg_sys::XactIsoLevel >= pg_sys::XACT_REPEATABLE_READ as i32 }
}

/// Whether a materialised view is being filled under the settings that every dump starts with.
pub fn is_restoring_view() -> bool {
    // SAFETY: these only read the session's variables.
    unsafe {
        pg_sys::InSecurityRestrictedOperation() && !pg_sys::check_function_bodies && !pg_sys::row_security
    }
}
