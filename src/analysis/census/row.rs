//! What has been counted of one class.

use std::sync::Arc;

use anyhow::Result;

use super::heap_use::OutsideRegions;
use super::nesting::Nested;
use crate::abi::{ClassLayout, Program};
use crate::analysis::catalog::Catalog;
use crate::analysis::lookup::{Query, not_found};
use crate::heap::Heap;
use crate::image::AddressSpace;

/// Objects that lie further apart than this have other things between them.
const MAX_TELLING_GAP: u64 = 4096;

pub(super) struct Row {
    pub layout: Arc<ClassLayout>,
    /// Of one object, where debug info gives it.
    pub size: Option<u64>,
    pub counts: Counts,
    /// Whether the question is about this class.
    pub is_wanted: bool,
    /// How many objects to list.
    pub max_listed: usize,
    /// The usable bytes of the smallest block that one has started in the piece in hand.
    pub usual_block: u64,
    /// That block is more than one object's.
    pub is_usual_block_roomy: bool,
    /// It is the control block of a `make_shared`.
    pub is_control_block: bool,
}

#[derive(Default)]
pub(super) struct Counts {
    pub live: u64,
    pub freed: u64,
    pub stack: u64,
    /// Live ones outside globals that do not start a block.
    pub embedded: u64,
    /// Live ones that would look the same if they had been destroyed.
    pub doubtful: u64,
    /// Live ones that are globals of the C++ runtime.
    pub of_runtime: u64,
    pub nested: Nested,
    pub outside_regions: OutsideRegions,
    /// The smallest block that one seems to start.
    pub smallest_block: Option<Block>,
    /// The shortest way from one to any next object, or to the end of its global.
    pub shortest_gap: Option<u64>,
    /// The first live ones.
    pub listed: Vec<Listed>,
}

#[derive(Clone, Copy)]
pub(super) struct Listed {
    pub address: u64,
    pub is_doubtful: bool,
}

/// Ordered by size.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Block {
    pub size: u64,
    pub start: u64,
}

impl Counts {
    pub fn note_block(&mut self, block: Block) {
        self.smallest_block = Some(self.smallest_block.map_or(block, |known| known.min(block)));
    }

    #[inline]
    pub fn note_gap(&mut self, gap: u64) {
        self.shortest_gap = Some(self.shortest_gap.map_or(gap, |known| known.min(gap)));
    }

    pub fn add(&mut self, other: Self) {
        self.live += other.live;
        self.freed += other.freed;
        self.stack += other.stack;
        self.embedded += other.embedded;
        self.doubtful += other.doubtful;
        self.of_runtime += other.of_runtime;
        self.outside_regions.add(other.outside_regions);
        self.nested.add(other.nested);
        if let Some(block) = other.smallest_block {
            self.note_block(block);
        }
        if let Some(gap) = other.shortest_gap {
            self.note_gap(gap);
        }
        self.listed.extend(other.listed);
    }

    pub fn is_empty(&self) -> bool {
        self.live + self.freed + self.stack == 0
    }
}

impl Row {
    #[inline(always)]
    pub fn count_live(&mut self, address: u64, is_doubtful: bool) {
        self.counts.live += 1;
        if is_doubtful {
            self.counts.doubtful += 1;
        }
        if self.counts.listed.len() < self.max_listed {
            self.counts.listed.push(Listed { address, is_doubtful });
        }
    }

    /// That of its blocks if it mostly has its own, and otherwise the way to its neighbours.
    pub fn estimated_size(&self, space: &AddressSpace, own_blocks: Option<u64>) -> u64 {
        let gap = self.counts.shortest_gap.filter(|gap| *gap < MAX_TELLING_GAP);
        let estimate = own_blocks.or(gap).unwrap_or(0);
        estimate.max(self.layout.least_size(space))
    }

    pub fn size_of_own_blocks(&self, heap: &Heap) -> Option<u64> {
        let Block { size, start } = self.counts.smallest_block?;
        let mostly_has_own = 2 * self.counts.embedded < self.counts.live;
        (mostly_has_own && heap.block_at(start) == Some(start..start + size)).then_some(size)
    }

    /// Whether its class is one of these, or derives from one.
    pub fn is_one_of(&self, classes: &[String]) -> bool {
        class_names(&self.layout).any(|name| classes.iter().any(|class| class == name))
    }
}

/// The names of a class and of all its bases.
pub(super) fn class_names(layout: &ClassLayout) -> impl Iterator<Item = &str> {
    layout.subobjects.iter().filter_map(|subobject| subobject.class.name.as_deref())
}

/// Looks among the classes that were met, and only then through all the program's.
pub(super) fn classes_meant(program: &Program, query: &Query, rows: &[Row]) -> Result<Vec<String>> {
    let met = || rows.iter().flat_map(|row| class_names(&row.layout));
    let owned = met().map(String::from);
    if met().any(|name| query.matches(name)) {
        Ok(query.choose(owned)?)
    } else {
        let chosen = query.choose(owned.chain(Catalog::of(program).names()));
        Ok(chosen.map_err(|refusal| not_found(program, refusal))?)
    }
}
