//! The difference between two sorted lists, in which a value may come several times.

/// The positions in `old` of what `new` lacks, and what `new` has besides. Both are sorted multisets.
pub fn compare<T: Ord + Copy>(old: &[T], new: &[T]) -> (Vec<u128>, Vec<T>) {
    let mut removed = Vec::new();
    let mut added = Vec::new();
    let mut new = new.iter().copied().peekable();
    for (position, value) in (0..).zip(old) {
        added.extend(std::iter::from_fn(|| new.next_if(|next| next < value)));
        if new.next_if_eq(value).is_none() {
            removed.push(position);
        }
    }
    added.extend(new);
    (removed, added)
}

/// The reverse of [`compare`].
pub fn merge<T: Ord>(old: Vec<T>, removed: &[u128], added: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut removed = removed.iter().peekable();
    let kept = (0..).zip(old).filter(|(position, _)| removed.next_if_eq(&position).is_none());
    let mut new: Vec<_> = kept.map(|(_, value)| value).chain(added).collect();
    // Two sorted runs, which this sort merges in one pass.
    new.sort();
    new
}
