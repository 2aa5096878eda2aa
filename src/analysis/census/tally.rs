//! Counting objects by class, from the vptrs that a scan meets.

use std::collections::HashMap;
use std::sync::Arc;

use super::counter::{Counter, Tally};
use crate::abi::ClassLayout;
use crate::abi::Program;
use crate::memory::Memory;
use crate::names::is_internal;

#[derive(Default)]
pub struct Counts {
    pub live: u64,
    pub freed: u64,
    pub stack: u64,
    /// Live ones in the heap that do not start a block.
    pub embedded: u64,
    /// The smallest size that the word before one claims for its block, and where that one is.
    pub block: Option<(u64, u64)>,
    /// The shortest way from one to any next object, or to the end of its global.
    pub gap: Option<u64>,
    /// The first live ones.
    pub addresses: Vec<u64>,
}

pub struct Row {
    pub layout: Arc<ClassLayout>,
    pub size: Option<u64>,
    pub counts: Counts,
    pub keep: usize,
}

pub fn least<T: Ord + Copy>(known: Option<T>, other: Option<T>) -> Option<T> {
    known.zip(other).map(|(a, b)| a.min(b)).or(known).or(other)
}

impl Row {
    /// That of its blocks if it mostly has its own, and otherwise the way to its neighbours.
    pub fn estimated_size(&self, program: &Program, memory: &Memory) -> u64 {
        let Counts { live, embedded, block, gap, .. } = self.counts;
        let is_real =
            |(size, start): &(u64, u64)| memory.heap.block_at(*start) == Some(*start..start + size);
        let block = block.filter(|_| 2 * embedded < live).filter(is_real).map(|(size, _)| size);
        block
            .or(gap.filter(|gap| *gap < 4096))
            .unwrap_or(0)
            .max(self.layout.least_size(&program.space))
    }

    /// Whether its class is one of these, or derives from one.
    pub fn is_one_of(&self, names: &[String]) -> bool {
        self.layout
            .subobjects
            .iter()
            .any(|it| it.class.name.as_ref().is_some_and(|name| names.contains(name)))
    }

    fn add(&mut self, other: Counts) {
        let own = &mut self.counts;
        (own.live, own.freed, own.stack) =
            (own.live + other.live, own.freed + other.freed, own.stack + other.stack);
        (own.embedded, own.block, own.gap) = (
            own.embedded + other.embedded,
            least(own.block, other.block),
            least(own.gap, other.gap),
        );
        own.addresses.extend(other.addresses);
    }
}

/// A row for each class that was met, with up to `keep` addresses for those that are wanted;
/// and how many bytes could not be read.
pub(super) fn tally_objects(
    program: &Program,
    memory: &Memory,
    keep: usize,
    is_wanted: &(dyn Fn(&ClassLayout) -> bool + Sync),
) -> (Vec<Row>, u64) {
    let counter = Counter::new(program, memory, keep, is_wanted);
    memory.heap.free_blocks();
    let (tallies, unread) = memory.scan(Tally::default, |tally, piece| counter.count(tally, piece));

    // Modules can each have a copy of one class's vtable.
    let mut merged: HashMap<(String, u64), Row> = HashMap::new();
    for mut row in tallies.into_iter().flat_map(|tally| tally.rows) {
        let counts = &mut row.counts;
        if counts.live > 0
            && (row.layout.construction.is_some() || program.is_abstract(&row.layout))
        {
            *counts = Counts {
                freed: counts.freed + counts.live,
                stack: counts.stack,
                ..Counts::default()
            };
        }
        let name = row.layout.class().label();
        let identity = if is_internal(&name) || row.layout.class().name.is_none() {
            row.layout.prefix.vptr
        } else {
            0
        };
        let counts = std::mem::take(counts);
        let size = row.size;
        let sum = merged.entry((name, identity)).or_insert(row);
        sum.size = sum.size.or(size);
        sum.add(counts);
    }
    (
        merged
            .into_values()
            .filter(|it| it.counts.live + it.counts.freed + it.counts.stack > 0)
            .collect(),
        unread,
    )
}
