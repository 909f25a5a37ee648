//! Running code as someone else.

use std::ffi::CString;

use pgrx::pg_sys::{self, Oid};
use psi_engine::{Caller, Result, ensure};

use super::session::with_settings;
use super::text::to_server;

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
