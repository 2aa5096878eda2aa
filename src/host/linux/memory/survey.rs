//! What only `/proc/PID/smaps` tells of a mapping. To print it the kernel walks all of a process's
//! page tables, so it is read only when it is needed, and once.

use std::fs;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use tracing::debug;

use super::areas;
use crate::host::linux::procfs::entry;

/// The totals that between them count each page which has contents.
const PAGE_TOTALS: [&str; 4] = ["Rss:", "Swap:", "Shared_Hugetlb:", "Private_Hugetlb:"];
/// The flags of a mapping whose missing or minor faults go to a userfaultfd.
const HANDLER_FLAGS: [&str; 2] = ["um", "ui"];

/// Clones share what has been read.
#[derive(Clone, Default)]
pub struct Survey(Arc<OnceLock<Vec<Surveyed>>>);

struct Surveyed {
    range: Range<u64>,
    is_touched: bool,
    has_fault_handler: bool,
}

impl Survey {
    pub(super) fn has_fault_handler(&self, tid: u32, range: &Range<u64>) -> bool {
        self.overlapping(tid, range).any(|mapping| mapping.has_fault_handler)
    }

    /// For a range within one mapping.
    pub(super) fn is_untouched(&self, tid: u32, range: &Range<u64>) -> bool {
        self.overlapping(tid, range).next().is_some_and(|mapping| !mapping.is_touched)
    }

    fn overlapping(&self, tid: u32, range: &Range<u64>) -> impl Iterator<Item = &Surveyed> {
        let mappings = self.0.get_or_init(|| read(tid));
        let first = mappings.partition_point(|mapping| mapping.range.end <= range.start);
        mappings[first..].iter().take_while(|mapping| mapping.range.start < range.end)
    }
}

fn read(tid: u32) -> Vec<Surveyed> {
    match fs::read(entry(tid, "smaps")) {
        Ok(text) => parse(&text),
        Err(error) => {
            debug!(%error, "cannot survey the mappings");
            Vec::new()
        }
    }
}

/// Each mapping has its line of the memory map, and then lines of a key and its values.
fn parse(text: &[u8]) -> Vec<Surveyed> {
    let mut mappings = Vec::new();
    for line in text.split(|byte| *byte == b'\n') {
        if let Some(area) = areas::parse_line(line) {
            mappings.push(Surveyed {
                range: area.range,
                is_touched: false,
                has_fault_handler: false,
            });
            continue;
        }
        let Some(mapping) = mappings.last_mut() else { continue };
        let mut words = str::from_utf8(line).unwrap_or_default().split_ascii_whitespace();
        match words.next() {
            Some("VmFlags:") => {
                mapping.has_fault_handler = words.any(|flag| HANDLER_FLAGS.contains(&flag));
            }
            Some(key) if PAGE_TOTALS.contains(&key) => {
                mapping.is_touched |= words.next() != Some("0")
            }
            _ => {}
        }
    }
    mappings
}
