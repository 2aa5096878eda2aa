//! Arithmetic on lists of ranges. Each list is sorted, and its ranges do not overlap.

use std::ops::Range;

pub fn size(range: &Range<u64>) -> u64 {
    range.end.saturating_sub(range.start)
}

pub fn total_size(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(size).fold(0, u64::saturating_add)
}

/// Makes a list of any ranges, by sorting them and joining those that overlap or touch.
pub fn joined(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

/// Whether an address is in a range of the list.
pub fn covers(list: &[Range<u64>], address: u64) -> bool {
    let after = list.partition_point(|listed| listed.start <= address);
    list[..after].last().is_some_and(|listed| address < listed.end)
}

/// The parts of `range` that are in the list.
pub fn inside(range: &Range<u64>, list: &[Range<u64>]) -> impl Iterator<Item = Range<u64>> {
    let first = list.partition_point(|listed| listed.end <= range.start);
    list[first..]
        .iter()
        .take_while(|listed| listed.start < range.end)
        .map(|listed| listed.start.max(range.start)..listed.end.min(range.end))
        .filter(|part| !part.is_empty())
}

/// The parts of `range` that are not in the list.
pub fn outside(range: &Range<u64>, list: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut parts = Vec::new();
    let mut next = range.start;
    for listed in inside(range, list) {
        parts.push(next..listed.start);
        next = listed.end;
    }
    parts.push(next..range.end);
    parts.retain(|part| !part.is_empty());
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_address_of_a_range_is_either_inside_or_outside_a_list() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut any_range = || random.u64(..40)..random.u64(..40);
        for _ in 0..500 {
            let unsorted = vec![any_range(), any_range(), any_range()];
            let range = any_range();
            let list = joined(unsorted.clone());

            let is_listed = |address: &u64| unsorted.iter().any(|listed| listed.contains(address));
            let (listed, others): (Vec<_>, Vec<_>) = range.clone().partition(is_listed);
            assert!(inside(&range, &list).flatten().eq(listed), "{range:?} in {unsorted:?}");
            assert!(outside(&range, &list).into_iter().flatten().eq(others), "{range:?}");
        }
    }
}
