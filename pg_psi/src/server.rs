//! Starting and stopping a database's background worker.
//!
//! The worker serves for as long as its order lies in the mailbox, and holds a lock there to show that it lives.

use psi_engine::{Error, Result, Url, ensure, serve_again};

use crate::api::{background, session};
use crate::mailbox::{Mailbox, Order, wait_for};
use crate::settings;

pub fn start(address: &Url) -> Result<Url> {
    ensure!(
        !session::is_standby(),
        NotReady,
        "a standby cannot record what partners spend; serve from the primary"
    );
    let mailbox = Mailbox::of(session::database_id())?;
    let _turn = wait_for("another call of psi.serve or psi.stop", || mailbox.try_lock("turn"))?;
    if mailbox.try_lock("worker")?.is_none() {
        let (order, url) = wait_until_serving(&mailbox)?;
        return serve_again(address, &Url::parse(&order.address)?, &url);
    }
    mailbox.put(&Order::new(address, settings::current()))?;
    mailbox.forget_attempts();
    let started =
        background::start_worker(session::database_id()).and_then(|()| wait_until_serving(&mailbox));
    started.map(|(_, url)| url).inspect_err(|_| mailbox.withdraw())
}

pub fn stop() -> Result<Option<Url>> {
    let mailbox = Mailbox::of(session::database_id())?;
    let _turn = wait_for("another call of psi.serve or psi.stop", || mailbox.try_lock("turn"))?;
    let served = served_url(&mailbox);
    mailbox.withdraw();
    wait_for("the background worker to end", || mailbox.try_lock("worker"))?;
    served
}

pub fn url() -> Result<Option<Url>> {
    let mailbox = Mailbox::of(session::database_id())?;
    // Testing the worker's lock takes it for a moment, which a start must not meet.
    let _turn = wait_for("another call of psi.serve or psi.stop", || mailbox.try_lock("turn"))?;
    served_url(&mailbox)
}

fn served_url(mailbox: &Mailbox) -> Result<Option<Url>> {
    let order = mailbox.order().filter(|_| matches!(mailbox.try_lock("worker"), Ok(None)));
    order.and_then(|order| order.url).as_deref().map(Url::parse).transpose()
}

fn wait_until_serving(mailbox: &Mailbox) -> Result<(Order, Url)> {
    wait_for("the background worker to start (see the server's log)", || match mailbox.order() {
        Some(Order { failure: Some((code, message)), .. }) => Err(Error::new(code, message)),
        Some(order) => Ok(order.url.as_deref().map(Url::parse).transpose()?.map(|url| (order, url))),
        None => Ok(None),
    })
}
