//! A path through the heap, with classes and members.

use super::super::holder_at;
use super::Graph;
use super::objects::Objects;
use crate::abi::Program;
use crate::heap::BlockId;
use crate::image::AddressSpace;
use crate::memory::Memory;
use crate::report::Address;
use crate::report::census::Holder;
use crate::report::graph::Step;

/// Of a long path, so many objects are named at each end. The rest count as plain blocks.
const NAMED_AT_EACH_END: usize = 8;
/// A large block is read in parts of this size.
const PART_SIZE: u64 = 64 << 10;

impl Graph {
    /// The place and the value of each pointer from one block into another.
    pub(super) fn pointers(
        &self,
        space: &AddressSpace,
        holder: BlockId,
        target: BlockId,
    ) -> impl Iterator<Item = (u64, u64)> {
        let arch = space.arch();
        let (holder, target) = (self.blocks.range(holder), self.blocks.range(target));
        holder.clone().step_by(PART_SIZE as usize).flat_map(move |start| {
            let bytes = space.bytes(start..holder.end.min(start.saturating_add(PART_SIZE)));
            let values = arch.words(&bytes).map(|value| arch.untagged(value));
            let words = (start..).step_by(arch.word as usize).zip(values);
            words.filter(|(_, value)| target.contains(value)).collect::<Vec<_>>()
        })
    }
}

pub(super) struct Paths<'a> {
    pub program: &'a Program,
    pub memory: &'a Memory<'a>,
    pub graph: &'a Graph,
    pub objects: &'a Objects,
}

impl Paths<'_> {
    /// The steps through some blocks, of which the last points at `end`.
    pub fn steps(&self, blocks: &[BlockId], end: BlockId) -> Vec<Step> {
        let has_object = |index: &usize| self.objects.class_of(blocks[*index]).is_some();
        let mut named: Vec<_> = (0..blocks.len()).filter(has_object).collect();
        if named.len() > 2 * NAMED_AT_EACH_END {
            named.drain(NAMED_AT_EACH_END..named.len() - NAMED_AT_EACH_END);
        }

        let mut steps: Vec<Step> = Vec::new();
        for (index, &block) in blocks.iter().enumerate() {
            let next = blocks.get(index + 1).copied().unwrap_or(end);
            match steps.last_mut() {
                _ if named.contains(&index) => steps.push(self.through_object(block, next)),
                Some(Step { class: None, blocks: folded, .. }) => *folded += 1,
                _ => steps.push(self.plain(block)),
            }
        }
        steps
    }

    pub fn plain(&self, block: BlockId) -> Step {
        let address = Address(self.graph.blocks.range(block).start);
        Step { address, class: None, member: None, blocks: 1 }
    }

    fn through_object(&self, block: BlockId, next: BlockId) -> Step {
        let pointers = self.graph.pointers(&self.program.space, block, next);
        let mut holders =
            pointers.take(1).map(|(place, _)| holder_at(self.program, self.memory, &[], place));
        match holders.next() {
            Some(Holder::Object { class, address, member }) => {
                Step { address, class: Some(class), member, blocks: 1 }
            }
            // The pointer lies beside the object, as the links of a map's node do.
            _ => self.plain(block),
        }
    }
}
