//! What only `/proc/PID/smaps` tells of a mapping. To print it the kernel walks all of a process's
//! page tables, so it is read only when it is needed, and once.

use std::fs;
use std::ops::Range;
use std::sync::OnceLock;

use tracing::debug;

use super::areas;
use crate::host::linux::procfs::entry;

/// The totals that between them count each page which has contents, in KiB.
const PAGE_TOTALS: [&str; 4] = ["Rss:", "Swap:", "Shared_Hugetlb:", "Private_Hugetlb:"];
/// The flags of a mapping whose missing or minor faults go to a userfaultfd.
const HANDLER_FLAGS: [&str; 2] = ["um", "ui"];

#[derive(Default)]
pub(super) struct Survey(OnceLock<Vec<Surveyed>>);

struct Surveyed {
    range: Range<u64>,
    bytes_in_use: u64,
    has_fault_handler: bool,
}

impl Survey {
    pub(super) fn has_fault_handler(&self, tid: u32, range: &Range<u64>) -> bool {
        self.overlapping(tid, range).any(|mapping| mapping.has_fault_handler)
    }

    /// `None` unless one mapping has exactly this range.
    pub(super) fn bytes_in_use(&self, tid: u32, range: &Range<u64>) -> Option<u64> {
        let mapping = self.overlapping(tid, range).find(|mapping| mapping.range == *range)?;
        Some(mapping.bytes_in_use)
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
                bytes_in_use: 0,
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
                let total = words.next().and_then(|total| total.parse::<u64>().ok());
                // No count of pages matches a total that cannot be read.
                let bytes = total.unwrap_or(u64::MAX).saturating_mul(1024);
                mapping.bytes_in_use = mapping.bytes_in_use.saturating_add(bytes);
            }
            _ => {}
        }
    }
    mappings
}
