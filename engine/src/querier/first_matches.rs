//! When each remembered key first matched. It outlasts a rotation, and has no say in what a query sends.

use psi_core::Result;
use psi_core::key::Item;

use crate::mode::query::keys::QueryKeys;
use crate::mode::query::matches::{Matches, RankedTime};
use crate::peer::session::Session;
use crate::rows::spill::{Sorted, Sorter, packed};
use crate::system::clock::now;

packed! {
    /// They are stored in item order.
    struct FirstMatch {
        item: Item,
        time: u64,
    }
}

/// Adds the keys that match for the first time, and gives the time of every key that matches.
pub fn note(session: &Session, keys: &QueryKeys, matches: &Matches) -> Result<Sorted<RankedTime>> {
    let file = session.kept_file("first")?;
    let _turn = file.lock(&session.context.cancel)?;
    let mut old = file.records::<FirstMatch>()?;
    let mut times = Sorter::<RankedTime>::new(&session.context.spill());
    let now = now() as u64;
    file.save_records::<FirstMatch>(&(), |saved| {
        keys.each_distinct(|rank, item| {
            if !matches.ranks.contains(rank) {
                return Ok(());
            }
            while let Some(before) = old.next_if(|old| old.item < item)? {
                saved.push(before)?;
            }
            let time = old.next_if(|old| old.item == item)?.map_or(now, |old| old.time);
            saved.push(FirstMatch { item, time })?;
            times.push(RankedTime { rank, time })
        })?;
        while let Some(after) = old.next()? {
            saved.push(after)?;
        }
        Ok(())
    })?;
    times.finish()
}
