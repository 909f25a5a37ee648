//! Things that own threads, in a process that was not written for them.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use psi_engine::Result;

use crate::api::process;

trait Stop: Any {
    fn stop(&self);
}

impl<T: 'static> Stop for RefCell<Option<T>> {
    fn stop(&self) {
        drop(self.try_borrow_mut().map(|mut slot| slot.take()));
    }
}

thread_local! {
    static LIVE: RefCell<Vec<Weak<dyn Stop>>> = const { RefCell::new(Vec::new()) };
    static HOOKED: Cell<bool> = const { Cell::new(false) };
}

/// Its threads get no signals, and it is dropped even by a FATAL error, which does not unwind.
pub struct Threaded<T>(Rc<RefCell<Option<T>>>);

impl<T: 'static> Threaded<T> {
    pub fn start(start: impl FnOnce() -> Result<T>) -> Result<Self> {
        if !HOOKED.replace(true) {
            process::before_exit(|| {
                LIVE.take().iter().filter_map(Weak::upgrade).for_each(|live| live.stop())
            });
        }
        let value = Rc::new(RefCell::new(Some(process::without_signals(start)?)));
        LIVE.with_borrow_mut(|live| {
            live.retain(|live| live.strong_count() > 0);
            live.push(Rc::downgrade(&value) as Weak<dyn Stop>);
        });
        Ok(Self(value))
    }

    /// `body` must not enter PostgreSQL.
    pub fn with<R>(&self, body: impl FnOnce(&mut T) -> R) -> R {
        body(self.0.borrow_mut().as_mut().expect("it is stopped only when the process exits"))
    }
}
