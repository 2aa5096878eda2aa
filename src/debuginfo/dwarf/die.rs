//! A handle to one debugging information entry (DIE), and the reading of its attributes (2.2).

use std::sync::Arc;

use gimli::{Attribute, AttributeValue, DwAt, DwTag, Operation, UnitOffset};

use super::Dwarf;
use super::sections::Reader;
use super::units::Unit;
use crate::debuginfo::EntryId;
use crate::names::MemberName;

/// Something is there but cannot be read. The problem has been recorded.
pub(super) struct Unreadable;

#[derive(Clone)]
pub(super) struct Die<'a> {
    pub dwarf: &'a Dwarf,
    pub unit: Arc<Unit>,
    pub offset: UnitOffset,
}

/// The entries that one entry owns, in order.
pub(super) struct Children<'a> {
    all: Vec<(DwTag, Die<'a>)>,
    /// Damage ended the list, so there may be more.
    pub is_cut_short: bool,
}

impl<'a> Children<'a> {
    pub fn tagged(&self, wanted: DwTag) -> impl Iterator<Item = &Die<'a>> {
        self.all.iter().filter(move |(tag, _)| *tag == wanted).map(|(_, child)| child)
    }

    pub fn has(&self, wanted: DwTag) -> bool {
        self.tagged(wanted).next().is_some()
    }
}

impl<'a> Die<'a> {
    pub fn new(dwarf: &'a Dwarf, unit: Arc<Unit>, offset: UnitOffset) -> Self {
        Self { dwarf, unit, offset }
    }

    /// Another entry of the same unit.
    pub fn neighbour(&self, offset: UnitOffset) -> Self {
        Self::new(self.dwarf, self.unit.clone(), offset)
    }

    pub fn id(&self) -> EntryId {
        EntryId { unit: self.unit.id, offset: self.offset.0 }
    }

    /// `DW_TAG_null` for an entry that cannot be read.
    pub fn tag(&self) -> DwTag {
        self.unit.tag(self.offset).unwrap_or(gimli::DW_TAG_null)
    }

    pub fn children(&self) -> Children<'a> {
        let list = self.unit.children(self.offset);
        let all = list.children.iter().map(|child| (child.tag, self.neighbour(child.offset)));
        Children { all: all.collect(), is_cut_short: list.is_cut_short }
    }

    pub fn attribute(&self, name: DwAt) -> Option<Attribute<Reader>> {
        self.unit.attribute(self.offset, name)
    }

    pub fn value(&self, name: DwAt) -> Option<AttributeValue<Reader>> {
        self.unit.value(self.offset, name)
    }

    pub fn has(&self, name: DwAt) -> bool {
        self.value(name).is_some()
    }

    pub fn number(&self, name: DwAt) -> Option<u64> {
        self.attribute(name)?.udata_value()
    }

    /// An attribute that is a number, or else the magnitude of the first constant in its
    /// expression (2.5). In what compilers write for a base, a member or a slot, that is the offset.
    pub fn constant(&self, name: DwAt) -> Result<Option<u64>, Unreadable> {
        let Some(attribute) = self.attribute(name) else { return Ok(None) };
        if let Some(number) = attribute.udata_value() {
            return Ok(Some(number));
        }
        let Some(expression) = attribute.value().exprloc_value() else { return Ok(None) };

        let mut operations = expression.operations(self.unit.encoding());
        while let Some(operation) =
            self.unit.damage().checked(operations.next()).ok_or(Unreadable)?
        {
            match operation {
                Operation::UnsignedConstant { value } | Operation::PlusConstant { value } => {
                    return Ok(Some(value));
                }
                Operation::SignedConstant { value } => return Ok(Some(value.unsigned_abs())),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Records that this entry parses, but says what cannot be so.
    pub fn malformed(&self, error: &str) -> Unreadable {
        self.unit.damage().record(error);
        Unreadable
    }

    pub fn name(&self) -> Option<String> {
        self.unit.text(self.offset, gimli::DW_AT_name)
    }

    /// The mangled name (2.22). Before DWARF 4 it was a vendor's attribute.
    pub fn linkage_name(&self) -> Option<String> {
        let standard = self.unit.text(self.offset, gimli::DW_AT_linkage_name);
        standard.or_else(|| self.unit.text(self.offset, gimli::DW_AT_MIPS_linkage_name))
    }

    pub fn demangled_name(&self) -> Option<MemberName> {
        (self.dwarf.demangler)(&self.linkage_name()?)
    }

    /// The entry that an attribute refers to. If that cannot be reached, a problem is recorded.
    pub fn reference(&self, name: DwAt) -> Option<Self> {
        let referent = self.dwarf.units.follow(&self.unit, self.value(name)?)?;
        Some(Self::new(self.dwarf, referent.unit, referent.offset))
    }

    /// The type in a type unit that this entry stands in for, or else this entry.
    pub fn through_signature(self) -> Self {
        self.reference(gimli::DW_AT_signature).unwrap_or(self)
    }
}
