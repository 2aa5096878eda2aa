//! Telling a full vector's end from a pointer to the block that follows its elements.
//!
//! Where blocks have no headers the two are the same number, and would keep much garbage alive. But
//! an array of pointers to neighbouring blocks looks the same, so only debug info may rule one out.

use rustc_hash::FxHashMap;

use crate::abi::Program;
use crate::analysis::members::is_vector_at;
use crate::heap::{BlockId, Blocks, Piece};
use crate::memory::instance::{instance_at, may_be_vptr};

/// A vector is its start, and then the ends of its elements and of its storage.
const ENDS: u64 = 2;
/// The holder is sought in the first so many words of its block, past a control block or links.
const WORDS_BEFORE_OBJECT: u64 = 8;

pub(super) struct VectorEnds<'a> {
    program: &'a Program,
    blocks: &'a Blocks,
    /// Whether a vector starts so many bytes after a vptr of this value.
    known: FxHashMap<(u64, u64), bool>,
}

impl<'a> VectorEnds<'a> {
    pub fn new(program: &'a Program, blocks: &'a Blocks) -> Self {
        Self { program, blocks, known: FxHashMap::default() }
    }

    /// For the `value` at an address in `holder`, which points into `target`.
    #[inline]
    pub fn is_one(
        &mut self,
        piece: &Piece,
        holder: BlockId,
        address: u64,
        value: u64,
        target: BlockId,
    ) -> bool {
        let Some(before) = target.checked_sub(1).map(|before| self.blocks.range(before)) else {
            return false;
        };
        if before.end != value {
            return false;
        }
        let word = piece.arch().word;
        let places = (1..=ENDS).map(|back| address.wrapping_sub(back * word));
        let mut starts = places.filter(|place| piece.word(*place) == Ok(before.start));
        starts.any(|start| self.starts_vector(piece, holder, start))
    }

    fn starts_vector(&mut self, piece: &Piece, holder: BlockId, vector: u64) -> bool {
        let program = self.program;
        let word = piece.arch().word;
        let start = self.blocks.range(holder).start;
        let end = vector.min(start.saturating_add(WORDS_BEFORE_OBJECT * word));

        (start..end).step_by(word as usize).any(|top| {
            // What cannot be read rules nothing out.
            let Ok(vptr) = piece.word(top) else { return false };
            if let Some(known) = self.known.get(&(vptr, vector - top)) {
                return *known;
            }
            may_be_vptr(program, vptr) && {
                let is_vector = instance_at(program, top).is_ok_and(|object| {
                    object.top == top && is_vector_at(program, &object.layout, vector - top)
                });
                *self.known.entry((vptr, vector - top)).or_insert(is_vector)
            }
        })
    }
}
