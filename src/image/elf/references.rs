//! Which addresses in a file's constant data its code and data point at.

use std::ops::Range;

use rayon::prelude::*;

use super::file::{Elf, Section};
use super::relocations::Relocations;
use crate::debuggee::Cpu;
use crate::image::encodings::{self, LONGEST_SEQUENCE};
use crate::image::references::References;

/// Code is scanned in pieces of this size, on all cores where there are several pieces.
const PIECE: usize = 1 << 20;

/// Where a fixed file stores addresses, which there need no relocation.
const DATA_SECTIONS: [&str; 3] = [".data", ".data.rel.ro", ".rodata"];

pub(super) fn into_constants(file: &Elf, relocations: &Relocations) -> References {
    let scanner = Scanner { file, constants: file.pointer_constants() };
    let by_code = file.section(".text").map(|text| scanner.scan_code(text)).unwrap_or_default();
    References::new(by_code, scanner.scan_data(relocations))
}

struct Scanner<'a> {
    file: &'a Elf,
    constants: Vec<Range<u64>>,
}

impl Scanner<'_> {
    /// Keeps the addresses of aligned words among the constants.
    fn wanted(&self, addresses: impl Iterator<Item = u64>) -> Vec<u64> {
        let word = self.file.arch().word;
        let is_wanted = |address: &u64| {
            address.is_multiple_of(word)
                && self.constants.iter().any(|range| range.contains(address))
        };
        addresses.filter(is_wanted).collect()
    }

    fn scan_data(&self, relocations: &Relocations) -> Vec<u64> {
        let targets = relocations.all().iter().filter_map(|relocation| relocation.target);
        let mut found = self.wanted(targets);
        if self.file.is_fixed() {
            for section in DATA_SECTIONS.iter().filter_map(|name| self.file.section(name)) {
                found.extend(self.wanted(self.file.arch().words(&section.data)));
            }
        }
        found
    }

    fn scan_code(&self, text: &Section) -> Vec<u64> {
        let pieces = text.data.len().div_ceil(PIECE);
        // Starting the threads costs more than a small file's scan.
        if pieces == 1 {
            return self.scan_piece(text, 0);
        }
        let scan = |piece| self.scan_piece(text, piece * PIECE);
        (0..pieces).into_par_iter().flat_map_iter(scan).collect()
    }

    /// A piece overlaps the next, so that no instruction is lost at its edge.
    fn scan_piece(&self, text: &Section, start: usize) -> Vec<u64> {
        let end = text.data.len().min(start + PIECE + LONGEST_SEQUENCE);
        let code = &text.data[start..end];
        let address = text.address.wrapping_add(start as u64);
        match self.file.arch().cpu {
            Cpu::X86_64 | Cpu::X86 if self.file.is_fixed() => {
                let absolute = encodings::x86_absolute(code);
                self.wanted(absolute.chain(encodings::x86_64_relative(code, address)))
            }
            Cpu::X86_64 => self.wanted(encodings::x86_64_relative(code, address)),
            Cpu::Aarch64 => self.wanted(encodings::aarch64_paged(code, address)),
            _ => Vec::new(),
        }
    }
}
