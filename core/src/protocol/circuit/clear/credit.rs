//! The credit rules. They turn one key's touches into stretches of time, each of which belongs to one touch.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use super::payload::Stretch;
use crate::policy::Time;
use crate::protocol::circuit::statement::outline::Credit;

pub struct Touch {
    /// The ticks that it could get the credit for. There is at least one.
    pub covers: Stretch,
    pub priority: f64,
    pub time: Time,
}

pub fn credit(rule: Credit, mut touches: Vec<Touch>) -> Vec<Stretch> {
    if rule == Credit::Any {
        return union_by_group(touches.into_iter().map(|touch| touch.covers).collect());
    }
    // From here on a touch's position is its rank, and the least wins.
    touches.sort_unstable_by(|first, second| precedence(rule, first, second));
    let mut by_start: Vec<_> = (0..touches.len()).map(|rank| (touches[rank].covers.from, rank)).collect();
    by_start.sort_unstable();
    let mut waiting = by_start.into_iter().peekable();
    let mut begun = BinaryHeap::new();
    let mut stretches = Vec::new();
    let mut tick = 0;
    loop {
        while let Some((_, rank)) = waiting.next_if(|(from, _)| *from <= tick) {
            begun.push(Reverse(rank));
        }
        while begun.peek().is_some_and(|Reverse(rank)| touches[*rank].covers.until <= tick) {
            begun.pop();
        }
        let next_start = waiting.peek().map(|(from, _)| *from);
        match (begun.peek(), next_start) {
            (Some(Reverse(rank)), _) => {
                let winner = &touches[*rank].covers;
                let until = winner.until.min(next_start.unwrap_or(u64::MAX));
                extend(&mut stretches, Stretch { from: tick, until, ..winner.clone() });
                tick = until;
            }
            (None, Some(from)) => tick = from,
            (None, None) => return stretches,
        }
    }
}

/// For each group, the ticks that any of its stretches cover. They have no values.
pub fn union_by_group(mut stretches: Vec<Stretch>) -> Vec<Stretch> {
    stretches.sort_unstable_by_key(|stretch| (stretch.group, stretch.from));
    let mut union = Vec::new();
    stretches.into_iter().for_each(|stretch| extend(&mut union, stretch));
    union
}

/// The highest priority comes first, then the latest or the earliest, and then the least group and values.
fn precedence(rule: Credit, first: &Touch, second: &Touch) -> Ordering {
    let earliest = first.time.cmp(&second.time);
    let by_time = if rule == Credit::First { earliest } else { earliest.reverse() };
    let by_content =
        || (first.covers.group, &first.covers.values).cmp(&(second.covers.group, &second.covers.values));
    second.priority.total_cmp(&first.priority).then(by_time).then_with(by_content)
}

/// Lengthens the last stretch if `next` continues it, and else adds `next`.
fn extend(stretches: &mut Vec<Stretch>, next: Stretch) {
    match stretches.last_mut() {
        Some(last) if last.group == next.group && last.values == next.values && next.from <= last.until => {
            last.until = last.until.max(next.until);
        }
        _ => stretches.push(next),
    }
}
