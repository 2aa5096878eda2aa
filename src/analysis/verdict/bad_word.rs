//! Saying what a word is, when it should be a vptr and is not.

use super::finding::{Refused, consider};
use super::storage::word_for_program;
use super::{fill, tables, text_start};
use crate::abi::{MAX_ENTRIES, MAX_SUBOBJECTS, NoVtable, Program};
use crate::analysis::describe;
use crate::debuggee::Fault;
use crate::image::AddressSpace;
use crate::memory::Memory;
use crate::memory::instance::instance_at;
use crate::report::Address;
use crate::report::evidence::{Evidence, Reading, WordRole};

/// How far a run of zeros is followed each way. A page is enough to show that memory was cleared.
const MAX_ZERO_RUN: u64 = 4096;

/// Below this, a word that points at nothing is more likely a count or a size than an address.
const SMALL_NUMBER_LIMIT: u64 = 1 << 20;

/// How far from a loaded library an unloaded one may have been. The kernel puts each new library
/// next to the last mapping, so only thread stacks, arenas and large blocks lie between them.
const LIBRARY_REACH_64_BIT: u64 = 16 << 30;
/// The same in an address space of 4 GiB, where a wider reach would take in most garbage.
const LIBRARY_REACH_32_BIT: u64 = 256 << 20;

/// How much of a text is quoted: enough to recognise it by, and to fit on a line.
pub(super) const MAX_TEXT: usize = 48;
/// Fewer printable bytes before a NUL happen too often by chance.
const MIN_SHORT_TEXT: usize = 4;

/// Linux on x86-64 loads a position-independent executable, with its heap, at 0x55xx_xxxx_xxxx or
/// 0x56xx_xxxx_xxxx. In memory such an address ends in `U` or `V` and a NUL, as a short string would.
const PIE_ADDRESS_PREFIXES: [u64; 2] = [0x55, 0x56];
const PIE_ADDRESS_PREFIX_SHIFT: u32 = 40;

/// A word that leads to no known class.
pub(super) struct BadWord {
    pub address: u64,
    /// As stored, with any tag.
    pub value: u64,
    /// Why it was not taken for a vptr.
    pub refusal: NoVtable,
}

impl BadWord {
    pub(super) fn evidence(&self, program: &Program, memory: &Memory, role: WordRole) -> Evidence {
        let alignment = program.space.arch().word;
        // Where another vptr vouches for the place, the object is a packed one.
        let is_misaligned =
            matches!(role, WordRole::Asked(_)) && !self.address.is_multiple_of(alignment);
        let reading = match self.reading(program) {
            reading if is_misaligned && is_mere_bytes(&reading) => misaligned(program, self.value),
            Reading::Text { text, .. } => text_start::traced(program, memory, self.address, text),
            reading => reading,
        };
        Evidence::BadWord { role, value: Address(self.value), reading }
    }

    fn reading(&self, program: &Program) -> Reading {
        let space = &program.space;
        if self.value == 0 {
            return zeros_around(space, self.address);
        }
        let pointer = space.arch().untagged(self.value);
        match self.refusal {
            NoVtable::NotDumped => Reading::NotDumped { place: describe::label(space, pointer) },
            NoVtable::TooLarge => {
                Reading::ClassTooLarge { max_bases: MAX_SUBOBJECTS, max_entries: MAX_ENTRIES }
            }
            NoVtable::Nameless => {
                Reading::NamelessVtable { entries: tables::code_pointers(space, pointer) }
            }
            NoVtable::NotOne => {
                as_pointer(program, pointer).unwrap_or_else(|| self.as_plain_bytes(space))
            }
        }
    }

    /// What a word that points at nothing is made of.
    fn as_plain_bytes(&self, space: &AddressSpace) -> Reading {
        let word_size = space.arch().word as usize;
        let bytes = space.read_up_to(self.address, MAX_TEXT);
        let fill = fill::in_word(self.value).ok_or(Refused("it is none of the known ones"));

        let pattern = consider("a fill pattern", fill.map(Reading::Fill))
            .or_else(|| consider("text", text(&bytes, word_size, self.value)))
            .or_else(|| consider("a repeated byte", repeated_byte(&bytes, word_size)));
        match pattern {
            Some(reading) => reading,
            None if self.value < SMALL_NUMBER_LIMIT => Reading::SmallNumber,
            None => {
                let unloaded = dangling(space, space.arch().untagged(self.value));
                consider("a dangling vptr", unloaded).unwrap_or(Reading::Wild)
            }
        }
    }
}

pub(super) fn misaligned(program: &Program, word: u64) -> Reading {
    Reading::Misaligned { alignment: program.space.arch().word, is_zero: word == 0 }
}

/// Whether a reading has no sign of a table, and so none of a packed object.
fn is_mere_bytes(reading: &Reading) -> bool {
    matches!(
        reading,
        Reading::LoneZero
            | Reading::ZeroRun { .. }
            | Reading::Fill(_)
            | Reading::Text { .. }
            | Reading::RepeatedByte
            | Reading::SmallNumber
            | Reading::Wild
    )
}

pub(super) fn is_printable(byte: &u8) -> bool {
    byte.is_ascii_graphic() || b" \t\n".contains(byte)
}

fn zeros_around(space: &AddressSpace, address: u64) -> Reading {
    let word_size = space.arch().word;
    let before = zero_bytes_beside(space, address, -(word_size as i64));
    let after = zero_bytes_beside(space, address, word_size as i64);
    if before == 0 && after == 0 {
        return Reading::LoneZero;
    }
    Reading::ZeroRun {
        start: Address(address - before),
        size: before + word_size + after,
        may_be_longer: before.max(after) == MAX_ZERO_RUN,
    }
}

/// How many bytes are seen to be zero on one side of a word. `step` leads from word to word.
fn zero_bytes_beside(space: &AddressSpace, address: u64, step: i64) -> u64 {
    let mut size = 0;
    let mut next = address.wrapping_add_signed(step);
    while size < MAX_ZERO_RUN && space.word(next) == Ok(0) {
        size += step.unsigned_abs();
        next = next.wrapping_add_signed(step);
    }
    size
}

/// What a word points at. The explanations that say the most come first.
fn as_pointer(program: &Program, pointer: u64) -> Option<Reading> {
    let space = &program.space;
    consider("a displaced vptr", tables::off_address_point(program, pointer))
        .or_else(|| consider("a damaged vtable", tables::damaged_vtable(space, pointer)))
        .or_else(|| consider("a foreign table", tables::foreign_table(space, pointer)))
        .or_else(|| consider("an ordinary pointer", ordinary_pointer(program, pointer)))
}

fn ordinary_pointer(program: &Program, pointer: u64) -> Result<Reading, Refused> {
    let space = &program.space;
    // Memory that is only not dumped was there for the program to point at.
    if word_for_program(space, pointer) == Err(Fault::Unmapped) {
        return Err(Refused("the program could not read what it points at"));
    }
    if let Ok(object) = instance_at(program, pointer) {
        return Ok(Reading::PointerToObject { class: object.label(), address: Address(pointer) });
    }
    Ok(if space.module_at(pointer).is_none() {
        Reading::PointerToHeapOrStack
    } else if space.is_code(pointer) {
        Reading::PointerToCode { place: describe::label(space, pointer) }
    } else {
        Reading::PointerToData { place: describe::label(space, pointer) }
    })
}

/// A vptr into a library that has been unloaded.
fn dangling(space: &AddressSpace, pointer: u64) -> Result<Reading, Refused> {
    let is_64_bit = space.arch().word == size_of::<u64>() as u64;
    let reach = if is_64_bit { LIBRARY_REACH_64_BIT } else { LIBRARY_REACH_32_BIT };
    let mut libraries = space.modules().iter().filter(|module| !module.is_executable);
    if !libraries.any(|library| library.base().abs_diff(pointer) < reach) {
        return Err(Refused("no library is near where it points"));
    }
    if !pointer.is_multiple_of(tables::VPTR_ALIGNMENT) {
        return Err(Refused("it is not aligned as a vptr is"));
    }
    if space.mapping_at(pointer).is_some() {
        return Err(Refused("something is mapped where it points"));
    }
    Ok(Reading::Dangling)
}

/// Text that fills the word, or a shorter string that ends in it. `bytes` start at the word.
fn text(bytes: &[u8], word_size: usize, value: u64) -> Result<Reading, Refused> {
    let text: String = bytes.iter().copied().take_while(is_printable).map(char::from).collect();
    if text.len() < word_size {
        if text.len() < MIN_SHORT_TEXT || bytes.get(text.len()) != Some(&0) {
            return Err(Refused("too few of its bytes are printable"));
        }
        if PIE_ADDRESS_PREFIXES.contains(&(value >> PIE_ADDRESS_PREFIX_SHIFT)) {
            return Err(Refused("it is more likely an address in an executable or its heap"));
        }
    }
    Ok(Reading::Text { text, start: None })
}

fn repeated_byte(bytes: &[u8], word_size: usize) -> Result<Reading, Refused> {
    match bytes.get(..word_size) {
        Some([first, rest @ ..]) if rest.iter().all(|byte| byte == first) => {
            Ok(Reading::RepeatedByte)
        }
        _ => Err(Refused("its bytes differ")),
    }
}
