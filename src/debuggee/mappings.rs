//! Questions about a list of mappings, which must be sorted by address.

use super::{Fault, Mapping};

pub fn mapping_at(mappings: &[Mapping], address: u64) -> Option<&Mapping> {
    let after = mappings.partition_point(|mapping| mapping.range.start <= address);
    mappings[..after].last().filter(|mapping| mapping.range.contains(&address))
}

/// Whether the program itself could read all of these bytes.
pub(super) fn is_readable(mappings: &[Mapping], address: u64, size: usize) -> bool {
    let Some(end) = address.checked_add(size as u64) else { return false };
    let mut next = address;
    while next < end {
        match mapping_at(mappings, next) {
            Some(mapping) if mapping.readable => next = mapping.range.end,
            _ => return false,
        }
    }
    true
}

/// Why a read of these bytes failed.
pub(super) fn fault_at(mappings: &[Mapping], address: u64, size: usize) -> Fault {
    if is_readable(mappings, address, size) { Fault::NotDumped } else { Fault::Unmapped }
}

/// Of mappings that overlap, keeps the one that starts first, or else is listed first.
pub fn sorted_and_disjoint(mut mappings: Vec<Mapping>) -> Vec<Mapping> {
    mappings.sort_by_key(|mapping| mapping.range.start);
    let mut covered_until = 0;
    mappings.retain(|mapping| {
        if mapping.range.is_empty() || mapping.range.start < covered_until {
            return false;
        }
        covered_until = mapping.range.end;
        true
    });
    mappings
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    fn readable(range: Range<u64>) -> Mapping {
        Mapping { range, readable: true, ..Mapping::default() }
    }

    #[test]
    fn bytes_are_only_not_dumped_if_the_program_could_read_them_all() {
        let guard = Mapping { range: 30..40, ..Mapping::default() };
        let mappings = [readable(10..20), readable(20..30), guard];
        assert_eq!(fault_at(&mappings, 15, 10), Fault::NotDumped);
        assert_eq!(fault_at(&mappings, 25, 10), Fault::Unmapped, "it ends in the guard");
        assert_eq!(fault_at(&mappings, 5, 10), Fault::Unmapped, "it starts in a gap");
        assert_eq!(fault_at(&mappings, u64::MAX, 10), Fault::Unmapped, "it wraps");
    }

    #[test]
    fn of_overlapping_mappings_the_first_is_kept() {
        let listed = [20..30, 10..20, 10..15, 25..40, 50..50].map(readable);
        let kept = sorted_and_disjoint(listed.to_vec());
        let ranges: Vec<_> = kept.into_iter().map(|mapping| mapping.range).collect();
        assert_eq!(ranges, [10..20, 20..30]);
    }
}
