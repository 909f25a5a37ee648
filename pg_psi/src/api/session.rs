//! Who and where the session is, and running code as someone else or under other settings.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;

use pgrx::PgTryBuilder;
use pgrx::pg_sys::{self, Oid};
use psi_engine::{Caller, Result, ensure};

use super::text::{string, to_server};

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
        for (name, value) in settings {
            let (context, source) = (pg_sys::GucContext::PGC_USERSET, pg_sys::GucSource::PGC_S_SESSION);
            pg_sys::set_config_option(
                name.as_ptr(),
                value.as_ptr(),
                context,
                source,
                pg_sys::GucAction::GUC_ACTION_SAVE,
                true,
                0,
                false,
            );
        }
        let result = body();
        pg_sys::AtEOXact_GUC(false, level);
        result
    }
}

/// Runs `body` as the owner of the extension's tables, where no object of the caller's can be found.
pub fn as_extension_owner<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: catalog look-ups; the schema's tuple is released after its owner is copied.
    let owner = unsafe {
        let installed = pg_sys::get_extension_oid(c"pg_psi".as_ptr(), true) != Oid::INVALID;
        ensure!(installed, Storage, "this database lacks the extension; run CREATE EXTENSION pg_psi");
        let schema = pg_sys::get_namespace_oid(c"psi_private".as_ptr(), false);
        let tuple = pg_sys::SearchSysCache1(pg_sys::SysCacheIdentifier::NAMESPACEOID as i32, schema.into());
        ensure!(!tuple.is_null(), Storage, "the extension is being dropped");
        let owner = (*pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_namespace>(tuple)).nspowner;
        pg_sys::ReleaseSysCache(tuple);
        owner
    };
    as_user(owner, || with_settings(&[(c"search_path", c"pg_catalog, pg_temp")], body))
}

/// Whoever stored a source. It runs as them, so that its code cannot borrow a stronger caller's rights.
#[derive(Clone)]
pub struct Owner {
    role: Oid,
    search_path: CString,
}

impl Owner {
    /// Only for a caller who has the owner's rights anyway, as with a materialised view.
    pub fn of(Caller { user, search_path }: &Caller) -> Result<Self> {
        // SAFETY: catalog look-ups.
        let role = unsafe { pg_sys::get_role_oid(to_server(user.as_bytes()).as_ptr(), true) };
        // SAFETY: likewise.
        let allowed = role != Oid::INVALID && unsafe { pg_sys::has_privs_of_role(pg_sys::GetUserId(), role) };
        ensure!(
            allowed,
            Forbidden,
            "permission denied: the dataset's source belongs to role \"{user}\"; call this as a member of that role, or pass \
             a source := of your own"
        );
        // The session's temporary tables must not hide the owner's.
        let path = if search_path.trim().is_empty() {
            "pg_temp".to_owned()
        } else {
            format!("{search_path}, pg_temp")
        };
        Ok(Self { role, search_path: to_server(path.as_bytes()) })
    }

    /// Runs `body` as the owner, if there is one. No setting that it changes lasts.
    pub fn acting<T>(owner: Option<&Self>, body: impl FnOnce() -> T) -> T {
        match owner {
            Some(owner) => {
                as_user(owner.role, || with_settings(&[(c"search_path", &owner.search_path)], body))
            }
            None => body(),
        }
    }
}

/// A restricted operation, as when an index is built. After an error, the abort restores the user.
fn as_user<T>(user: Oid, body: impl FnOnce() -> T) -> T {
    let (mut caller, mut flags) = (Oid::INVALID, 0);
    let restricted = (pg_sys::SECURITY_LOCAL_USERID_CHANGE | pg_sys::SECURITY_RESTRICTED_OPERATION) as i32;
    // SAFETY: these only read and write the session's variables.
    unsafe {
        pg_sys::GetUserIdAndSecContext(&mut caller, &mut flags);
        pg_sys::SetUserIdAndSecContext(user, flags | restricted);
        let result = body();
        pg_sys::SetUserIdAndSecContext(caller, flags);
        result
    }
}

/// Runs `body` in a transaction of its own, in a worker. It has committed if the result is `Ok`.
pub fn transaction<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: a worker is outside any transaction here, and it is again afterwards on both paths.
    unsafe {
        let context = pg_sys::CurrentMemoryContext;
        let attempt = AssertUnwindSafe(|| {
            pg_sys::SetCurrentStatementStartTimestamp();
            pg_sys::StartTransactionCommand();
            pg_sys::PushActiveSnapshot(pg_sys::GetTransactionSnapshot());
            let result = body();
            pg_sys::PopActiveSnapshot();
            pg_sys::CommitTransactionCommand();
            result
        });
        let result = PgTryBuilder::new(attempt)
            .catch_others(|failure| {
                pg_sys::AbortCurrentTransaction();
                Err(crate::errors::caught(&failure))
            })
            .execute();
        pg_sys::CurrentMemoryContext = context;
        result
    }
}

/// Changes after each statement that writes.
pub fn command() -> u32 {
    // SAFETY: with `false` this only reads a variable.
    unsafe { pg_sys::GetCurrentCommandId(false) }
}
