//! The extension's settings.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use pgrx::{GucContext, GucFlags, GucRegistry, GucSetting};
use psi_engine::{Caller, Home, Settings};

use crate::api::{roles, session};

pub const PREFIX: &str = "pg_psi.";

static MASTER_KEY_FILE: GucSetting<Option<CString>> = GucSetting::<Option<CString>>::new(None);
static DATABASE: GucSetting<Option<CString>> = GucSetting::<Option<CString>>::new(None);
static LISTEN_ADDRESS: GucSetting<Option<CString>> = GucSetting::<Option<CString>>::new(None);
static THREADS: GucSetting<i32> = GucSetting::<i32>::new(0);
static MEMORY_LIMIT: GucSetting<i32> = GucSetting::<i32>::new((Settings::DEFAULT_MEMORY_LIMIT >> 10) as i32);
static TIMEOUT: GucSetting<f64> = GucSetting::<f64>::new(Settings::DEFAULT_TIMEOUT_SECONDS as f64);

pub fn register() {
    use GucContext::{Sighup, Suset, Userset};
    let plain = GucFlags::default;
    for (name, about, setting, context) in [
        (
            c"pg_psi.master_key_file",
            c"The file of the key that seals psi's secrets.",
            &MASTER_KEY_FILE,
            Suset,
        ),
        (c"pg_psi.database", c"The database whose datasets are served from boot.", &DATABASE, Sighup),
        (
            c"pg_psi.listen_address",
            c"The host and port at which to serve from boot.",
            &LISTEN_ADDRESS,
            Sighup,
        ),
    ] {
        GucRegistry::define_string_guc(name, about, c"", setting, context, plain());
    }
    let about = c"Threads for psi's cryptography; 0 for one per processor.";
    GucRegistry::define_int_guc(
        c"pg_psi.threads",
        about,
        c"",
        &THREADS,
        0,
        Settings::MAX_THREADS as i32,
        Userset,
        plain(),
    );
    let about = c"What one psi call may hold in memory.";
    let least = (Settings::MIN_MEMORY_LIMIT >> 10) as i32;
    GucRegistry::define_int_guc(
        c"pg_psi.memory_limit",
        about,
        c"",
        &MEMORY_LIMIT,
        least,
        i32::MAX,
        Userset,
        GucFlags::UNIT_KB,
    );
    let about = c"How long psi waits for a silent partner.";
    GucRegistry::define_float_guc(
        c"pg_psi.timeout",
        about,
        c"",
        &TIMEOUT,
        0.001,
        Settings::MAX_TIMEOUT_SECONDS,
        Userset,
        GucFlags::UNIT_S,
    );
}

/// The session's settings. Needs a transaction.
pub fn current() -> Settings {
    with_key_file(given_key_file())
}

/// `None` if the master key is in its default place.
pub fn given_key_file() -> Option<PathBuf> {
    let given = MASTER_KEY_FILE.get().filter(|path| !path.is_empty());
    given.map(|path| std::ffi::OsStr::from_bytes(path.as_bytes()).into())
}

/// The same with another session's [`given_key_file`].
pub fn with_key_file(given: Option<PathBuf>) -> Settings {
    let key_file = given.unwrap_or_else(default_key_file);
    Settings {
        prefix: PREFIX,
        home: Home(Some(home(session::database_id()))),
        master_key_file: Some(session::data_directory().join(key_file)),
        threads: THREADS.get() as usize,
        memory_limit: (MEMORY_LIMIT.get() as usize) << 10,
        timeout: Duration::from_secs_f64(TIMEOUT.get()),
        caller: Caller {
            user: session::user_name(),
            search_path: session::search_path(),
            user_id: roles::current_user_id(),
        },
    }
}

pub fn home(database: u32) -> PathBuf {
    session::data_directory().join("pg_psi").join(database.to_string())
}

/// The database and the address, if serving from boot is asked for.
pub fn boot() -> Option<(String, String)> {
    let text = |setting: &GucSetting<Option<CString>>| {
        setting.get()?.into_string().ok().filter(|text| !text.is_empty())
    };
    Some((text(&DATABASE).unwrap_or("postgres".to_owned()), text(&LISTEN_ADDRESS)?))
}

/// By the database's name, which a dump and a restore keep, unlike its number. Relative to the data directory.
pub fn default_key_file() -> PathBuf {
    let plain = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let escaped = |c: char| if plain(c) { c.to_string() } else { format!("%{:02X}", u32::from(c)) };
    format!("pg_psi/keys/{}.key", session::database_name().chars().map(escaped).collect::<String>()).into()
}
