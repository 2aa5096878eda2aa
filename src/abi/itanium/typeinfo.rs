//! Reading the `std::type_info` objects of classes (Itanium ABI 2.9.4).
//!
//! ```text
//! __class_type_info       vptr, name
//! __si_class_type_info    vptr, name, base
//! __vmi_class_type_info   vptr, name, u32 flags, u32 count, count * (base, offset and flags)
//! ```

use std::sync::Arc;

use rustc_hash::FxHashSet;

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
    let hierarchy = match program.itanium.classes.get(&typeinfo) {
        Some(known) => known?,
        None => read_hierarchy(program, typeinfo)?,
    };
    Ok(hierarchy.class)
}

/// A class of which only the mangled name is known, such as `4Pipe`.
pub(super) fn class_named(mangled: &str) -> Class {
    let name = demangle_type(mangled).unwrap_or_else(|| mangled.to_owned());
    Class { name: Some(name), mangled: Some(mangled.to_owned()), ..Class::default() }
}

/// Reads a class and its bases, depth first, and puts each outcome in the memo.
///
/// A class fails for the reason of its first base that fails, and its depth is counted from its
/// furthest base. So no outcome depends on the path to it, and no typeinfo is read twice. As the
/// path has no limit of its own, it is kept in a vector rather than on the stack.
fn read_hierarchy(program: &Program, typeinfo: u64) -> Result<Hierarchy, NoClass> {
    let mut current = Reading::new(typeinfo);
    let mut waiting = Vec::new();
    let mut on_path = FxHashSet::default();
    loop {
        on_path.insert(current.typeinfo);
        let outcome = match current.advance(program, &on_path) {
            Ok(Progress::NeedsBase(base)) => {
                waiting.push(std::mem::replace(&mut current, Reading::new(base)));
                continue;
            }
            Ok(Progress::Done(hierarchy)) => Ok(hierarchy),
            Err(reason) => Err(reason),
        };

        let outcome = program.itanium.classes.keep(current.typeinfo, outcome);
        on_path.remove(&current.typeinfo);
        match waiting.pop() {
            Some(derived) => current = derived,
            None => return outcome,
        }
    }
}

/// A typeinfo, and those of its bases that have been read so far.
struct Reading {
    typeinfo: u64,
    bases: Vec<Base>,
    depth: usize,
}

enum Progress {
    /// The typeinfo at this address must be read first.
    NeedsBase(u64),
    Done(Hierarchy),
}

impl Reading {
    fn new(typeinfo: u64) -> Self {
        Self { typeinfo, bases: Vec::new(), depth: 0 }
    }

    /// Goes on as far as the memo has the bases. `on_path` are the typeinfos that wait for this.
    fn advance(
        &mut self,
        program: &Program,
        on_path: &FxHashSet<u64>,
    ) -> Result<Progress, NoClass> {
        let space = &program.space;
        let Ok(vptr) = space.pointer(self.typeinfo) else {
            let class = Arc::new(class_by_symbol(space, self.typeinfo)?);
            return Ok(Progress::Done(Hierarchy { class, depth: 0 }));
        };
        let kind = kind_of(space, self.typeinfo, vptr).ok_or(NoClass::NotTypeinfo)?;

        for index in self.bases.len() as u64..base_count(space, self.typeinfo, kind)? {
            // A count that is only damaged has run into something else by now.
            if index == MAX_SUBOBJECTS as u64 {
                return Err(NoClass::PastLimit(Limit::DirectBases));
            }
            let record = base_record(space, self.typeinfo, kind, index).map_err(cut_short)?;
            if on_path.contains(&record.typeinfo) {
                return Err(NoClass::Damaged(Damage::OwnBase));
            }
            match program.itanium.classes.get(&record.typeinfo) {
                Some(outcome) => self.add_base(&record, outcome)?,
                None => return Ok(Progress::NeedsBase(record.typeinfo)),
            }
        }

        let named = class_by_name_field(space, self.typeinfo).map_err(cut_short)?;
        let bases = Some(std::mem::take(&mut self.bases));
        let class = Arc::new(Class { typeinfo: Some(self.typeinfo), bases, ..named });
        Ok(Progress::Done(Hierarchy { class, depth: self.depth }))
    }

    /// A base that cannot be read is unknown. One that reads as no class is damage.
    fn add_base(
        &mut self,
        record: &BaseRecord,
        outcome: Result<Hierarchy, NoClass>,
    ) -> Result<(), NoClass> {
        let base = match outcome {
            Ok(base) => base,
            Err(NoClass::Absent) => unknown_base(record.typeinfo),
            Err(NoClass::NotTypeinfo) => return Err(NoClass::Damaged(Damage::BaseIsNoClass)),
            Err(reason @ (NoClass::Damaged(_) | NoClass::PastLimit(_))) => return Err(reason),
        };
        if base.depth >= MAX_INHERITANCE_DEPTH {
            return Err(NoClass::PastLimit(Limit::Depth));
        }
        self.depth = self.depth.max(base.depth + 1);
        self.bases.push(Base { class: base.class, placement: record.placement });
        Ok(())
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
pub(super) fn class_by_name_field(space: &AddressSpace, typeinfo: u64) -> Result<Class, Fault> {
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
            space.unsigned(address, VMI_FIELD_SIZE).map_err(cut_short)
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
