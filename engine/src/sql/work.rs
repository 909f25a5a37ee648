//! A job as its function sees it, and the pipes to its host.

use std::ops::Deref;
use std::sync::mpsc::{Receiver, SyncSender};
use std::sync::{Arc, Mutex};

use psi_core::{Cancel, Result, locked};
use roaring::RoaringTreemap;

use super::call::Call;
use super::cells::Cell;
use crate::context::{Context, Inputs};
use crate::peer::network::Network;
use crate::rows::input::Input;
use crate::rows::values::{Batch, Values};
use crate::state::host_proxy::Errand;
use crate::state::listener::Listener;

const PAGE_CELLS: usize = 1 << 16;
const PAGE_BYTES: usize = 1 << 20;

/// A [`Context`] with the SQL call that it serves.
pub struct Work {
    pub call: Call,
    /// The plan that the host reads by.
    pub inputs: Vec<Input>,
    pub listener: Arc<dyn Listener>,
    pub network: Arc<dyn Network>,
    pub context: Context,
    pub output: Output,
}

/// What a job tells its host.
pub enum Event {
    Hungry,
    Errand(Errand),
    Rows(Values),
    Selection(RoaringTreemap),
    Finished(Result<()>),
}

/// Gathers result rows into pages.
pub struct Output {
    tell: Box<dyn Fn(Event) -> Result<()> + Send + Sync>,
    page: Mutex<Values>,
}

/// Asks the host for the rows of the inputs.
pub struct Feed {
    events: SyncSender<Event>,
    batches: Receiver<Option<Batch>>,
    /// Whether the host already knows that a batch is wanted.
    has_asked: bool,
}

impl Work {
    /// Adds a result row. The host may stop listening at any row, so effects come first.
    pub fn emit(&self, row: &[&dyn Cell]) -> Result<()> {
        let mut page = locked(&self.output.page);
        for cell in row {
            page.push_with(|out| cell.write(out));
        }
        let is_full = page.len() >= PAGE_CELLS || page.bytes() >= PAGE_BYTES;
        drop(page);
        if is_full { self.output.flush() } else { Ok(()) }
    }

    /// Adds a row of `(part, blob)`.
    pub fn emit_blob(&self, part: &str, blob: &[u8]) -> Result<()> {
        self.emit(&[&part, &blob])
    }

    /// Gives the result of a function that picks source rows.
    pub fn select(&self, rows: RoaringTreemap) -> Result<()> {
        (self.output.tell)(Event::Selection(rows))
    }
}

impl Deref for Work {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl Output {
    pub fn new(tell: impl Fn(Event) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { tell: Box::new(tell), page: Mutex::default() }
    }

    /// For a host on another thread.
    pub fn to_channel(events: SyncSender<Event>) -> Self {
        Self::new(move |event| tell(&events, event))
    }

    pub fn flush(&self) -> Result<()> {
        let page = std::mem::take(&mut *locked(&self.page));
        if page.is_empty() { Ok(()) } else { (self.tell)(Event::Rows(page)) }
    }
}

impl Feed {
    pub fn new(events: SyncSender<Event>, batches: Receiver<Option<Batch>>) -> Self {
        Self { events, batches, has_asked: false }
    }
}

impl Inputs for Feed {
    fn read(&mut self) -> Result<Option<Batch>> {
        if !self.has_asked {
            tell(&self.events, Event::Hungry)?;
        }
        let batch = self.batches.recv().map_err(|_| Cancel::error())?;
        // The host gathers the next batch while this one is worked on.
        self.has_asked = batch.is_some();
        if self.has_asked {
            tell(&self.events, Event::Hungry)?;
        }
        Ok(batch)
    }
}

fn tell(events: &SyncSender<Event>, event: Event) -> Result<()> {
    events.send(event).map_err(|_| Cancel::error())
}
