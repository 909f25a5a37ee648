//! Starting and stopping a database's background worker.
//!
//! The worker serves for as long as its order lies on the desk, and holds a lock there to show that it lives.

use psi_engine::{Error, Result, Url, ensure, serve_again};

use crate::api::{background, session};
use crate::desk::{Desk, Order, wait_for};
use crate::settings;

pub fn start(address: &Url) -> Result<Url> {
    ensure!(
        !session::is_standby(),
        NotReady,
        "a standby cannot record what partners spend; serve from the primary"
    );
    let desk = Desk::of(session::database_id())?;
    let _turn = wait_for("another call of psi.serve or psi.stop", || desk.try_lock("turn"))?;
    if desk.try_lock("worker")?.is_none() {
        let (order, url) = wait_until_serving(&desk)?;
        return serve_again(address, &Url::parse(&order.address)?, &url);
    }
    desk.put(&Order::new(address, settings::current()))?;
    desk.forget_attempts();
    let started = background::start_worker(session::database_id()).and_then(|()| wait_until_serving(&desk));
    started.map(|(_, url)| url).inspect_err(|_| desk.withdraw())
}

pub fn stop() -> Result<Option<Url>> {
    let desk = Desk::of(session::database_id())?;
    let _turn = wait_for("another call of psi.serve or psi.stop", || desk.try_lock("turn"))?;
    let served =
        desk.order().filter(|_| matches!(desk.try_lock("worker"), Ok(None))).and_then(|order| order.url);
    desk.withdraw();
    wait_for("the background worker to end", || desk.try_lock("worker"))?;
    served.as_deref().map(Url::parse).transpose()
}

fn wait_until_serving(desk: &Desk) -> Result<(Order, Url)> {
    wait_for("the background worker to start (see the server's log)", || match desk.order() {
        Some(Order { failure: Some((code, message)), .. }) => Err(Error::new(code, message)),
        Some(order) => Ok(order.url.as_deref().map(Url::parse).transpose()?.map(|url| (order, url))),
        None => Ok(None),
    })
}
