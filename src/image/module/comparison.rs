//! Comparing a file with what a debuggee holds of the module that may have been loaded from it.
//!
//! A debugger or a hook changes a few bytes of the right file, and those must not count.

use std::ops::Range;

use super::identity::Identity;
use crate::debuggee::headers::PAGE;
use crate::debuggee::{Cpu, Debuggee};
use crate::image::format::{ImageFormat, OwnPointer};

/// A hook may point one slot at another function of its module. Methods that trade places move two.
const MAX_REDIRECTED_POINTERS: usize = 1;

/// `int3` and `jmp rel32`, with which a breakpoint and a hook overwrite an instruction.
const X86_BREAKPOINT: u8 = 0xcc;
const X86_JUMP: u8 = 0xe9;
const X86_JUMP_SIZE: usize = 5;
/// `brk`, with any operand. Instructions are little-endian whatever the order of data.
const AARCH64_BREAKPOINT: u32 = 0xd420_0000;
const AARCH64_BREAKPOINT_MASK: u32 = 0xffe0_001f;
const AARCH64_INSTRUCTION_SIZE: usize = 4;

/// The part in which a file differs from a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    Headers,
    Constants,
    Code,
}

/// What the debuggee does not hold is passed over, so a read that fails here is no error.
pub(super) struct Comparison<'a> {
    debuggee: &'a dyn Debuggee,
    file: &'a dyn ImageFormat,
    base: u64,
}

impl<'a> Comparison<'a> {
    pub fn new(debuggee: &'a dyn Debuggee, file: &'a dyn ImageFormat, base: u64) -> Self {
        Self { debuggee, file, base }
    }

    fn to_runtime(&self, address: u64) -> u64 {
        address.wrapping_sub(self.file.load_plan().first_address).wrapping_add(self.base)
    }

    pub fn headers(&self) -> Result<(), Difference> {
        let mut page = [0; PAGE as usize];
        if self.debuggee.read(self.base, &mut page).is_ok() && !self.file.has_same_header(&page) {
            return Err(Difference::Headers);
        }
        Ok(())
    }

    /// Compares the constants that point into the module itself, as most slots of a vtable do.
    pub fn pointers(&self) -> Result<(), Difference> {
        let arch = self.debuggee.arch();
        let module = self.base..self.base.saturating_add(self.file.load_plan().size);
        let word = &mut [0; size_of::<u64>()][..arch.word as usize];
        let mut redirected = 0;
        for OwnPointer { address, target } in self.file.own_pointers() {
            if self.debuggee.read(self.to_runtime(address), word).is_err() {
                continue;
            }
            // One that leaves the module was hooked, or is not relocated yet.
            let found = arch.unsigned(word);
            if found != self.to_runtime(target) && module.contains(&found) {
                redirected += 1;
            }
        }
        if redirected > MAX_REDIRECTED_POINTERS { Err(Difference::Constants) } else { Ok(()) }
    }

    /// Compares up to `limit` bytes of the segments that are never written.
    pub fn read_only_bytes(&self, limit: u64) -> Result<Identity, Difference> {
        let plan = self.file.load_plan();
        let after_header = plan.first_address.saturating_add(self.file.header_size());
        let pointer_constants = self.file.pointer_constants();
        let mut identity = Identity::Proven;
        let mut pages_left = limit / PAGE;

        for segment in plan.segments.iter().filter(|segment| !segment.writable) {
            let stored_size = segment.stored.end - segment.stored.start;
            let end = segment.range.start.saturating_add(stored_size);
            let mut start = segment.range.start.max(after_header);
            while start < end {
                let Some(rest) = pages_left.checked_sub(1) else { return Ok(Identity::Unproven) };
                pages_left = rest;
                let piece = start..end.min((start | (PAGE - 1)).saturating_add(1));
                start = piece.end;
                let is_held = self.piece(piece, &pointer_constants)?;
                if segment.executable && !is_held {
                    identity = Identity::Unproven;
                }
            }
        }
        Ok(identity)
    }

    /// Compares part of one page, and says whether the debuggee holds it.
    fn piece(
        &self,
        range: Range<u64>,
        pointer_constants: &[Range<u64>],
    ) -> Result<bool, Difference> {
        let held = &mut [0; PAGE as usize][..(range.end - range.start) as usize];
        if self.debuggee.read(self.to_runtime(range.start), held).is_err() {
            return Ok(false);
        }
        // They end early where the loader writes to the code, or the file is cut short.
        let stored = self.file.unchanging_bytes(range.start).unwrap_or_default();
        let length = held.len().min(stored.len());
        if held[..length] == stored[..length] {
            return Ok(true);
        }

        let mut position = 0;
        while position < length {
            let address = range.start + position as u64;
            position += if held[position] == stored[position] {
                1
            } else if self.file.is_code(address) {
                self.patch_size(held, position).ok_or(Difference::Code)?
            } else if self.is_pointer(address, pointer_constants) {
                1
            } else {
                return Err(Difference::Constants);
            };
        }
        Ok(true)
    }

    /// How many bytes from `position` on belong to a breakpoint or to a hook's jump.
    fn patch_size(&self, code: &[u8], position: usize) -> Option<usize> {
        match (self.debuggee.arch().cpu, code[position]) {
            (Cpu::X86 | Cpu::X86_64, X86_BREAKPOINT) => Some(1),
            (Cpu::X86 | Cpu::X86_64, X86_JUMP) => Some(X86_JUMP_SIZE),
            (Cpu::Aarch64, _) => {
                let within = position % AARCH64_INSTRUCTION_SIZE;
                let instruction = u32::from_le_bytes(*code[position - within..].first_chunk()?);
                if instruction & AARCH64_BREAKPOINT_MASK != AARCH64_BREAKPOINT {
                    return None;
                }
                Some(AARCH64_INSTRUCTION_SIZE - within)
            }
            _ => None,
        }
    }

    /// Whether a byte is part of a word that [`Self::pointers`] judges.
    fn is_pointer(&self, address: u64, pointer_constants: &[Range<u64>]) -> bool {
        let arch = self.file.arch();
        let plan = self.file.load_plan();
        let stored = self.file.bytes_at(address - address % arch.word).unwrap_or_default();
        let Some(value) = arch.words(stored).next() else { return false };
        pointer_constants.iter().any(|range| range.contains(&address))
            && value.wrapping_sub(plan.first_address) < plan.size
    }
}
