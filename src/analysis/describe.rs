//! Turning a vtable group into a report, with source lines and this object's own numbers.

use crate::abi::symbol::is_mangled;
use crate::abi::symbol::readable;
use crate::abi::{self, Overrides, Program, VirtualTable, VtableGroup};
use crate::debuginfo::{Function, Location};
use crate::image::AddressSpace;
use crate::names::Special;
use crate::report::object::{
    Destructor, Object, Offset, OffsetKind, Origin, ReturnAdjustment, Slot, SlotKind, Subobject,
    Thunk, Vcall, Vtable,
};
use crate::report::show::CodePointer;
use crate::report::{Address, ModuleOffset, SourceLine};

/// An empty function can have thousands of names.
const MAX_OTHER_NAMES: usize = 64;

/// `top` is where the object starts, if there is one.
pub fn object(program: &Program, group: &VtableGroup, top: Option<u64>) -> Object {
    let layout = &group.layout;
    let subobject = |(part, has_vptr): (&abi::Subobject, &Option<bool>)| Subobject {
        class: part.class.name.clone(),
        offset: part.offset,
        is_virtual: part.is_virtual(),
        has_vptr: *has_vptr,
        bases: part.bases.clone(),
    };
    let mut vtables: Vec<_> =
        group.tables.iter().map(|table| vtable(program, group, table, top)).collect();
    vtables.sort_by_key(|table| table.offset);
    Object {
        class: layout.class().name.clone(),
        address: top.map(Address),
        size: program.size(layout),
        typeinfo: layout.class().typeinfo.map(|it| shown(&program.space, it)),
        symbol: layout
            .prefix
            .symbol
            .as_ref()
            .filter(|it| it.folded.is_empty())
            .map(|it| it.name.clone()),
        subobjects: layout.subobjects.iter().zip(&group.is_dynamic).map(subobject).collect(),
        bases_known: layout.is_whole,
        vtables,
    }
}

pub fn vtable(
    program: &Program,
    group: &VtableGroup,
    table: &VirtualTable,
    top: Option<u64>,
) -> Vtable {
    let name = |index: usize| group.layout.subobjects[index].class.name.clone();
    let this = top.map(|top| program.space.arch().offset(top, table.point.offset));
    let offset = |entry: &abi::Offset| {
        let (kind, class) = match entry.kind {
            abi::OffsetKind::Vbase(base) => (OffsetKind::Vbase, name(base)),
            abi::OffsetKind::Vcall => (OffsetKind::Vcall, None),
            abi::OffsetKind::Unknown => (OffsetKind::Unknown, None),
        };
        Offset { kind, at: entry.at, value: entry.value, class }
    };
    let stored = this.and_then(|this| program.space.pointer(this).ok());
    Vtable {
        offset: table.point.offset,
        offset_to_top: -table.point.offset,
        classes: table.sharers.iter().filter_map(|index| name(*index)).collect(),
        vptr: shown(&program.space, table.point.vptr),
        found: stored.filter(|word| *word != table.point.vptr).map(Address),
        offsets: table.offsets.iter().map(offset).collect(),
        slots: (0..table.slots.len())
            .map(|index| slot(program, group, table, index, this))
            .collect(),
    }
}

pub fn slot(
    program: &Program,
    group: &VtableGroup,
    table: &VirtualTable,
    index: usize,
    this: Option<u64>,
) -> Slot {
    let (slot, space) = (&table.slots[index], &program.space);
    let owner = slot.owner.map(|owner| &group.layout.subobjects[owner].class);
    let thunk = slot.thunk.map(|thunk| Thunk {
        this_total: thunk.total(),
        this_fixed: thunk.this.fixed,
        vcall: thunk.this.stored_at.zip(thunk.vcall).map(|(at, (address, value))| Vcall {
            at,
            address: shown(space, address),
            value,
        }),
        this_in: this.map(Address),
        this_out: this.map(|this| Address(space.arch().offset(this, thunk.total()))),
        arrives_in: owner
            .and_then(|it| it.name.clone())
            .or(slot.function.as_ref().map(|it| it.scope().into())),
        result: thunk.result.map(|it| ReturnAdjustment { vbase_at: it.stored_at, fixed: it.fixed }),
        decoded: thunk.is_decoded,
    });
    let overridden = slot
        .owner
        .zip(slot.function.as_ref())
        .map(|(owner, it)| program.overrides(group, owner, it));
    let is_own = |scope: &str| group.layout.class().name.as_ref().map(|name| name == scope);
    let origin = match (slot.function.as_ref().and_then(|it| is_own(it.scope())), &overridden) {
        (Some(false), _) => Some(Origin::Inherited),
        (_, Some(Overrides::Nothing)) => Some(Origin::New),
        (_, Some(Overrides::Function(_))) => Some(Origin::Override),
        _ => None,
    };
    Slot {
        index,
        address: shown(space, slot.address),
        kind: match slot.kind {
            abi::SlotKind::Function => SlotKind::Function,
            abi::SlotKind::Thunk => SlotKind::Thunk,
            abi::SlotKind::Pure => SlotKind::Pure,
            abi::SlotKind::Deleted => SlotKind::Deleted,
            abi::SlotKind::Null => SlotKind::Null,
            abi::SlotKind::Unknown => SlotKind::Unknown,
        },
        function: slot.function.as_ref().map(|it| it.full.clone()),
        destructor: match slot.function.as_ref().and_then(|it| it.special) {
            Some(Special::CompleteDestructor) => Some(Destructor::Complete),
            Some(Special::DeletingDestructor) => Some(Destructor::Deleting),
            _ => None,
        },
        thunk,
        symbol: slot.symbol.clone(),
        place: place(space, slot.address),
        function_address: slot.function_address.map(|it| shown(space, it)).filter(|it| it.0 != 0),
        function_place: slot.function_address.and_then(|address| place(space, address)),
        source: source(program, group, slot).map(source_line),
        origin,
        overrides: match overridden {
            Some(Overrides::Function(name)) => Some(name),
            _ => None,
        },
        other_names: slot.other_names.iter().take(MAX_OTHER_NAMES).map(|it| readable(it)).collect(),
    }
}

/// A function's definition, or a pure one's declaration.
fn source(program: &Program, group: &VtableGroup, slot: &abi::Slot) -> Option<Location> {
    let name = slot.function.as_ref()?;
    if matches!(slot.kind, abi::SlotKind::Pure | abi::SlotKind::Deleted) {
        let definition = program.definition(&group.layout, slot.owner?)?;
        return definition.debug_info.location(definition.virtual_like(name)?.id);
    }
    let module = program.space.module_at(slot.function_address?)?;
    program
        .debug_info_of(module)?
        .definition_of(Function { address: module.to_file(slot.function_address?), name })
}

/// For a file on its own, the address in the file; or 0 for what another file defines.
pub fn shown(space: &AddressSpace, address: u64) -> Address {
    match space.has_run() {
        true => Address(address),
        false => {
            Address(space.module_at(address.wrapping_sub(1)).map_or(0, |it| it.to_file(address)))
        }
    }
}

pub fn source_line(Location { file, line }: Location) -> SourceLine {
    SourceLine { file, line }
}

pub fn place(space: &AddressSpace, pointer: u64) -> Option<ModuleOffset> {
    let address = space.arch().code_address(pointer);
    let module = space.module_at(address)?;
    Some(ModuleOffset { module: module.name(), offset: Address(module.to_file(address)) })
}

/// The name of what covers an address, unless folding gave it several.
pub fn sole_name(space: &AddressSpace, address: u64) -> Option<(String, u64)> {
    let symbols = space.symbols_containing(address);
    let mut names: Vec<_> = symbols.iter().map(|it| readable(it.name)).collect();
    names.dedup();
    // C libraries give one function several aliases, of which the plainest is the public one.
    let is_one = names.len() == 1 || symbols.iter().all(|it| !is_mangled(it.name));
    let name = names.into_iter().min_by_key(String::len).filter(|_| is_one)?;
    Some((name, address - symbols[0].address))
}

/// `name+8`, `module+0x1234` or the bare address.
pub fn label(space: &AddressSpace, address: u64) -> String {
    match (sole_name(space, address), place(space, address)) {
        (Some((name, 0)), _) => name,
        (Some((name, offset)), _) => format!("{name}+{offset}"),
        (None, Some(place)) => place.to_string(),
        (None, None) => Address(address).to_string(),
    }
}

pub fn code_pointer(space: &AddressSpace, pointer: u64) -> CodePointer {
    let named =
        sole_name(space, space.arch().code_address(pointer)).filter(|(_, offset)| *offset == 0);
    CodePointer {
        address: Address(pointer),
        function: named.map(|it| it.0),
        place: place(space, pointer),
    }
}
