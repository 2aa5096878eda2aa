//! The polymorphic objects in some blocks.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::super::tally::Listing;
use super::super::vptrs::{Classes, Recogniser, Word};
use crate::abi::{ClassLayout, Program};
use crate::heap::{BlockId, Blocks, Piece};
use crate::memory::Memory;
use crate::memory::scan::{each_pointer, scan};

/// An index into [`Objects::classes`].
pub(super) type ClassId = u32;

pub(super) struct Class {
    pub name: String,
    /// As debug info has it, or else the least that it can be.
    pub size: u64,
    /// A shared pointer's, which says less about a block than the object behind it.
    is_control_block: bool,
}

pub(super) struct Objects {
    pub classes: Vec<Class>,
    /// In address order.
    pub all: Vec<(BlockId, ClassId)>,
}

#[derive(Default)]
struct Share {
    classes: Classes,
    /// The start of each piece, and its objects with their rows in `classes`.
    pieces: Vec<(u64, Vec<(BlockId, u32)>)>,
}

impl Objects {
    pub fn find(
        program: &Program,
        memory: &Memory,
        blocks: &Blocks,
        is_wanted: impl Fn(BlockId) -> bool + Sync,
    ) -> Self {
        let recogniser = Recogniser::new(program, Listing { is_wanted: &|_| true, limit: 0 });
        let spans = program.space.module_spans();
        let visit = |share: &mut Share, piece: &Piece| {
            let mut found = Vec::new();
            let mut block_at = blocks.ascending(piece.range().start);
            each_pointer(piece, &spans, |address, value| {
                if let Some(block) = block_at(address).filter(|block| is_wanted(*block))
                    && let Word::Vptr(vptr) = recogniser.recognise(&mut share.classes, value)
                    && vptr.offset == 0
                    && let row = &share.classes.rows[vptr.row as usize]
                    && row.size.is_none_or(|size| size <= blocks.range(block).end - address)
                    && has_all_vptrs(piece, &row.layout, address)
                {
                    found.push((block, vptr.row));
                }
            });
            share.pieces.push((piece.range().start, found));
        };
        Self::merged(program, scan(memory, Share::default, visit).states)
    }

    /// Classes of one name become one, and are numbered in the order of their names.
    fn merged(program: &Program, shares: Vec<Share>) -> Self {
        let rows = shares.iter().flat_map(|share| &share.classes.rows);
        let mut classes: Vec<_> = rows
            .map(|row| Class {
                name: row.layout.class().label(),
                size: row.size.unwrap_or_else(|| row.layout.least_size(&program.space)),
                is_control_block: row.is_control_block,
            })
            .collect();
        classes.sort_by(|left, right| (&left.name, left.size).cmp(&(&right.name, right.size)));
        classes.dedup_by(|next, kept| next.name == kept.name);
        let ids: FxHashMap<_, _> = classes.iter().map(|class| &class.name).zip(0..).collect();

        let mut pieces = Vec::new();
        for Share { classes: own, pieces: mut found } in shares {
            let id_of: Vec<_> =
                own.rows.iter().map(|row| ids[&row.layout.class().label()]).collect();
            for (_, class) in found.iter_mut().flat_map(|(_, objects)| objects) {
                *class = id_of[*class as usize];
            }
            pieces.extend(found);
        }
        pieces.sort_unstable_by_key(|(start, _)| *start);
        let all = pieces.into_iter().flat_map(|(_, objects)| objects).collect();
        Self { classes, all }
    }

    /// Each block that has an object, and the class that it goes by.
    pub fn named_blocks(&self) -> impl Iterator<Item = (BlockId, ClassId)> {
        let by_block = self.all.chunk_by(|left, right| left.0 == right.0);
        by_block.map(|objects| (objects[0].0, self.main_class(objects)))
    }

    /// The class that a block goes by.
    pub fn class_of(&self, block: BlockId) -> Option<ClassId> {
        let from_block = &self.all[self.all.partition_point(|(other, _)| *other < block)..];
        let own = from_block.chunk_by(|left, right| left.0 == right.0).next()?;
        (own[0].0 == block).then(|| self.main_class(own))
    }

    pub fn name(&self, class: ClassId) -> &str {
        &self.classes[class as usize].name
    }

    fn main_class(&self, of_block: &[(BlockId, ClassId)]) -> ClassId {
        let mut classes = of_block.iter().map(|(_, class)| *class);
        let telling = classes.find(|class| !self.classes[*class as usize].is_control_block);
        telling.unwrap_or(of_block[0].1)
    }
}

/// A vptr that an earlier owner of the memory has left seldom has all its fellows.
fn has_all_vptrs(piece: &Piece, layout: &Arc<ClassLayout>, top: u64) -> bool {
    let mut points = layout.address_points.iter();
    points.all(|point| piece.word(top.wrapping_add_signed(point.offset)) == Ok(point.vptr))
}
