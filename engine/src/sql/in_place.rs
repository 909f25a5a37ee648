//! A call that runs to its end on the caller's thread, for a host that has neither threads nor sockets.

use std::sync::{Arc, mpsc};

use psi_connectors::{Connection, Identity, Keypair, Route, Timeout, Url};
use psi_core::{Cancel, Error, Result, ensure, error};

use super::call::Call;
use super::catalog::Definition;
use super::work::{Event, Output, Work};
use crate::context::{Context, Inputs};
use crate::peer::network::Network;
use crate::rows::input::Input;
use crate::rows::values::Values;
use crate::state::database::Database;
use crate::state::listener::Listener;

/// Neither connects nor listens.
struct Offline;

/// Gives the result's rows in pages, cell after cell. `inputs` is the call's plan, and `rows` reads those.
pub fn run_in_place(
    call: Call,
    inputs: Vec<Input>,
    db: Database,
    rows: Box<dyn Inputs>,
) -> Result<Vec<Values>> {
    let name = call.function().name;
    ensure!(call.function().returns.columns().is_some(), BadArgument, "psi.{name} needs a host with tables");
    let (events, heard) = mpsc::channel();
    let work = Work {
        call,
        inputs,
        listener: Arc::new(Offline),
        network: Arc::new(Offline),
        context: Context::new(db, Cancel::default(), name, rows),
        output: Output::new(move |event| events.send(event).map_err(|_| Cancel::error())),
    };
    (Definition::named(name)?.run)(&work)?;
    work.output.flush()?;
    let page = |event| if let Event::Rows(page) = event { Some(page) } else { None };
    Ok(heard.try_iter().filter_map(page).collect())
}

impl Network for Offline {
    fn connect(
        &self,
        _: &Route,
        _: &Keypair,
        _: &[Identity],
        _: Timeout,
        _: usize,
    ) -> Result<Box<dyn Connection>> {
        Err(offline())
    }
}

impl Listener for Offline {
    fn serve(&self, _: &Url) -> Result<Url> {
        Err(offline())
    }

    fn url(&self) -> Result<Option<Url>> {
        Ok(None)
    }

    fn stop(&self) -> Result<Option<Url>> {
        Ok(None)
    }
}

fn offline() -> Error {
    error!(NotAllowed, "this host has no network; exchange files")
}
