//! The fields of a record whose bytes have been read. Only little-endian programs get here.

use std::borrow::Cow;

use crate::image::AddressSpace;

pub const WORD: u64 = 8;

/// All the bytes of a record, or `None` if some are not at hand.
pub fn record(space: &AddressSpace, address: u64, size: u64) -> Option<Cow<'_, [u8]>> {
    let bytes = space.bytes(address..address.checked_add(size)?);
    (bytes.len() as u64 == size).then_some(bytes)
}

/// The caller has made sure that the bytes reach this far.
pub fn word(bytes: &[u8], offset: u64) -> u64 {
    u64::from_le_bytes(field(bytes, offset))
}

/// Likewise for a field of 32 bits.
pub fn int(bytes: &[u8], offset: u64) -> u64 {
    u32::from_le_bytes(field(bytes, offset)).into()
}

fn field<const SIZE: usize>(bytes: &[u8], offset: u64) -> [u8; SIZE] {
    let mut field = [0; SIZE];
    field.copy_from_slice(&bytes[offset as usize..][..SIZE]);
    field
}

/// Each offset of a whole word at which a record of this size fits in the bytes.
pub fn places(bytes: &[u8], size: u64) -> impl DoubleEndedIterator<Item = u64> + use<> {
    let count = (bytes.len() as u64 + WORD).saturating_sub(size) / WORD;
    (0..count).map(|index| index * WORD)
}
