//! Picking the location that holds at one instruction (2.6).

use gimli::{AttributeValue, DebugLocListsIndex, Expression, LocationLists, LocationListsOffset};

use super::unit::{Home, Unit};
use crate::debuginfo::dwarf::sections::Reader;

/// A list does not state its length, so a compressed section is first inflated this far past the
/// start of one.
const LIKELY_MAX_LIST_SIZE: usize = 1 << 20;

/// In a split unit of DWARF 4, g++ can write a length of -1 in 32 unsigned bits.
const MAX_RANGE_LENGTH: u64 = i32::MAX as u64;

impl Unit {
    /// What a location attribute, which is an expression or a list of them, says for an address.
    pub(in crate::debuginfo::dwarf) fn location_at(
        &self,
        location: AttributeValue<Reader>,
        address: u64,
    ) -> Option<Expression<Reader>> {
        let list = match location {
            AttributeValue::LocationListsRef(list) => list,
            AttributeValue::DebugLocListsIndex(index) => self.indexed_list(index)?,
            _ => return location.exprloc_value(),
        };

        let likely_end = list.0.saturating_add(LIKELY_MAX_LIST_SIZE);
        let mut found = self.search_list(&self.lists_up_to(likely_end)?, list, address);
        if matches!(found, Err(gimli::Error::UnexpectedEof(_))) {
            found = self.search_list(&self.lists_up_to(usize::MAX)?, list, address);
        }
        self.damage().checked(found)?
    }

    fn lists_up_to(&self, end: usize) -> Option<LocationLists<Reader>> {
        match &self.origin.lists {
            Some(sections) => sections.prefix(self.encoding().version, end),
            None => Some(self.origin.view.locations.clone()),
        }
    }

    /// A unit's lists may follow a table of their offsets (7.29).
    fn indexed_list(&self, index: DebugLocListsIndex) -> Option<LocationListsOffset> {
        let base = self.parsed.loclists_base;
        let offset_size = usize::from(self.encoding().format.word_size());
        let end = index.0.saturating_add(1).saturating_mul(offset_size).saturating_add(base.0);
        self.damage().checked(self.lists_up_to(end)?.get_offset(self.encoding(), base, index))
    }

    fn search_list(
        &self,
        lists: &LocationLists<Reader>,
        list: LocationListsOffset,
        address: u64,
    ) -> gimli::Result<Option<Expression<Reader>>> {
        let gimli::Unit { low_pc, addr_base, .. } = self.parsed;
        let addresses = &self.origin.view.debug_addr;
        let mut entries = match self.origin.home {
            Home::Split(_) => {
                lists.locations_dwo(list, self.encoding(), low_pc, addresses, addr_base)?
            }
            Home::Main | Home::Supplement => {
                lists.locations(list, self.encoding(), low_pc, addresses, addr_base)?
            }
        };

        let mut default = None;
        while let Some(entry) = entries.next()? {
            // This is how gimli gives the location for wherever no other applies.
            if entry.range.end == u64::MAX {
                default = Some(entry.data);
            } else if (entry.range.begin..entry.range.end).contains(&address)
                && entry.range.end - entry.range.begin <= MAX_RANGE_LENGTH
            {
                return Ok(Some(entry.data));
            }
        }
        Ok(default)
    }
}
