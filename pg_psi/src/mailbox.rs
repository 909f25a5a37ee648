//! The folder through which backends and workers talk.
//!
//! Without `shared_preload_libraries` there is no shared memory to be had.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use psi_engine::{Caller, Code, Error, Home, Result, Settings, Url, ensure, error};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::api::session;
use crate::settings;

const TIMEOUT: Duration = Duration::from_secs(30);
const FORMAT_VERSION: u32 = 1;

/// What a worker is to do, and what came of it.
#[derive(Serialize, Deserialize)]
pub struct Order {
    format_version: u32,
    pub address: String,
    master_key_file: Option<PathBuf>,
    threads: usize,
    memory_limit: usize,
    timeout: Duration,
    caller: Caller,
    /// With the real port, which a restarted worker takes again.
    pub url: Option<String>,
    pub failure: Option<(Code, String)>,
}

impl Order {
    pub fn new(address: &Url, settings: Settings) -> Self {
        let address = address.to_string();
        let Settings { master_key_file, threads, memory_limit, timeout, caller, .. } = settings;
        let url = None;
        let failure = None;
        Self {
            format_version: FORMAT_VERSION,
            address,
            master_key_file,
            threads,
            memory_limit,
            timeout,
            caller,
            url,
            failure,
        }
    }

    pub fn settings(&self) -> Settings {
        Settings {
            prefix: settings::PREFIX,
            home: Home(Some(settings::home(session::database_id()))),
            master_key_file: self.master_key_file.clone(),
            threads: self.threads,
            memory_limit: self.memory_limit,
            timeout: self.timeout,
            caller: self.caller.clone(),
        }
    }
}

/// The folder. Nothing in it needs to survive a restart of the cluster.
pub struct Mailbox(PathBuf);

impl Mailbox {
    pub fn of(database: u32) -> Result<Self> {
        let mailbox = Self(settings::home(database).join("server"));
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&mailbox.0)
            .map_err(|cause| mailbox.failed(cause))?;
        Ok(mailbox)
    }

    pub fn order(&self) -> Option<Order> {
        self.read("order")
    }

    pub fn has_order(&self) -> bool {
        self.has("order")
    }

    pub fn put(&self, order: &Order) -> Result<()> {
        self.write("order", order)
    }

    pub fn withdraw(&self) {
        self.remove("order");
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.0.join(name)).ok()?).ok()
    }

    pub fn has(&self, name: &str) -> bool {
        fs::exists(self.0.join(name)).unwrap_or(true)
    }

    pub fn remove(&self, name: &str) {
        _ = fs::remove_file(self.0.join(name));
    }

    /// A reader sees all of it or nothing.
    pub fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let draft = self.0.join(format!("draft-{}", std::process::id()));
        let written =
            serde_json::to_vec(value).map_err(io::Error::from).and_then(|json| fs::write(&draft, json));
        written.and_then(|()| fs::rename(draft, self.0.join(name))).map_err(|cause| self.failed(cause))
    }

    /// The lock lasts as long as the file is open. `None` if another process has it.
    pub fn try_lock(&self, name: &str) -> Result<Option<File>> {
        let file = File::create(self.0.join(name)).map_err(|cause| self.failed(cause))?;
        Ok(file.try_lock().is_ok().then_some(file))
    }

    /// Counts a worker's start, and says how many there were since the cluster started or one reached its database.
    pub fn count_attempt(&self) -> u32 {
        let started = session::cluster_start_time();
        let before = self.read::<(i64, u32)>("attempts").filter(|(time, _)| *time == started);
        let attempts = before.map_or(1, |(_, attempts)| attempts.saturating_add(1));
        _ = self.write("attempts", &(started, attempts));
        attempts
    }

    pub fn forget_attempts(&self) {
        self.remove("attempts");
    }

    fn failed(&self, cause: io::Error) -> Error {
        error!(Storage, "cannot write in {}: {cause}", self.0.display())
    }
}

pub fn wait_for<T>(what: &str, poll: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    wait_at_most(TIMEOUT, what, poll)
}

pub fn wait_at_most<T>(
    timeout: Duration,
    what: &str,
    mut poll: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(value) = poll()? {
            return Ok(value);
        }
        ensure!(start.elapsed() < timeout, CannotListen, "gave up waiting for {what}");
        pgrx::check_for_interrupts!();
        std::thread::sleep(Duration::from_millis(2));
    }
}
