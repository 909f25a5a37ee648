//! The rows of one of the publisher's keys, as its circuit takes them.
//!
//! They lie on tracks, and no two rows of a track overlap. All rows of a group are on one track, since the circuit
//! counts a key once for each track and cell. A track is written as the steps at which its state changes.

use std::collections::BTreeMap;

use super::bits::Fields;
use crate::protocol::circuit::statement::schema::Schema;

/// A row, which counts from the tick `from` up to the tick `until`.
#[derive(Debug, Clone, PartialEq)]
pub struct Stretch {
    pub from: u64,
    pub until: u64,
    pub group: usize,
    /// In each sum's units.
    pub values: Vec<i64>,
}

/// The caps that one key's rows would fit.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Needs {
    pub tracks: usize,
    pub steps: usize,
}

/// In the order of time.
type Track<'a> = Vec<&'a Stretch>;

/// At `tick` the track goes from one state to another. `None` is the state outside any row.
struct Step<'a> {
    tick: u64,
    before: Option<&'a Stretch>,
    after: Option<&'a Stretch>,
}

/// Drops each row that overlaps a later one of its group, and returns their number. The other functions rely on it.
pub fn drop_overlaps(stretches: &mut Vec<Stretch>) -> usize {
    let count = stretches.len();
    stretches
        .sort_by(|a, b| (b.group, b.from, b.until, &b.values).cmp(&(a.group, a.from, a.until, &a.values)));
    stretches.dedup_by(|earlier, later| earlier.group == later.group && earlier.until > later.from);
    stretches.sort_unstable_by_key(|stretch| (stretch.from, stretch.group));
    count - stretches.len()
}

pub fn needs(schema: &Schema, stretches: &[Stretch]) -> Needs {
    let tracks = arrange(stretches, schema.tracks);
    let steps = tracks.iter().map(|track| steps(track, schema.ticks()).len()).max();
    Needs { tracks: tracks.len(), steps: steps.unwrap_or(0) }
}

/// Drops the earliest rows until the rest fit, and returns their number.
pub fn trim(schema: &Schema, stretches: &mut Vec<Stretch>) -> usize {
    let mut too_few = 0;
    let mut enough = stretches.len();
    while too_few < enough {
        let middle = too_few.midpoint(enough);
        if needs(schema, &stretches[middle..]).fit(schema) {
            enough = middle;
        } else {
            too_few = middle + 1;
        }
    }
    stretches.drain(..enough);
    enough
}

/// `out` is zeros of a payload's length, and the rows fit.
pub fn write_payload(schema: &Schema, stretches: &[Stretch], out: &mut [u8]) {
    let tick_bits = schema.tick_bits();
    let track_bits = schema.steps * schema.step_bits();
    for (number, track) in arrange(stretches, schema.tracks).iter().enumerate() {
        let mut fields = Fields::at(out, number * track_bits);
        for Step { tick, before, after } in steps(track, schema.ticks()) {
            let change = |field: &dyn Fn(&Stretch) -> u64| before.map_or(0, field) ^ after.map_or(0, field);
            fields.push(tick, tick_bits);
            fields.push(change(&|_| 1), 1);
            fields.push(change(&|row| row.group as u64), schema.group_bits());
            for (sum, width) in schema.widths().enumerate() {
                fields.push(change(&|row| row.values[sum] as u64), width);
            }
        }
    }
}

impl Needs {
    pub fn fit(self, schema: &Schema) -> bool {
        self.tracks <= schema.tracks && self.steps <= schema.steps
    }
}

/// Gives each group a track of its own if there are enough. Otherwise each takes the emptiest that has room for it.
fn arrange(stretches: &[Stretch], most_tracks: usize) -> Vec<Track<'_>> {
    if most_tracks == 1 && stretches.is_sorted_by(|earlier, later| earlier.until <= later.from) {
        return vec![stretches.iter().collect()];
    }
    let mut by_group = BTreeMap::<usize, Track>::new();
    for stretch in stretches {
        by_group.entry(stretch.group).or_default().push(stretch);
    }
    let mut groups: Vec<_> = by_group.into_values().collect();
    if groups.len() <= most_tracks {
        return groups;
    }
    groups.sort_by_key(|group| group[0].from);
    let mut tracks = vec![Track::new(); most_tracks];
    for group in groups {
        let with_room = tracks.iter_mut().filter(|track| group.iter().all(|row| has_room(track, row)));
        match with_room.min_by_key(|track| track.len()) {
            Some(track) => {
                track.extend(group);
                track.sort_by_key(|row| row.from);
            }
            None => tracks.push(group),
        }
    }
    tracks
}

fn has_room(track: &Track, row: &Stretch) -> bool {
    let next = track.partition_point(|other| other.until <= row.from);
    track.get(next).is_none_or(|next| row.until <= next.from)
}

fn steps<'a>(track: &Track<'a>, ticks: u64) -> Vec<Step<'a>> {
    let mut steps: Vec<Step> = Vec::with_capacity(2 * track.len());
    for row in track {
        // A row that begins where the one before ends shares that step.
        let before = steps.pop_if(|step| step.tick == row.from).and_then(|step| step.before);
        if before.is_none_or(|before| before.group != row.group || before.values != row.values) {
            steps.push(Step { tick: row.from, before, after: Some(row) });
        }
        if row.until < ticks {
            steps.push(Step { tick: row.until, before: Some(row), after: None });
        }
    }
    steps
}
