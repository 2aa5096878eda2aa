//! A vptr that another run of the program wrote, in an object that was saved or is shared.
//!
//! The loader moves a position-independent executable by whole pages, so such a vptr keeps only its
//! place within a page. One word in 512 matches any given vtable in that, so more must agree.

use std::ops::Range;

use super::bad_word::BadWord;
use super::block::is_block_for;
use super::finding::Refused;
use crate::abi::catalog::vtables_in;
use crate::abi::{ClassLayout, Program, VtablePrefix};
use crate::analysis::operand::Operand;
use crate::debuggee::headers::PAGE;
use crate::image::{AddressSpace, Module};
use crate::names::spelling::may_be_same;
use crate::report::Address;
use crate::report::evidence::Reading;

/// How far apart two runs can load an executable: `vm.mmap_rnd_bits` is at most 32 on x86-64 and 33
/// on AArch64, and 16 on 32-bit targets. It counts pages.
const MAX_SHIFT_64_BIT: u64 = PAGE << 33;
const MAX_SHIFT_32_BIT: u64 = PAGE << 16;

/// With no more vtables than this, fewer than one stray word in 16 matches any of them.
const FEW_VTABLES: usize = 32;
/// The same where the class must also have the size of its block, as one in 16 or so has.
const FEW_VTABLES_BY_SIZE: usize = 512;

pub(super) fn check(
    program: &Program,
    operand: &Operand,
    word: &BadWord,
    heap_block: Option<&Range<u64>>,
) -> Result<Reading, Refused> {
    let pointer = program.space.arch().untagged(word.value);
    let executable = executable_moved_from(&program.space, pointer)?;
    let vtables = vtables_in(program, executable);
    let moved = Moved { program, operand, address: word.address, pointer, heap_block };

    let mut matches = vtables.iter().filter(|table| {
        table.vptr % PAGE == pointer % PAGE && moved.is_borne_out(table, vtables.len())
    });
    match (matches.next(), matches.next()) {
        (Some(table), None) => {
            Ok(Reading::OtherRun { class: table.class.label(), vptr: Address(table.vptr) })
        }
        (None, _) => Err(Refused("no vtable has its place in a page, and more to show for it")),
        (Some(_), Some(_)) => Err(Refused("several vtables fit, so each may do so by chance")),
    }
}

/// The executable, if another run may have had it where `pointer` points.
fn executable_moved_from(space: &AddressSpace, pointer: u64) -> Result<&Module, Refused> {
    let executable = space.modules().iter().find(|module| module.is_executable);
    let executable = executable.ok_or(Refused("the executable is not known"))?;
    let is_64_bit = space.arch().word == size_of::<u64>() as u64;
    let max_shift = if is_64_bit { MAX_SHIFT_64_BIT } else { MAX_SHIFT_32_BIT };

    // Half of its address is a bound too, for an emulator that loads it low.
    if executable.base().abs_diff(pointer) >= max_shift.min(executable.base() / 2) {
        return Err(Refused("no run loads the executable there"));
    }
    if executable.to_file(executable.base()) == executable.base() {
        return Err(Refused("every run loads the executable at the same address"));
    }
    if space.mapping_at(pointer).is_some() {
        return Err(Refused("something is mapped where it points"));
    }
    Ok(executable)
}

/// A word that may be a moved vptr, and what is known of its place.
struct Moved<'a> {
    program: &'a Program,
    operand: &'a Operand,
    address: u64,
    pointer: u64,
    heap_block: Option<&'a Range<u64>>,
}

impl Moved<'_> {
    /// Whether more than its place in a page speaks for a table, which is one of `vtable_count`.
    fn is_borne_out(&self, table: &VtablePrefix, vtable_count: usize) -> bool {
        let Ok(layout) = self.program.layout(table, None) else { return false };
        if layout.construction.is_some() {
            return false;
        }
        if layout.address_points.len() > 1 {
            return self.are_all_vptrs_moved(&layout);
        }
        // A stray byte leaves all the others as they were.
        let changed_bytes = (table.vptr ^ self.pointer).to_le_bytes();
        if changed_bytes.iter().filter(|byte| **byte != 0).count() == 1 && self.is_64_bit() {
            return false;
        }

        match self.fills_block(&layout) {
            Some(true) if vtable_count <= FEW_VTABLES_BY_SIZE => true,
            _ => self.is_expected(&layout) || vtable_count <= FEW_VTABLES,
        }
    }

    fn is_64_bit(&self) -> bool {
        self.program.space.arch().word == size_of::<u64>() as u64
    }

    fn are_all_vptrs_moved(&self, layout: &ClassLayout) -> bool {
        let space = &self.program.space;
        let shift = self.pointer.wrapping_sub(layout.prefix.vptr);
        layout.address_points.iter().all(|point| {
            let stored = space.pointer(self.address.wrapping_add_signed(point.offset));
            stored == Ok(point.vptr.wrapping_add(shift))
        })
    }

    /// `None` unless the word starts a block, and the class's size is known.
    fn fills_block(&self, layout: &ClassLayout) -> Option<bool> {
        let block = self.heap_block.filter(|block| block.start == self.address)?;
        Some(is_block_for(self.program, block.end - block.start, self.program.size(layout)?))
    }

    /// Whether the class is, or derives from, the one that the expression's type promises.
    fn is_expected(&self, layout: &ClassLayout) -> bool {
        let Some(expected) = self.operand.class.as_ref().and_then(|class| class.name.as_ref())
        else {
            return false;
        };
        let mut names = layout.subobjects.iter().filter_map(|part| part.class.name.as_ref());
        names.any(|name| may_be_same(name, expected))
    }
}
