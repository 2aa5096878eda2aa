//! The call-site table of a function's language-specific data area, in `.gcc_except_table`.
//!
//! The area has a header, and then one record for each run of calls, in order of address.

use std::ops::Range;

use gimli::{DwEhPe, EndianSlice, Error, Reader, RunTimeEndian};

use crate::image::format::LandingPad;

/// The largest functions have some thousands. Damage must not make a list of a whole segment.
const MAX_CALL_SITES: usize = 1 << 16;
const AREA_ALIGNMENT: u64 = 4;

type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

/// One function's data area.
pub(super) struct DataArea<'a> {
    /// From its start on. Only its header says where it ends.
    pub bytes: Slice<'a>,
    pub address: u64,
    pub word_size: u8,
    /// The code that it describes. The cold part of a function has an area of its own.
    pub function: Range<u64>,
}

impl DataArea<'_> {
    pub fn landing_pads(&self) -> gimli::Result<Vec<LandingPad>> {
        let mut header = self.bytes;
        let pads_base = self.read_pads_base(&mut header)?;
        let types_encoding = DwEhPe(header.read_u8()?);
        if types_encoding != gimli::DW_EH_PE_omit {
            header.skip_leb128()?;
        }
        let encoding = DwEhPe(header.read_u8()?);
        if encoding != encoding.format() {
            return Err(Error::UnknownPointerEncoding(encoding));
        }
        let table_size = header.read_uleb128()?;
        let mut table = header.split(table_size as usize)?;

        let mut pads = Vec::new();
        let mut covered_to = self.function.start;
        for _ in 0..MAX_CALL_SITES {
            if table.is_empty() || self.is_next_parts_header(table, pads_base) {
                break;
            }
            let start = self.function.start.saturating_add(self.read_value(&mut table, encoding)?);
            let end = start.saturating_add(self.read_value(&mut table, encoding)?);
            // The runtime's search ends at a record that is out of order, and finds none outside.
            if start < covered_to || end > self.function.end {
                break;
            }
            covered_to = end;

            let pad_offset = self.read_value(&mut table, encoding)?;
            let _action = table.read_uleb128()?;
            // Zero means that an exception passes through these calls.
            if pad_offset != 0 && start < end {
                let pad = self.add(pads_base, pad_offset);
                pads.push(LandingPad { calls: start..end, pad });
            }
        }
        Ok(pads)
    }

    /// Where Clang splits a function, each part's table claims the areas of the later parts too.
    /// Their headers are told by the `LPStart` that all parts share.
    fn is_next_parts_header(&self, mut rest: Slice, pads_base: u64) -> bool {
        let padding = self.address_of(&rest).wrapping_neg() % AREA_ALIGNMENT;
        rest.skip(padding as usize).is_ok()
            && rest.first() == self.bytes.first()
            && rest.first() != Some(&gimli::DW_EH_PE_omit.0)
            && self.read_pads_base(&mut rest) == Ok(pads_base)
    }

    fn address_of(&self, rest: &Slice) -> u64 {
        self.add(self.address, rest.offset_from(self.bytes) as u64)
    }

    /// `LPStart`, the address from which the pads count. It is the header's first field.
    fn read_pads_base(&self, header: &mut Slice) -> gimli::Result<u64> {
        let encoding = DwEhPe(header.read_u8()?);
        if encoding == gimli::DW_EH_PE_omit {
            return Ok(self.function.start);
        }
        let origin = match encoding.application() {
            _ if encoding.is_indirect() => return Err(Error::UnknownPointerEncoding(encoding)),
            gimli::DW_EH_PE_absptr => 0,
            gimli::DW_EH_PE_pcrel => self.address_of(header),
            gimli::DW_EH_PE_funcrel => self.function.start,
            _ => return Err(Error::UnknownPointerEncoding(encoding)),
        };
        Ok(self.add(origin, self.read_value(header, encoding)?))
    }

    fn read_value(&self, input: &mut Slice, encoding: DwEhPe) -> gimli::Result<u64> {
        match encoding.format() {
            gimli::DW_EH_PE_absptr => input.read_address(self.word_size),
            gimli::DW_EH_PE_uleb128 => input.read_uleb128(),
            gimli::DW_EH_PE_udata2 => input.read_u16().map(u64::from),
            gimli::DW_EH_PE_udata4 => input.read_u32().map(u64::from),
            gimli::DW_EH_PE_udata8 | gimli::DW_EH_PE_sdata8 => input.read_u64(),
            gimli::DW_EH_PE_sleb128 => input.read_sleb128().map(|value| value as u64),
            gimli::DW_EH_PE_sdata2 => input.read_i16().map(|value| value as u64),
            gimli::DW_EH_PE_sdata4 => input.read_i32().map(|value| value as u64),
            _ => Err(Error::UnknownPointerEncoding(encoding)),
        }
    }

    /// Adds as the target does, where a large offset is a negative one.
    fn add(&self, address: u64, offset: u64) -> u64 {
        let mask = u64::MAX >> (u64::BITS - u8::BITS * u32::from(self.word_size));
        address.wrapping_add(offset) & mask
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AREA: u64 = 0x3000;
    /// No `LPStart`, no types, and three records in ULEB128, of which the second has no pad.
    const USUAL: [u8; 16] = [0xff, 0xff, 1, 12, 4, 5, 0x30, 0, 9, 5, 0, 0, 0x10, 2, 0x38, 1];

    fn pads(bytes: &[u8]) -> gimli::Result<Vec<LandingPad>> {
        let bytes = Slice::new(bytes, RunTimeEndian::Little);
        DataArea { bytes, address: AREA, word_size: 4, function: 0x1000..0x1040 }.landing_pads()
    }

    #[test]
    fn calls_without_a_pad_are_left_out() {
        let first = LandingPad { calls: 0x1004..0x1009, pad: 0x1030 };
        let last = LandingPad { calls: 0x1010..0x1012, pad: 0x1038 };
        assert_eq!(pads(&USUAL), Ok(vec![first, last]));
    }

    #[test]
    fn pads_may_count_from_another_part_of_the_function() {
        let to_pads = |field: u64| (0x2000 - (AREA + field) as i32).to_le_bytes();
        let first_part = [&[0x1b][..], &to_pads(1), &[0xff, 1, 12, 4, 5, 1, 0]].concat();
        let second_part = [&[0x1b][..], &to_pads(13), &[0xff, 1, 0]].concat();
        let area = [first_part, second_part].concat();
        assert_eq!(pads(&area), Ok(vec![LandingPad { calls: 0x1004..0x1009, pad: 0x2001 }]));
    }

    #[test]
    fn a_table_that_is_cut_short_is_damage() {
        for size in 0..USUAL.len() {
            assert!(pads(&USUAL[..size]).is_err(), "{size} bytes");
        }
    }
}
