//! Reading the `std::type_info` objects of classes (Itanium ABI 2.9.5).
//!
//! ```text
//! __class_type_info       vptr, name
//! __si_class_type_info    vptr, name, base
//! __vmi_class_type_info   vptr, name, u32 flags, u32 count, count * (base, offset and flags)
//! ```

use std::sync::Arc;

use super::mangling::{self, demangle_type};
use crate::abi::refusal::{Damage, Limit, NoClass};
use crate::abi::{Base, Class, MAX_INHERITANCE_DEPTH, MAX_SUBOBJECTS, Program};
use crate::debuggee::Fault;
use crate::debuginfo::Placement;
use crate::image::{AddressSpace, without_clone_suffix};

/// The longest names in real programs have a few thousand bytes.
const MAX_NAME_LENGTH: usize = 1 << 16;

/// The vptr and the name, with which every typeinfo starts.
const COMMON_WORDS: u64 = 2;
/// The size of `__flags`, and of `__base_count`.
const VMI_FIELD_SIZE: u64 = 4;
const VMI_HEADER_SIZE: u64 = 2 * VMI_FIELD_SIZE;

/// `__virtual_mask` and `__offset_shift` of `__base_class_type_info`.
const VIRTUAL_MASK: i64 = 1;
const OFFSET_SHIFT: u32 = 8;

/// g++ starts the name of a class with internal linkage with this.
const INTERNAL_MARK: char = '*';

/// The runtime's class of which a typeinfo is an instance.
#[derive(Clone, Copy)]
enum Kind {
    /// `__class_type_info`
    NoBases,
    /// `__si_class_type_info`: one public, non-virtual base at offset 0.
    SingleBase,
    /// `__vmi_class_type_info`
    AnyBases,
}

/// A class with all its bases.
#[derive(Clone)]
pub(super) struct Hierarchy {
    class: Arc<Class>,
    /// The steps of inheritance to its furthest base.
    depth: usize,
}

/// The class whose typeinfo is at this address.
pub(in crate::abi) fn read_class(program: &Program, typeinfo: u64) -> Result<Arc<Class>, NoClass> {
    let hierarchy = program.itanium.classes.get_or_make(typeinfo, || {
        HierarchyReader { program, derived: Vec::new() }.read(typeinfo)
    })?;
    Ok(hierarchy.class)
}

/// A class of which only the mangled name is known, such as `4Pipe`.
pub(super) fn class_named(mangled: &str) -> Class {
    let name = demangle_type(mangled).unwrap_or_else(|| mangled.to_owned());
    Class { name: Some(name), mangled: Some(mangled.to_owned()), ..Class::default() }
}

struct HierarchyReader<'a> {
    program: &'a Program,
    /// The typeinfos through which the current one was reached.
    derived: Vec<u64>,
}

impl HierarchyReader<'_> {
    fn read(&mut self, typeinfo: u64) -> Result<Hierarchy, NoClass> {
        let space = &self.program.space;
        let Ok(vptr) = space.pointer(typeinfo) else {
            let class = class_by_symbol(space, typeinfo)?;
            return Ok(Hierarchy { class: Arc::new(class), depth: 0 });
        };
        let kind = kind_of(space, typeinfo, vptr).ok_or(NoClass::NotTypeinfo)?;

        let mut bases = Vec::new();
        let mut depth = 0;
        self.derived.push(typeinfo);
        for index in 0..base_count(space, typeinfo, kind)? {
            let record = base_record(space, typeinfo, kind, index).map_err(cut_short)?;
            let base = self.read_base(record.typeinfo)?;
            depth = depth.max(base.depth + 1);
            bases.push(Base { class: base.class, placement: record.placement });
        }
        self.derived.pop();

        let named = class_by_name_field(space, typeinfo).map_err(cut_short)?;
        let class = Class { typeinfo: Some(typeinfo), bases: Some(bases), ..named };
        Ok(Hierarchy { class: Arc::new(class), depth })
    }

    /// Whether a base fails can depend on the path to it, so only sound bases are taken from the
    /// memo or put in it. Their depth counts as if they had been read afresh.
    fn read_base(&mut self, typeinfo: u64) -> Result<Hierarchy, NoClass> {
        if self.derived.contains(&typeinfo) {
            return Err(NoClass::Damaged(Damage::OwnBase));
        }
        let Some(depth_left) = MAX_INHERITANCE_DEPTH.checked_sub(self.derived.len()) else {
            return Err(NoClass::PastLimit(Limit::Depth));
        };

        let memo = &self.program.itanium.classes;
        let base = match memo.get(&typeinfo) {
            Some(Ok(known)) => known,
            Some(Err(_)) | None => match self.read(typeinfo) {
                Ok(base) => memo.keep(typeinfo, Ok(base))?,
                // A base that cannot be read is unknown. One that reads as no class is damage.
                Err(NoClass::Absent) => unknown_base(typeinfo),
                Err(NoClass::NotTypeinfo) => return Err(NoClass::Damaged(Damage::BaseIsNoClass)),
                Err(reason) => return Err(reason),
            },
        };
        if base.depth > depth_left {
            return Err(NoClass::PastLimit(Limit::Depth));
        }
        Ok(base)
    }
}

fn cut_short(fault: Fault) -> NoClass {
    NoClass::Damaged(Damage::CutShort(fault))
}

fn unknown_base(typeinfo: u64) -> Hierarchy {
    let class = Class { typeinfo: Some(typeinfo), ..Class::default() };
    Hierarchy { class: Arc::new(class), depth: 0 }
}

/// For a typeinfo whose bytes cannot be read.
fn class_by_symbol(space: &AddressSpace, typeinfo: u64) -> Result<Class, NoClass> {
    for symbol in space.symbols_at(typeinfo) {
        let name = without_clone_suffix(symbol.name);
        if let Some(mangled) = mangling::mangled_class_of_typeinfo(name) {
            return Ok(Class { typeinfo: Some(typeinfo), ..class_named(mangled) });
        }
    }
    match space.module_at(typeinfo) {
        Some(_) => Err(NoClass::Absent),
        None => Err(NoClass::NotTypeinfo),
    }
}

/// The name's text is in a part of the module that dumps leave out. If the file is missing too,
/// the class has no name.
fn class_by_name_field(space: &AddressSpace, typeinfo: u64) -> Result<Class, Fault> {
    let address = space.pointer(typeinfo.wrapping_add(space.arch().word))?;
    let Some(name) = space.c_string(address, MAX_NAME_LENGTH) else {
        return Ok(Class::default());
    };
    Ok(class_named(String::from_utf8_lossy(&name).trim_start_matches(INTERNAL_MARK)))
}

/// Where the fields start that a typeinfo's kind adds.
fn own_fields(space: &AddressSpace, typeinfo: u64) -> u64 {
    typeinfo.wrapping_add(COMMON_WORDS * space.arch().word)
}

fn base_count(space: &AddressSpace, typeinfo: u64, kind: Kind) -> Result<u64, NoClass> {
    match kind {
        Kind::NoBases => Ok(0),
        Kind::SingleBase => Ok(1),
        Kind::AnyBases => {
            let address = own_fields(space, typeinfo).wrapping_add(VMI_FIELD_SIZE);
            let count = space.unsigned(address, VMI_FIELD_SIZE).map_err(cut_short)?;
            if count > MAX_SUBOBJECTS as u64 {
                return Err(NoClass::PastLimit(Limit::DirectBases));
            }
            Ok(count)
        }
    }
}

struct BaseRecord {
    typeinfo: u64,
    placement: Placement,
}

fn base_record(
    space: &AddressSpace,
    typeinfo: u64,
    kind: Kind,
    index: u64,
) -> Result<BaseRecord, Fault> {
    let fields = own_fields(space, typeinfo);
    if let Kind::SingleBase = kind {
        let placement = Placement::Fixed { offset: 0 };
        return Ok(BaseRecord { typeinfo: space.pointer(fields)?, placement });
    }

    let word = space.arch().word;
    let record = fields.wrapping_add(VMI_HEADER_SIZE + index * 2 * word);
    let offset_flags = space.signed(record.wrapping_add(word), word)?;
    let offset = offset_flags >> OFFSET_SHIFT;
    let placement = if offset_flags & VIRTUAL_MASK == 0 {
        Placement::Fixed { offset }
    } else {
        Placement::Virtual { stored_at: offset }
    };
    Ok(BaseRecord { typeinfo: space.pointer(record)?, placement })
}

/// `None` for anything but the typeinfo of a class. `vptr` is its first word.
fn kind_of(space: &AddressSpace, typeinfo: u64, vptr: u64) -> Option<Kind> {
    let module = space.module_at(typeinfo)?;
    if let Some(kind) = kind_by_runtime_rtti(space, typeinfo) {
        return Some(kind);
    }

    let vtable = match space.symbols_containing(vptr).first() {
        Some(symbol) if symbol.address < vptr => symbol.name,
        // The runtime is not at hand, but the relocation that filled the vptr in names its table.
        _ if space.word(vptr).is_err() => module.import_at(typeinfo)?,
        _ => return None,
    };
    match vtable {
        mangling::CLASS_TYPE_INFO_VTABLE => Some(Kind::NoBases),
        mangling::SI_CLASS_TYPE_INFO_VTABLE => Some(Kind::SingleBase),
        mangling::VMI_CLASS_TYPE_INFO_VTABLE => Some(Kind::AnyBases),
        _ => None,
    }
}

/// Needs no name and no file, since the runtime's typeinfo classes have RTTI too.
///
/// Each of the three has a single base, so its own typeinfo is an `__si_class_type_info`. That is
/// thus the one class whose typeinfo is an instance of itself. `__class_type_info` is its base,
/// and `__vmi_class_type_info` is the other class that derives from that.
///
/// This probes arbitrary memory, so a failed read means that it is none of them.
fn kind_by_runtime_rtti(space: &AddressSpace, typeinfo: u64) -> Option<Kind> {
    let type_of = |object: u64| {
        let vptr = space.pointer(object).ok()?;
        space.pointer(vptr.wrapping_sub(space.arch().word)).ok()
    };
    let single_base_of = |class: u64| space.pointer(own_fields(space, class)).ok();

    let own_type = type_of(typeinfo)?;
    let si_class_type_info = type_of(type_of(own_type)?)?;
    if type_of(si_class_type_info)? != si_class_type_info {
        return None;
    }
    let class_type_info = single_base_of(si_class_type_info)?;

    let as_kind = |class: u64| {
        if class == class_type_info {
            Some(Kind::NoBases)
        } else if class == si_class_type_info {
            Some(Kind::SingleBase)
        } else if single_base_of(class) == Some(class_type_info) {
            Some(Kind::AnyBases)
        } else {
            None
        }
    };
    if let Some(kind) = as_kind(own_type) {
        return Some(kind);
    }

    // libstdc++ derives from one of the three, privately, for `std::ios_base::failure`.
    let first_base = if type_of(own_type)? == si_class_type_info {
        single_base_of(own_type)?
    } else {
        space.pointer(own_fields(space, own_type).wrapping_add(VMI_HEADER_SIZE)).ok()?
    };
    as_kind(first_base)
}
