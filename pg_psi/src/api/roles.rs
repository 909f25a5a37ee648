//! Running code as someone else.

use std::ffi::CString;

use pgrx::pg_sys::{self, Oid};
use psi_engine::{Caller, Result, ensure};

use super::session::{extension_id, with_settings};
use super::text::{string, to_server};

/// Runs `body` as the owner of the extension's tables, where no object of the caller's can be found.
pub fn as_extension_owner<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: catalog look-ups; the schema's tuple is released after its owner is copied.
    let owner = unsafe {
        ensure!(
            extension_id().is_some(),
            Storage,
            "this database lacks the extension; run CREATE EXTENSION pg_psi"
        );
        let schema = pg_sys::get_namespace_oid(c"psi_private".as_ptr(), false);
        let tuple = pg_sys::SearchSysCache1(pg_sys::SysCacheIdentifier::NAMESPACEOID as i32, schema.into());
        ensure!(!tuple.is_null(), Storage, "the extension is being dropped");
        let owner = (*pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_namespace>(tuple)).nspowner;
        pg_sys::ReleaseSysCache(tuple);
        owner
    };
    as_user(owner, || with_settings(&[(c"search_path", c"pg_catalog, pg_temp")], body))
}

pub fn current_user_id() -> String {
    // SAFETY: it only reads the session's variable.
    user_id(unsafe { pg_sys::GetUserId() })
}

/// A stored role by the name that it has now. In another cluster its number means nothing, and its name stands.
pub fn renamed(stored: &Caller) -> Caller {
    let number = stored.user_id.rsplit('/').next().and_then(|number| number.parse::<u32>().ok());
    let role = number.map(Oid::from).filter(|role| user_id(*role) == stored.user_id);
    // SAFETY: a catalog look-up, which gives null for a role that is gone.
    let name =
        role.map(|role| unsafe { pg_sys::GetUserNameFromId(role, true) }).filter(|name| !name.is_null());
    // SAFETY: it is a C string in the database's encoding.
    let user = name.map_or(stored.user.clone(), |name| unsafe { string(name) });
    Caller { user_id: user_id(role_named(&user)), user, search_path: stored.search_path.clone() }
}

fn user_id(role: Oid) -> String {
    // SAFETY: it only reads the control file's copy.
    format!("{}/{}", unsafe { pg_sys::GetSystemIdentifier() }, u32::from(role))
}

fn role_named(name: &str) -> Oid {
    // SAFETY: a catalog look-up, which gives no id for a role that is not there.
    unsafe { pg_sys::get_role_oid(to_server(name.as_bytes()).as_ptr(), true) }
}

/// Whoever stored a source. It runs as them, so that its code cannot borrow a stronger caller's rights.
#[derive(Clone)]
pub struct Owner {
    role: Oid,
    search_path: CString,
}

impl Owner {
    /// Only for a caller who has the owner's rights anyway, as with a materialised view.
    pub fn of(stored: &Caller) -> Result<Self> {
        let Caller { user, search_path, .. } = renamed(stored);
        let role = role_named(&user);
        // SAFETY: catalog look-ups.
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
    let mut caller = Oid::INVALID;
    let mut flags = 0;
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
