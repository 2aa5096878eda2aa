//! Deciding whether a word is a vptr, from the two entries before the address that it holds.

use std::ops::Range;
use std::sync::Arc;

use super::{Class, Construction, Program};
use crate::abi::itanium::mangling::{construction_vtable, demangle_type};
use crate::debuggee::{Cpu, Fault};
use crate::image::AddressSpace;
use crate::image::without_clone_suffix;

/// No object is larger.
const MAX_OFFSET: u64 = 1 << 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Entries are words, and slots are addresses.
    Absolute,
    /// clang's: entries have 4 bytes, and slots count from the vptr.
    Relative,
}

impl Format {
    pub fn entry_size(self, space: &AddressSpace) -> u64 {
        if self == Self::Absolute { space.arch().word } else { 4 }
    }

    /// The address of an entry. Slot 0 has index 0, and the offset to top has index -2.
    pub fn entry(self, space: &AddressSpace, vptr: u64, index: i64) -> u64 {
        vptr.wrapping_add_signed(index.wrapping_mul(self.entry_size(space) as i64))
    }

    pub fn number(self, space: &AddressSpace, vptr: u64, index: i64) -> Result<i64, Fault> {
        space.signed(self.entry(space, vptr, index), self.entry_size(space))
    }

    /// An entry as an address; 0 for a null one.
    pub fn address(self, space: &AddressSpace, vptr: u64, index: i64) -> Result<u64, Fault> {
        let (arch, number) = (space.arch(), self.number(space, vptr, index)?);
        let origin = if self == Self::Relative && number != 0 { vptr } else { 0 };
        Ok(arch.untagged(arch.offset(origin, number)))
    }

    pub(super) fn typeinfo(self, space: &AddressSpace, vptr: u64) -> Result<u64, Fault> {
        match (self, self.address(space, vptr, -1)?) {
            (Self::Relative, proxy @ 1..) => space.pointer(proxy),
            (_, address) => Ok(address),
        }
    }
}

#[derive(Clone)]
pub struct VtablePrefix {
    pub vptr: u64,
    pub format: Format,
    pub offset_to_top: i64,
    /// 0 without RTTI.
    pub typeinfo: u64,
    /// Of the complete object, or of the base that is being built or destroyed.
    pub class: Arc<Class>,
    /// The symbol around the whole group.
    pub symbol: Option<VtableSymbol>,
}

#[derive(Clone)]
pub struct VtableSymbol {
    pub name: String,
    pub range: Range<u64>,
    pub construction: Option<Construction>,
    /// The classes whose identical vtables the linker merged here, if there are several.
    pub folded: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoVtable {
    NotOne,
    /// It points into a module, at bytes that are not at hand.
    NotDumped,
    /// It has the shape of a vtable without RTTI, and no symbol tells.
    Nameless,
    /// The class is past [`super::MAX_SUBOBJECTS`] or [`super::MAX_ENTRIES`].
    TooLarge,
}

impl Program {
    pub fn prefix(&self, vptr: u64) -> Result<VtablePrefix, NoVtable> {
        let (space, vptr) = (&self.space, self.space.arch().untagged(vptr));
        // A table with no slots ends where its vptr points.
        let inside = vptr.wrapping_sub(1);
        let Some(module) = space.module_at(inside).filter(|_| vptr.is_multiple_of(4)) else {
            let may_be_in_module = !space.knows_modules && space.mapping_at(inside).is_some();
            return Err(if may_be_in_module { NoVtable::NotDumped } else { NoVtable::NotOne });
        };
        let around = module.symbols_containing(inside);
        let is_vtable = |name: &str| name.starts_with("_ZTV") || name.starts_with("_ZTC");
        let mut names: Vec<_> = around.iter().map(|it| without_clone_suffix(it.name)).collect();
        names.retain(|name| is_vtable(name));
        names.dedup();
        // A construction vtable can be folded with the class's own, and then tells nothing.
        let classes: Vec<_> = names
            .iter()
            .filter_map(|it| demangle_type(it.strip_prefix("_ZTV").filter(|_| names.len() > 1)?))
            .collect();
        names.retain(|it| {
            construction_vtable(it).is_none_or(|built| !classes.contains(&built.base))
        });
        if names.is_empty() && !(around.is_empty() && module.is_constant(inside)) {
            return Err(NoVtable::NotOne);
        }
        let range = around.iter().find(|it| is_vtable(it.name)).map(|it| it.address..it.end());
        let read = |format| self.prefix_as(vptr, format, &names, range.clone());
        let has_relative = matches!(space.arch().cpu, Cpu::X86_64 | Cpu::Aarch64);
        read(Format::Absolute).or_else(|refusal| {
            has_relative.then(|| read(Format::Relative).ok()).flatten().ok_or(refusal)
        })
    }

    fn prefix_as(
        &self,
        vptr: u64,
        format: Format,
        names: &[&str],
        range: Option<Range<u64>>,
    ) -> Result<VtablePrefix, NoVtable> {
        let (space, size) = (&self.space, format.entry_size(&self.space));
        let absent =
            |fault| if fault == Fault::NotDumped { NoVtable::NotDumped } else { NoVtable::NotOne };
        let require = |holds: bool| if holds { Ok(()) } else { Err(NoVtable::NotOne) };
        require(
            vptr.is_multiple_of(size)
                && range.as_ref().is_none_or(|it| vptr - it.start >= 2 * size),
        )?;
        let offset_to_top = format.number(space, vptr, -2).map_err(absent)?;
        let typeinfo = format.typeinfo(space, vptr).map_err(absent)?;
        require(offset_to_top.unsigned_abs() < MAX_OFFSET)?;
        let first_filled =
            || (0..3).map_while(|at| format.address(space, vptr, at).ok()).find(|it| *it != 0);
        let starts_with_code = || first_filled().is_some_and(|address| space.is_code(address));
        let by_rtti = Some(typeinfo).filter(|it| *it != 0).and_then(|it| self.class_at(it));
        let is_absent = || space.module_at(typeinfo).is_some() && space.word(typeinfo).is_err();

        let Some(range) = range else {
            let class = by_rtti.ok_or_else(|| match typeinfo {
                0 if offset_to_top <= 0 && starts_with_code() && !self.has_all_symbols(vptr) => {
                    NoVtable::Nameless
                }
                _ if is_absent() => NoVtable::NotDumped,
                _ => NoVtable::NotOne,
            })?;
            // Other typeinfo objects also hold a number and then a class's typeinfo.
            let prefix =
                VtablePrefix { vptr, format, offset_to_top, typeinfo, class, symbol: None };
            require(starts_with_code() || self.has_virtual_bases_at(&prefix))?;
            return Ok(prefix);
        };
        let built = construction_vtable(names[0]);
        let class = match by_rtti {
            Some(class) => class,
            None => {
                require(typeinfo == 0 || is_absent())?;
                require(self.may_be_address_point(vptr, format, offset_to_top, &range))?;
                let make = || match (&built, names) {
                    (Some(built), [_]) => {
                        Class { name: Some(built.base.clone()), ..Class::default() }
                    }
                    (None, [name]) => Class::named(&name[4..]),
                    _ => Class::default(),
                };
                self.classes.get(range.start, || Some(Arc::new(make()))).ok_or(NoVtable::NotOne)?
            }
        };
        let folded = names.iter().filter(|_| names.len() > 1 && typeinfo == 0);
        let symbol = VtableSymbol {
            name: names[0].to_owned(),
            range,
            construction: built.map(|it| Construction {
                complete: Some(it.complete).filter(|_| names.len() == 1),
                offset: Some(it.offset).filter(|_| names.len() == 1),
            }),
            folded: folded
                .map(|name| {
                    construction_vtable(name)
                        .map_or_else(|| Class::named(&name[4..]).label(), |it| it.base)
                })
                .collect(),
        };
        Ok(VtablePrefix { vptr, format, offset_to_top, typeinfo, class, symbol: Some(symbol) })
    }

    fn has_all_symbols(&self, address: u64) -> bool {
        self.space
            .module_at(address)
            .and_then(|it| it.image())
            .is_some_and(|it| it.has_all_symbols())
    }

    /// A table with no slots belongs to a class with virtual bases, whose tables lie together.
    fn has_virtual_bases_at(&self, prefix: &VtablePrefix) -> bool {
        let outermost = prefix.format.number(&self.space, prefix.vptr, -3);
        let is_offset = |number: i64| {
            number.unsigned_abs() < MAX_OFFSET && self.space.module_at(number as u64).is_none()
        };
        prefix.class.may_have_virtual_bases()
            && outermost.is_ok_and(is_offset)
            && self.primary_by_rtti(prefix).is_some()
    }

    /// Without RTTI, null slots and zero offsets can look like the head of a table.
    fn may_be_address_point(
        &self,
        vptr: u64,
        format: Format,
        to_top: i64,
        group: &Range<u64>,
    ) -> bool {
        let space = &self.space;
        let size = format.entry_size(space);
        let is_code = |index| format.address(space, vptr, index).is_ok_and(|it| space.is_code(it));
        let before = ((vptr - group.start) / size).min(super::MAX_ENTRIES) as i64;
        let is_other_format = format == Format::Absolute
            && vptr < group.end
            && Format::Relative
                .address(space, vptr, 0)
                .is_ok_and(|it| space.is_code(it) && !is_code(0));
        let is_plausible = match to_top {
            0 => !(-before..0).any(is_code),
            _ => before > 3 && !is_code(-2),
        };
        let has_format = format == Format::Absolute || is_code(0);
        is_plausible && has_format && !is_other_format
    }
}
