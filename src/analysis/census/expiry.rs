//! Which objects of a piece lie in `make_shared` blocks that only weak pointers keep.
//!
//! A control block has a vptr, so the scan meets it before its object. That spares most members
//! and elements a search of the words before them.

use std::sync::Arc;

use crate::abi::{Class, Program};
use crate::heap::{Hit, Piece};
use crate::memory::instance::has_expired;
use crate::runtime::control_block::{ControlBlock, Payload};

/// [`has_expired`] looks this far back, and further only for an object that is aligned to more.
const NEARBY: u64 = 128;

/// Stands for an unreadable word where a control block might be. It is no vptr, and no count
/// that says that the owners have gone.
const NO_CONTROL_BLOCK: u64 = 1;

/// `None` unless it is the class of a control block that has its object after it.
pub(super) fn as_control_block(class: &Class) -> Option<ControlBlock<'_>> {
    let block = ControlBlock::of_class(class.name.as_deref()?)?;
    (block.payload != Payload::ArrayBefore).then_some(block)
}

/// It is told of a piece's hits in address order.
pub(super) struct Expiry<'a> {
    program: &'a Program,
    piece: &'a Piece<'a>,
    /// By kind.
    classes: &'a [Arc<Class>],
    /// The kind of the last control block, and its layout.
    last_kind: Option<(usize, ControlBlock<'a>)>,
    /// Where the header of the last control block ends.
    last_payload: Option<u64>,
    /// The same for the last one that has expired. Until one has, it is the start of the piece,
    /// since one may lie just before that.
    last_dead_payload: u64,
    /// Where that one ends, if debug info tells. Its object's members have gone too.
    last_dead_end: u64,
    /// The payload of the last control block that has owners and is itself beyond doubt.
    last_owned_payload: Option<u64>,
    /// A kind of object that the last kind of control block is known to be made for.
    payload_kind: Option<usize>,
}

impl<'a> Expiry<'a> {
    pub fn new(program: &'a Program, piece: &'a Piece<'a>, classes: &'a [Arc<Class>]) -> Self {
        Self {
            program,
            piece,
            classes,
            last_kind: None,
            last_payload: None,
            last_dead_end: 0,
            last_owned_payload: None,
            payload_kind: None,
            last_dead_payload: piece.range().start,
        }
    }

    #[inline(never)]
    pub fn note_control_block(&mut self, hit: &Hit, size: Option<u64>) {
        let known = self.last_kind.filter(|(kind, _)| *kind == hit.kind).map(|(_, block)| block);
        let Some(block) = known.or_else(|| as_control_block(&self.classes[hit.kind])) else {
            return;
        };
        self.last_kind = Some((hit.kind, block));
        if known.is_none() {
            self.payload_kind = None;
        }

        let arch = self.piece.arch();
        let payload = hit.address.saturating_add(block.header_size(arch));
        self.last_payload = Some(payload);
        if block.has_expired(arch, hit.address, |place| self.word_at(place)) {
            self.last_dead_payload = payload;
            self.last_dead_end = hit.address.saturating_add(size.unwrap_or(0));
        }
    }

    /// Says that the control block that was noted last is no leftover.
    #[inline]
    pub fn trust_last_block(&mut self) {
        self.last_owned_payload =
            self.last_payload.filter(|payload| *payload != self.last_dead_payload);
    }

    /// Whether a hit is the very object that some `shared_ptr` owns. What only starts that object,
    /// as an `optional`'s value does, may have been destroyed.
    #[inline]
    pub fn is_owned(&mut self, hit: &Hit) -> bool {
        if self.last_owned_payload != Some(hit.address) {
            return false;
        }
        if self.payload_kind != Some(hit.kind)
            && let Some((_, block)) = self.last_kind
            && self.classes[hit.kind].name.as_deref().is_some_and(|class| block.is_for(class))
        {
            self.payload_kind = Some(hit.kind);
        }
        self.payload_kind == Some(hit.kind)
    }

    #[inline]
    pub fn has_expired(&self, top: u64) -> bool {
        if top < self.last_dead_end {
            return true;
        }
        if self.last_payload == Some(top) {
            return self.last_dead_payload == top;
        }
        // The header is padded to the object's alignment, and so is an allocator that has state.
        let alignment = top & top.wrapping_neg();
        let reach = NEARBY.max(alignment.saturating_mul(2));
        top.saturating_sub(self.last_dead_payload) <= reach
            && has_expired(self.program, top, |place| self.word_at(place))
    }

    #[inline(always)]
    fn word_at(&self, address: u64) -> u64 {
        self.piece.word(address).unwrap_or(NO_CONTROL_BLOCK)
    }
}
