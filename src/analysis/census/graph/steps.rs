//! A path through the heap, with classes and members.

use super::super::holder_at;
use super::Graph;
use super::objects::Objects;
use crate::abi::Program;
use crate::analysis::members::member_at;
use crate::heap::BlockId;
use crate::image::AddressSpace;
use crate::memory::Memory;
use crate::memory::instance::{Instance, instance_at, may_be_vptr};
use crate::report::Address;
use crate::report::census::Holder;
use crate::report::graph::Step;

/// Of a long path, so many objects are named at each end. The rest count as plain blocks.
const NAMED_AT_EACH_END: usize = 8;
/// A block's own object is sought in so many of its words.
const WORDS_BEFORE_OBJECT: usize = 64;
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

    /// The object that a block goes by, unless it lies deep in it.
    pub fn main_object(&self, block: BlockId) -> Option<Instance> {
        let (program, space) = (self.program, &self.program.space);
        let class = self.objects.name(self.objects.class_of(block)?);
        let places = self.graph.blocks.range(block).clone().step_by(space.arch().word as usize);
        let at_vptr = |place: &u64| space.word(*place).is_ok_and(|word| may_be_vptr(program, word));
        let vptrs = places.take(WORDS_BEFORE_OBJECT).filter(at_vptr);
        vptrs.flat_map(|place| instance_at(program, place)).find(|object| object.label() == class)
    }

    fn through_object(&self, block: BlockId, next: BlockId) -> Step {
        let Some((place, _)) = self.graph.pointers(&self.program.space, block, next).next() else {
            return self.plain(block);
        };
        // A member of the block's own object says more than an object within that member.
        if let Some(object) = self.main_object(block)
            && let Some(offset) = place.checked_sub(object.top)
            && let Some(member) = member_at(self.program, &object.layout, offset)
        {
            let (address, class) = (Address(object.top), Some(object.label()));
            return Step { address, class, member: Some(member.path), blocks: 1 };
        }
        match holder_at(self.program, self.memory, &[], place) {
            Holder::Object { class, address, member } => {
                Step { address, class: Some(class), member, blocks: 1 }
            }
            // The pointer lies beside the object, as the links of a map's node do.
            _ => self.plain(block),
        }
    }
}
