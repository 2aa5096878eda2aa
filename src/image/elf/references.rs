//! Which addresses in a file's constant data its code and data point at.

use object::elf;
use rayon::prelude::*;

use super::file::Elf;
use super::relocations::Relocations;
use crate::debuggee::Cpu;
use crate::image::references::References;

/// Code is scanned in pieces of this size, on all cores where there are several pieces.
const PIECE: usize = 1 << 20;
/// No instruction sequence that is recognised here is longer.
const OVERLAP: usize = 64;

/// Finds address-forming instructions by their bytes. A stray match would have to land on an
/// aligned word inside a vtable to matter.
pub(super) fn into_constants(file: &Elf, relocations: &Relocations) -> References {
    let arch = file.arch();
    let is_fixed = file.headers.kind == elf::ET_EXEC;
    let constants = file.pointer_constants();
    let wanted = |address: &u64| {
        address.is_multiple_of(arch.word) && constants.iter().any(|range| range.contains(address))
    };

    let mut by_code = Vec::new();
    let mut by_data: Vec<u64> = relocations
        .from(0)
        .iter()
        .filter_map(|relocation| relocation.target)
        .filter(wanted)
        .collect();
    if let Some(text) = file.section(".text") {
        let scan = |start: usize| {
            let code = &text.data[start..text.data.len().min(start + PIECE + OVERLAP)];
            let address = text.address.wrapping_add(start as u64);
            match arch.cpu {
                Cpu::X86_64 | Cpu::X86 if is_fixed => {
                    x86_immediates(code).chain(x86_64_lea(code, address)).filter(wanted).collect()
                }
                Cpu::X86_64 => x86_64_lea(code, address).filter(wanted).collect(),
                Cpu::Aarch64 => aarch64_adrp_add(code, address).filter(wanted).collect(),
                _ => Vec::new(),
            }
        };
        match text.data.len().div_ceil(PIECE) {
            1 => by_code.extend(scan(0)),
            pieces => by_code
                .par_extend((0..pieces).into_par_iter().flat_map_iter(|piece| scan(piece * PIECE))),
        }
    }
    if is_fixed {
        for data in
            [".data", ".data.rel.ro", ".rodata"].iter().filter_map(|name| file.section(name))
        {
            by_data.extend(arch.words(&data.data).filter(wanted));
        }
    }
    References::new(by_code, by_data)
}

/// `lea reg, [rip + disp32]`
fn x86_64_lea(code: &[u8], address: u64) -> impl Iterator<Item = u64> {
    memchr::memchr_iter(0x8d, code).filter_map(move |at| {
        match *code.get(at.checked_sub(1)?..at + 6)? {
            [0x48 | 0x4c, _, modrm, a, b, c, d] if modrm & 0xc7 == 0x05 => Some(
                address
                    .wrapping_add(at as u64 + 6)
                    .wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()),
            ),
            _ => None,
        }
    })
}

/// `mov reg, imm32`, `push imm32`, and `[disp32 + index * scale]`
fn x86_immediates(code: &[u8]) -> impl Iterator<Item = u64> {
    code.windows(6).filter_map(|bytes| {
        let indexed =
            bytes[0] & 0xc7 == 0x04 && bytes[1] & 0x07 == 0x05 && bytes[1] >> 3 & 0x07 != 0x04;
        (indexed || matches!(bytes[1], 0xb8..=0xbf | 0x68))
            .then(|| u32::from_le_bytes([bytes[2], bytes[3], bytes[4], bytes[5]]).into())
    })
}

/// `adrp page` and, soon after, `add reg, page, #low`
fn aarch64_adrp_add(code: &[u8], address: u64) -> impl Iterator<Item = u64> {
    let (words, _) = code.as_chunks::<4>();
    words.iter().enumerate().filter_map(move |(at, word)| {
        let adrp =
            Some(u32::from_le_bytes(*word)).filter(|word| word & 0x9f00_0000 == 0x9000_0000)?;
        let pages = (((adrp >> 5 & 0x7ffff) << 2 | adrp >> 29 & 3) << 11) as i32 >> 11;
        let page = (address.wrapping_add(4 * at as u64) & !0xfff)
            .wrapping_add_signed(i64::from(pages) << 12);
        let mut following =
            words[at + 1..].iter().take(OVERLAP / 4 - 1).map(|word| u32::from_le_bytes(*word));
        let add = following.find(|word| word >> 5 & 31 == adrp & 31 || word & 31 == adrp & 31)?;
        (add & 0xffc0_0000 == 0x9100_0000 && add >> 5 & 31 == adrp & 31)
            .then(|| page.wrapping_add(u64::from(add >> 10 & 0xfff)))
    })
}
