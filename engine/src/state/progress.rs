//! Running work, as small files that any session can read. A file counts while its writer holds a lock on it.

use std::fs::File;
use std::io::Read;
use std::time::{Duration, Instant};

use psi_connectors::NotForChildren;
use psi_core::policy::Time;
use psi_core::{Cancel, Result};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::system::clock::now;
use crate::system::files::{self, Doing};
use crate::system::platform::{self, FileExt};
use crate::system::settings::{Home, Settings};

const FOLDER: &str = "progress";
const FILE_BYTES: usize = 1024;
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub started_at: Time,
    pub db_user: String,
    pub operation: String,
    pub dataset: String,
    pub stage: String,
    pub done: u64,
    pub total: Option<u64>,
}

/// The one thing that long loops call: it also says when to stop.
pub struct Progress {
    cancel: Cancel,
    report: Report,
    _listed: NotForChildren,
    file: NamedTempFile,
    written: Instant,
}

impl Progress {
    pub fn start(settings: &Settings, cancel: &Cancel, operation: &str, dataset: &str) -> Result<Self> {
        let folder = settings.home.folder(FOLDER)?;
        let file = NamedTempFile::new_in(&folder).doing("write in", &folder)?;
        let _listed = NotForChildren::new(&file);
        platform::lock(file.as_file()).doing("lock", file.path())?;
        let report = Report {
            started_at: now(),
            db_user: settings.caller.user.clone(),
            operation: operation.to_owned(),
            dataset: dataset.to_owned(),
            stage: String::new(),
            done: 0,
            total: None,
        };
        let mut progress = Self { cancel: cancel.clone(), report, _listed, file, written: Instant::now() };
        progress.stage("starting", None);
        Ok(progress)
    }

    pub fn stage(&mut self, stage: &str, total: Option<u64>) {
        self.report.stage = stage.to_owned();
        self.report.done = 0;
        self.report.total = total;
        self.write();
    }

    pub fn advance(&mut self, by: usize) -> Result<()> {
        self.report.done += by as u64;
        if self.written.elapsed() >= PAUSE {
            self.write();
        }
        self.cancel.check()
    }

    /// A report that cannot be written is no reason to stop the work.
    fn write(&mut self) {
        let mut json = serde_json::to_vec(&self.report).unwrap_or_default();
        json.resize(json.len().max(FILE_BYTES), b' ');
        _ = self.file.as_file().write_all_at(&json, 0);
        self.written = Instant::now();
    }
}

/// The work now running, oldest first. Files left by a killed process are removed.
pub fn read(home: &Home) -> Result<Vec<Report>> {
    let Some(folder) = home.find(FOLDER) else { return Ok(Vec::new()) };
    let mut reports = Vec::new();
    for path in files::list(&folder)? {
        let (Ok(mut file), mut json) = (File::open(&path), Vec::new()) else { continue };
        // An empty file is about to be locked.
        if file.read_to_end(&mut json).doing("read", &path)? > 0 && file.try_lock_shared().is_ok() {
            _ = files::remove(&path);
        } else {
            reports.extend(serde_json::from_slice::<Report>(&json));
        }
    }
    reports.sort_by_key(|report| report.started_at);
    Ok(reports)
}
