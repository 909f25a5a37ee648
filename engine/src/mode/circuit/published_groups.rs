//! The groups that a version has. Their names are public, so those of few people are merged into a nameless remainder.

use psi_core::protocol::circuit::{MAX_GROUPS, PublishedGroup};
use psi_core::{Result, ensure};

use super::people::People;

pub struct PublishedGroups {
    /// By name, and then the remainder.
    pub groups: Vec<PublishedGroup>,
    /// For each group of the source, its place among those.
    pub numbers: Vec<usize>,
}

/// If the remainder is small too, the smallest group joins it.
pub fn choose(people: &People, min_group: u64) -> Result<PublishedGroups> {
    let names = &people.groups;
    let each_its_own: Vec<_> = (0..names.len()).map(Some).collect();
    let sizes = count_people(people, &each_its_own, names.len(), min_group)?;
    let mut is_small: Vec<_> = sizes.iter().map(|size| *size < min_group).collect();
    let small_as_one: Vec<_> = is_small.iter().map(|is_small| is_small.then_some(0)).collect();
    let has_remainder = sizes.iter().any(|size| (1..min_group).contains(size));
    if has_remainder && count_people(people, &small_as_one, 1, min_group)?[0] < min_group {
        let smallest = (0..names.len())
            .filter(|group| !is_small[*group])
            .min_by_key(|group| (sizes[*group], &names[*group]));
        smallest.inspect(|smallest| is_small[*smallest] = true);
    }

    let mut kept: Vec<_> = (0..names.len()).filter(|group| !is_small[*group]).collect();
    kept.sort_by_key(|group| &names[*group]);
    let mut numbers = vec![kept.len(); names.len()];
    let mut groups = Vec::new();
    for group in kept {
        numbers[group] = groups.len();
        groups.push(PublishedGroup { name: names[group].clone(), is_remainder: false, totals: None });
    }
    if has_remainder || groups.is_empty() {
        groups.push(PublishedGroup { name: None, is_remainder: has_remainder, totals: None });
    }
    ensure!(
        groups.len() <= MAX_GROUPS,
        BadData,
        "{} groups are too many: protocol 'circuit' takes {MAX_GROUPS}; group more coarsely, raise min_group, or for a \
         partner that you trust use protocol := 'oprf'",
        groups.len()
    );
    Ok(PublishedGroups { groups, numbers })
}

/// How many people each of `sets` sets of groups has. Counting stops once every set has `enough`.
fn count_people(
    people: &People,
    set_of_group: &[Option<usize>],
    sets: usize,
    enough: u64,
) -> Result<Vec<u64>> {
    let mut sizes = vec![0; sets];
    let mut short_sets = if enough == 0 { 0 } else { sets };
    let mut walk = people.walk(false);
    while short_sets > 0
        && let Some(person) = walk.next()?
    {
        // A person's rows come by group, so equal sets are neighbours.
        let mut last = None;
        for set in person.rows.iter().filter_map(|row| set_of_group[row.group]) {
            if last.replace(set) != Some(set) {
                sizes[set] += 1;
                short_sets -= usize::from(sizes[set] == enough);
            }
        }
    }
    Ok(sizes)
}
