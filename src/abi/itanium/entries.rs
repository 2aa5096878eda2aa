//! Reading the entries around an address point (Itanium ABI 2.5.2).

use crate::abi::{ClassLayout, VtablePrefix};
use crate::debuggee::Fault;
use crate::image::{AddressSpace, Module};

/// The indices of the prefix's entries. Slot 0 has index 0.
pub(super) const OFFSET_TO_TOP: i64 = -2;
pub(super) const TYPEINFO: i64 = -1;
pub(super) const PREFIX_ENTRIES: u64 = 2;

/// The index of the vcall or vbase offset that is next to the prefix.
const NEAREST_OFFSET: i64 = -3;

/// The smallest entry of any format, so every address point is aligned to this.
pub(super) const RELATIVE_ENTRY_SIZE: u64 = 4;

/// No object is as large as a tebibyte, while most 64-bit addresses are larger.
const MAX_OBJECT_SIZE: u64 = 1 << 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Entries are words, and slots are addresses.
    Absolute,
    /// clang's: entries have 4 bytes, and slots count from the vptr.
    Relative,
}

impl Format {
    pub fn entry_size(self, space: &AddressSpace) -> u64 {
        match self {
            Self::Absolute => space.arch().word,
            Self::Relative => RELATIVE_ENTRY_SIZE,
        }
    }

    /// Where an entry is. Slot 0 has index 0, and the offset to top has index -2.
    pub fn entry(self, space: &AddressSpace, vptr: u64, index: i64) -> u64 {
        vptr.wrapping_add_signed(index.wrapping_mul(self.entry_size(space) as i64))
    }

    /// An entry as a signed number.
    pub fn number(self, space: &AddressSpace, vptr: u64, index: i64) -> Result<i64, Fault> {
        space.signed(self.entry(space, vptr, index), self.entry_size(space))
    }

    /// An entry as an address; 0 for a null one.
    pub fn address(self, space: &AddressSpace, vptr: u64, index: i64) -> Result<u64, Fault> {
        let arch = space.arch();
        let number = self.number(space, vptr, index)?;
        let origin = if self == Self::Relative && number != 0 { vptr } else { 0 };
        Ok(arch.untagged(arch.offset(origin, number)))
    }
}

/// Memory, read as if a table had its address point at `vptr`.
#[derive(Clone, Copy)]
pub(super) struct Entries<'a> {
    pub space: &'a AddressSpace,
    pub format: Format,
    pub vptr: u64,
}

impl<'a> Entries<'a> {
    pub fn of(space: &'a AddressSpace, prefix: &VtablePrefix) -> Self {
        Self { space, format: prefix.format, vptr: prefix.vptr }
    }

    /// Another table of the same group.
    pub fn at(self, vptr: u64) -> Self {
        Self { vptr, ..self }
    }

    /// The view from so many entries further on.
    pub fn moved(self, count: i64) -> Self {
        self.at(self.address_of(count))
    }

    pub fn entry_size(self) -> u64 {
        self.format.entry_size(self.space)
    }

    pub fn address_of(self, index: i64) -> u64 {
        self.format.entry(self.space, self.vptr, index)
    }

    /// How many entries lie between the address point and `end`.
    pub fn count_until(self, end: u64) -> u64 {
        end.saturating_sub(self.vptr) / self.entry_size()
    }

    /// How many entries lie between `start` and the address point.
    pub fn count_since(self, start: u64) -> u64 {
        self.vptr.saturating_sub(start) / self.entry_size()
    }

    pub fn number(self, index: i64) -> Result<i64, Fault> {
        self.format.number(self.space, self.vptr, index)
    }

    pub fn pointer(self, index: i64) -> Result<u64, Fault> {
        self.format.address(self.space, self.vptr, index)
    }

    pub fn points_at_code(self, index: i64) -> bool {
        self.pointer(index).is_ok_and(|address| self.space.is_code(address))
    }

    /// The first `count` slots, or as many as can be read.
    pub fn slots(self, count: u64) -> impl Iterator<Item = u64> {
        (0..count as i64).map_while(move |index| self.pointer(index).ok())
    }

    pub fn offset_to_top(self) -> Result<i64, Fault> {
        self.number(OFFSET_TO_TOP)
    }

    /// The address of the typeinfo; 0 without RTTI.
    pub fn typeinfo(self) -> Result<u64, Fault> {
        let address = self.pointer(TYPEINFO)?;
        if self.format == Format::Relative && address != 0 {
            // The typeinfo may be in another module, so the entry leads to a pointer to it.
            return self.space.pointer(address);
        }
        Ok(address)
    }
}

/// The index of a vcall or vbase offset. Its *place* counts away from the prefix, from 0.
pub(super) fn index_of_place(place: usize) -> i64 {
    NEAREST_OFFSET - place as i64
}

/// `None` for an entry of the prefix, or a slot.
pub(super) fn place_of_index(index: i64) -> Option<usize> {
    usize::try_from(NEAREST_OFFSET.checked_sub(index)?).ok()
}

/// Whether a number can be a distance within one object.
pub(super) fn is_plausible_offset(number: i64) -> bool {
    number.unsigned_abs() < MAX_OBJECT_SIZE
}

/// The module that holds a table. A table with no slots ends where its vptr points, so it is the
/// byte before that which belongs to it.
pub(super) fn module_of_table(space: &AddressSpace, vptr: u64) -> Option<&Module> {
    space.module_at(vptr.wrapping_sub(1))
}

/// A vcall or vbase offset.
pub(super) struct StoredOffset {
    pub address: u64,
    pub value: i64,
}

/// What code finds `stored_at` bytes from the vptr of the subobject at `offset`. `None` if there
/// is no such vptr, or no such entry.
pub(super) fn stored_offset(
    space: &AddressSpace,
    layout: &ClassLayout,
    offset: i64,
    stored_at: i64,
) -> Option<StoredOffset> {
    let address = layout.vptr_at(offset)?.wrapping_add_signed(stored_at);
    let value = space.signed(address, layout.prefix.format.entry_size(space)).ok()?;
    Some(StoredOffset { address, value })
}
