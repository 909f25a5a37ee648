//! What a host tells the engine about itself.

use std::path::PathBuf;
use std::time::Duration;

use psi_connectors::Timeout;
use psi_core::{Cancel, Result, error};
use serde::{Deserialize, Serialize};

use super::files::Doing;
use super::platform::make_private_folder;

#[derive(Clone)]
pub struct Settings {
    /// What the host's settings start with, for messages that name one.
    pub prefix: &'static str,
    pub home: Home,
    /// `master.key` in the home, unless given.
    pub master_key_file: Option<PathBuf>,
    /// Zero for one per processor.
    pub threads: usize,
    pub memory_limit: usize,
    /// How long a partner may stay silent.
    pub timeout: Duration,
    pub caller: Caller,
}

/// Who calls, with what it takes to read their SQL again as they meant it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    pub user: String,
    /// PostgreSQL's setting of that name.
    pub search_path: String,
    /// What tells the user in this very cluster, whatever it is renamed to. It may be empty.
    #[serde(default)]
    pub user_id: String,
}

impl Settings {
    pub const DEFAULT_MEMORY_LIMIT: usize = 512 << 20;
    pub const MIN_MEMORY_LIMIT: usize = 1 << 20;
    pub const DEFAULT_TIMEOUT_SECONDS: u32 = 60;
    pub const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;
    pub const MAX_THREADS: usize = 1024;

    pub(crate) fn timeout_for(&self, cancel: &Cancel) -> Timeout {
        Timeout { cancel: cancel.clone(), silence: self.timeout, setting: format!("{}timeout", self.prefix) }
    }

    pub(crate) fn thread_count(&self) -> usize {
        let all = || std::thread::available_parallelism().map_or(1, usize::from);
        if self.threads == 0 { all() } else { self.threads.min(Self::MAX_THREADS) }
    }

    pub(crate) fn pool(&self) -> rayon::ThreadPoolBuilder {
        rayon::ThreadPoolBuilder::new().num_threads(self.thread_count()).thread_name(|_| "psi-masking".into())
    }
}

/// The folder for a database's local files. Only writing makes it; an in-memory database may have none.
#[derive(Clone, PartialEq)]
pub struct Home(pub Option<PathBuf>);

impl Home {
    /// Where `name` would be.
    pub(crate) fn find(&self, name: &str) -> Option<PathBuf> {
        self.0.as_ref().map(|home| home.join(name))
    }

    /// A folder that exists and that only the database's user can enter.
    pub(crate) fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.find(name).ok_or_else(|| {
            error!(
                NotReady,
                "an in-memory database has nowhere to keep its identity; first run SET GLOBAL psi_home = 'a folder'"
            )
        })?;
        make_private_folder(&folder).doing("make", &folder)?;
        Ok(folder)
    }
}

/// Bytes, from text such as `512MB` or `1.5 GiB`.
pub fn parse_size(text: &str) -> Option<usize> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic())?);
    let power = |units: [&str; 5]| units.iter().position(|known| *known == unit).map(|power| power as i32);
    let decimal = power(["b", "kb", "mb", "gb", "tb"]).map(|power| 1000f64.powi(power));
    let scale = decimal.or(power(["b", "kib", "mib", "gib", "tib"]).map(|power| 1024f64.powi(power)))?;
    number.trim().parse::<f64>().ok().filter(|number| *number > 0.0).map(|number| (number * scale) as usize)
}
