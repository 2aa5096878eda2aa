//! Which addresses in a file's constant data its code and data point at.

use std::ops::Range;

use memchr::memmem;
use object::elf;
use rayon::prelude::*;

use super::file::{Elf, Section};
use super::relocations::Relocations;
use crate::debuggee::Cpu;
use crate::image::encodings::{LONGEST_SEQUENCE, aarch64, arm, s390x, x86};
use crate::image::references::{Reference, References};

/// Code is scanned in pieces of this size, on all cores where there are several pieces.
const PIECE: usize = 1 << 20;

/// Where a fixed file stores addresses, which there need no relocation.
const DATA_SECTIONS: [&str; 3] = [".data", ".data.rel.ro", ".rodata"];

pub(super) fn into_constants(file: &Elf, relocations: &Relocations) -> References {
    let scanner = Scanner { file, constants: file.pointer_constants() };
    let by_code = file.section(".text").map(|text| scanner.scan_code(text)).unwrap_or_default();
    References::sorted(by_code, scanner.scan_data(relocations))
}

struct Scanner<'a> {
    file: &'a Elf,
    constants: Vec<Range<u64>>,
}

impl Scanner<'_> {
    /// Keeps the addresses of aligned words among the constants.
    fn wanted(&self, references: impl Iterator<Item = Reference>) -> Vec<Reference> {
        let word = self.file.arch().word;
        let is_wanted = |reference: &Reference| {
            reference.to.is_multiple_of(word)
                && self.constants.iter().any(|range| range.contains(&reference.to))
        };
        references.filter(is_wanted).collect()
    }

    fn scan_data(&self, relocations: &Relocations) -> Vec<Reference> {
        let relocated = relocations.all().iter().filter_map(|relocation| {
            Some(Reference { from: relocation.address, to: relocation.target? })
        });
        let mut found = self.wanted(relocated);
        if self.file.is_fixed() {
            for section in DATA_SECTIONS.iter().filter_map(|name| self.file.section(name)) {
                found.extend(self.wanted(self.stored_words(&section.data, section.address)));
            }
        }
        found
    }

    /// Each word of the bytes that start at `address`, as if it were a pointer.
    fn stored_words(&self, bytes: &[u8], address: u64) -> impl Iterator<Item = Reference> {
        let arch = self.file.arch();
        arch.words(bytes).zip(0..).map(move |(to, index): (u64, u64)| Reference {
            from: address.wrapping_add(index * arch.word),
            to,
        })
    }

    fn scan_code(&self, text: &Section) -> Vec<Reference> {
        let pieces = text.data.len().div_ceil(PIECE);
        // Starting the threads costs more than a small file's scan.
        if pieces == 1 {
            return self.scan_piece(text, 0);
        }
        let scan = |piece| self.scan_piece(text, piece * PIECE);
        (0..pieces).into_par_iter().flat_map_iter(scan).collect()
    }

    /// A piece overlaps the next, so that no instruction is lost at its edge.
    fn scan_piece(&self, text: &Section, start: usize) -> Vec<Reference> {
        let end = text.data.len().min(start + PIECE + LONGEST_SEQUENCE);
        let code = &text.data[start..end];
        let address = text.address.wrapping_add(start as u64);
        match self.file.arch().cpu {
            Cpu::X86_64 | Cpu::X86 if self.file.is_fixed() => {
                let absolute = x86::absolute(code, address).chain(x86::stored(code, address));
                self.wanted(absolute.chain(x86::relative(code, address)))
            }
            Cpu::X86_64 => self.wanted(x86::relative(code, address)),
            Cpu::X86 => match self.file.dynamic_values(elf::DT_PLTGOT).next() {
                Some(got) if self.has_usual_got() => self.wanted(x86::from_got(code, address, got)),
                _ => Vec::new(),
            },
            Cpu::Aarch64 => self.wanted(aarch64::paged(code, address)),
            // The literal pools of fixed code hold plain addresses.
            Cpu::Arm if self.file.is_fixed() => self.wanted(self.stored_words(code, address)),
            Cpu::Arm => self.wanted(arm::pooled(&text.data, text.address, start..end)),
            Cpu::S390x => self.wanted(s390x::relative(code, address)),
            Cpu::Other => Vec::new(),
        }
    }

    /// Whether i386 code counts from `DT_PLTGOT`, as it does with every linker but mold.
    fn has_usual_got(&self) -> bool {
        let comment = self.file.section(".comment");
        comment.is_none_or(|comment| memmem::find(&comment.data, b"mold ").is_none())
    }
}
