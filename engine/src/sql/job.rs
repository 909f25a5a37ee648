//! A call at work: straight-line code on a thread of its own, which the host advances in short steps.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::JoinHandle;
use std::time::Duration;

use psi_core::{Cancel, Result};
use roaring::RoaringTreemap;

use super::call::Call;
use super::catalog::Definition;
use super::work::{Event, Feed, Output, Work};
use crate::context::Context;
use crate::peer::network::{Flight, Network};
use crate::rows::input::Input;
use crate::rows::values::{Batch, Values};
use crate::state::database::Database;
use crate::state::host_proxy::{Errand, HostProxy};
use crate::state::listener::Listener;
use crate::system::settings::Settings;
use crate::system::threads::{no_threads, panicked, without_panic};

/// The longest that a step keeps the host from noticing an interrupt.
const STEP: Duration = Duration::from_millis(50);

pub enum Step {
    /// Nothing yet; step again.
    Working,
    /// The job waits for [`Job::feed`].
    Hungry,
    /// Run this on the host's thread. Only a proxied job asks.
    Errand(Errand),
    /// Result rows, cell after cell. Every effect of the call is complete before the first.
    Rows(Values),
    Done,
}

/// The host's end. Dropping it cancels the work and waits for it to tidy up.
pub struct Job {
    channels: Option<(Receiver<Event>, SyncSender<Option<Batch>>)>,
    cancel: Cancel,
    thread: Option<JoinHandle<()>>,
    hungry: bool,
    selection: RoaringTreemap,
    outcome: Option<Result<()>>,
}

impl Job {
    /// For a host whose store and listener may be used from any thread. `inputs` is the call's plan.
    pub fn start(call: Call, inputs: Vec<Input>, db: Database, listener: Arc<dyn Listener>) -> Result<Self> {
        Self::start_on(Arc::new(Flight), call, inputs, db, listener)
    }

    /// For a host that must run them itself, in its caller's transaction, as [`Step::Errand`]s.
    pub fn start_proxied(call: Call, inputs: Vec<Input>, settings: Settings) -> Result<Self> {
        Self::spawn(Arc::new(Flight), call, inputs, |events, cancel| {
            let deliver = move |errand| _ = events.send(Event::Errand(errand));
            let proxy = Arc::new(HostProxy::new(cancel, true, deliver));
            (Database { store: proxy.clone(), settings }, proxy)
        })
    }

    pub(super) fn start_on(
        network: Arc<dyn Network>,
        call: Call,
        inputs: Vec<Input>,
        db: Database,
        listener: Arc<dyn Listener>,
    ) -> Result<Self> {
        Self::spawn(network, call, inputs, |_, _| (db, listener))
    }

    pub fn step(&mut self) -> Result<Step> {
        let (None, Some((events, _))) = (&self.outcome, &self.channels) else {
            return self.outcome.clone().unwrap_or(Ok(())).map(|()| Step::Done);
        };
        if self.hungry {
            return Ok(Step::Hungry);
        }
        match events.recv_timeout(STEP) {
            Err(RecvTimeoutError::Timeout) => return Ok(Step::Working),
            Ok(Event::Errand(errand)) => return Ok(Step::Errand(errand)),
            Ok(Event::Rows(rows)) => return Ok(Step::Rows(rows)),
            Ok(Event::Hungry) => self.hungry = true,
            Ok(Event::Selection(rows)) => self.selection = rows,
            Ok(Event::Finished(outcome)) => self.outcome = Some(outcome),
            Err(RecvTimeoutError::Disconnected) => self.outcome = Some(Err(panicked())),
        }
        self.step()
    }

    /// Answers [`Step::Hungry`] with the next rows of the current input, or with `None` at its end.
    pub fn feed(&mut self, batch: Option<Batch>) {
        if let (true, Some((_, batches))) = (std::mem::take(&mut self.hungry), &self.channels) {
            // If the job has failed meanwhile, the next step says why.
            _ = batches.send(batch);
        }
    }

    /// After [`Step::Done`], whether a function that picks source rows picked this one. They count from zero.
    pub fn selected(&self, row: u64) -> bool {
        self.selection.contains(row)
    }

    fn spawn(
        network: Arc<dyn Network>,
        call: Call,
        inputs: Vec<Input>,
        host: impl FnOnce(SyncSender<Event>, Cancel) -> (Database, Arc<dyn Listener>),
    ) -> Result<Self> {
        let body = Definition::named(call.function().name)?.run;
        let (events, heard) = mpsc::sync_channel(2);
        let (fed, batches) = mpsc::sync_channel(1);
        let cancel = Cancel::default();
        let (db, listener) = host(events.clone(), cancel.clone());
        let feed = Box::new(Feed::new(events.clone(), batches));
        let context = Context::new(db, cancel.clone(), call.function().name, feed);
        let work =
            Work { call, inputs, listener, network, context, output: Output::to_channel(events.clone()) };
        let thread = std::thread::Builder::new().name("psi-job".into()).spawn(move || {
            let outcome = without_panic(|| {
                body(&work)?;
                work.output.flush()
            });
            // The work is dropped first, so its locks are free when the host hears of its end.
            drop(work);
            _ = events.send(Event::Finished(outcome));
        });
        let thread = Some(thread.map_err(no_threads)?);
        let selection = RoaringTreemap::new();
        Ok(Self { channels: Some((heard, fed)), cancel, thread, hungry: false, selection, outcome: None })
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.cancel.cancel();
        self.channels = None;
        _ = self.thread.take().map(JoinHandle::join);
    }
}
