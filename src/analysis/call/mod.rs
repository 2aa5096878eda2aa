//! How one call reaches its function.

mod expression;
mod line;
mod lookup;
mod meant;
mod wanted;

use std::sync::Arc;

pub use expression::CallExpression;
pub use line::{Position, calls_on_line};
use lookup::{COMPLETE_OBJECT, Method, is_of_class};
pub use meant::{class_and_method, is_method_meant};
use wanted::Wanted;

use super::describe;
use super::limits::limits;
use super::operand::Operand;
use crate::abi::{ClassLayout, OffsetKind, Program, SlotKind, VirtualTable, VtableGroup};
use crate::debuginfo::Function;
use crate::image::SymbolKind;
use crate::memory::instance::Instance;
use crate::names::{MemberName, stem};
use crate::report::call::{Call, Conversion, Dispatch, Lookup, Through};
use crate::report::refusal::CallRefusal;
use crate::report::{Address, Limits, SCHEMA, SourceLine};

/// The pointer through which a call is made.
struct Caller<'a> {
    object: &'a Instance,
    group: Arc<VtableGroup>,
    /// Of the pointer in the complete object.
    offset: i64,
    /// The subobject whose class the pointer has.
    subobject: usize,
}

pub fn call(
    program: &Program,
    operand: &Operand,
    object: &Instance,
    method: &str,
) -> Result<Call, CallRefusal> {
    let caller = Caller::new(program, operand, object);
    let mut call = match Wanted::parse(method)? {
        Wanted::Slot(index) => by_slot(program, &caller, index)?,
        Wanted::ByteOffset(bytes) => {
            let slot_size = object.layout.prefix.format.entry_size(&program.space);
            if !bytes.is_multiple_of(slot_size) {
                return Err(CallRefusal::BetweenSlots { bytes, slot_size });
            }
            by_slot(program, &caller, bytes / slot_size)?
        }
        Wanted::Name(wanted) => {
            let method = lookup::choose(program, object, &caller.group, caller.subobject, &wanted)?;
            by_method(program, &caller, &method)
        }
    };
    call.limits = limits(program);
    Ok(call)
}

/// The method that a name means in a class, with no object.
pub(super) fn method_named(
    program: &Program,
    layout: &Arc<ClassLayout>,
    name: &str,
) -> Result<Method, CallRefusal> {
    let Wanted::Name(wanted) = Wanted::parse(name)? else {
        return Err(CallRefusal::Malformed { typed: name.into() });
    };
    let nowhere = Instance { top: 0, layout: Arc::clone(layout) };
    lookup::choose(program, &nowhere, &program.group(layout), COMPLETE_OBJECT, &wanted)
}

impl<'a> Caller<'a> {
    fn new(program: &Program, operand: &Operand, object: &'a Instance) -> Self {
        let layout = &object.layout;
        let offset = object.offset_of(program.space.arch().untagged(operand.address));
        let static_class = operand.class.as_ref().and_then(|class| class.name.as_ref());
        let declared = static_class
            .and_then(|class| layout.at(offset).find(|part| is_of_class(layout, *part, class)));
        // A bare address stands for the most derived class that starts there.
        let outermost = layout.at(offset).max_by_key(|part| layout.subobjects[*part].parts.len());
        let subobject = declared.or(outermost).unwrap_or(COMPLETE_OBJECT);
        Self { object, group: program.group(layout), offset, subobject }
    }

    /// A static call that reaches nothing yet.
    fn blank_call(&self) -> Call {
        let part = &self.object.layout.subobjects[self.subobject];
        let through = if part.offset == self.offset {
            Through::Class(part.class.label())
        } else {
            Through::UnknownBase { offset: self.offset }
        };
        Call {
            schema: SCHEMA,
            address: Address(self.object.address_of(self.offset)),
            through,
            class: self.object.label(),
            dispatch: Dispatch::Static,
            conversions: Vec::new(),
            lookup: None,
            function: None,
            function_address: None,
            source: None,
            this: None,
            hides: None,
            limits: Limits::default(),
        }
    }
}

fn by_slot(program: &Program, caller: &Caller, index: u64) -> Result<Call, CallRefusal> {
    let table = caller.group.table_at(caller.offset).ok_or(CallRefusal::NotAtVptr)?;
    let count = table.slots.len();
    if index >= count as u64 {
        return Err(CallRefusal::NoSuchSlot { index, count });
    }
    Ok(virtual_call(program, caller, table, index as usize))
}

fn by_method(program: &Program, caller: &Caller, method: &Method) -> Call {
    let offset = caller.object.layout.subobjects[method.subobject].offset;
    let call = match (caller.group.table_at(offset), method.slot) {
        (Some(table), Some(index)) => virtual_call(program, caller, table, index),
        _ => static_call(program, caller, method, offset),
    };
    Call { conversions: conversions(caller, method.subobject), ..call }
}

fn virtual_call(program: &Program, caller: &Caller, table: &VirtualTable, index: usize) -> Call {
    let base = caller.object.address_of(table.point.offset);
    let slot = &table.slots[index];
    let this = match slot.kind {
        SlotKind::Function | SlotKind::Thunk => {
            let adjustment = slot.thunk.map_or(0, |thunk| thunk.total());
            Some(Address(base.wrapping_add_signed(adjustment)))
        }
        // Nameless code may be a thunk, and the others reach no function.
        _ => None,
    };
    let described = describe::slot(program, &caller.group, table, index, Some(base));
    let format = caller.object.layout.prefix.format;
    Call {
        dispatch: Dispatch::Virtual,
        function: described.function.clone(),
        function_address: described.function_address,
        source: described.source.clone(),
        this,
        lookup: Some(Lookup {
            vptr_address: Address(base),
            vptr: Address(table.point.vptr),
            slot_address: Address(format.entry(&program.space, table.point.vptr, index as i64)),
            slot: described,
        }),
        ..caller.blank_call()
    }
}

/// `offset` is that of the subobject which declares the method.
fn static_call(program: &Program, caller: &Caller, method: &Method, offset: i64) -> Call {
    let symbol = method
        .symbol
        .as_ref()
        .and_then(|name| program.space.find_symbol(name, SymbolKind::Function));
    let address = symbol.map(|symbol| symbol.address);
    Call {
        function: Some(method.name.full.clone()),
        function_address: address.map(Address),
        source: address.and_then(|address| source_of(program, address, &method.name)),
        this: Some(Address(caller.object.address_of(offset))),
        hides: hidden_by(&caller.group, method).map(|hidden| hidden.full.clone()),
        ..caller.blank_call()
    }
}

fn source_of(program: &Program, address: u64, name: &MemberName) -> Option<SourceLine> {
    let module = program.space.module_at(address)?;
    let function = Function { address: module.to_file(address), name };
    program.debug_info_of(module)?.definition_of(function).map(describe::source_line)
}

/// The virtual function of a related class that has the name of this plain method.
fn hidden_by<'a>(group: &'a VtableGroup, method: &Method) -> Option<&'a MemberName> {
    let is_related = |owner: usize| {
        group.layout.contains(method.subobject, owner)
            || group.layout.contains(owner, method.subobject)
    };
    let related = group.slots().filter(|slot| slot.owner.is_some_and(is_related));
    related.filter_map(|slot| slot.function.as_ref()).find(|function| {
        function.name() == method.name.name() && stem(function.scope()) != stem(method.name.scope())
    })
}

/// The way from the caller's pointer to the subobject `goal`. A compiler goes to the last virtual
/// base on the way in one step, and then adds a constant.
fn conversions(caller: &Caller, goal: usize) -> Vec<Conversion> {
    let layout = &caller.object.layout;
    // Where the pointer's class lacks the goal, the way leads through the complete object.
    let derived =
        if layout.contains(caller.subobject, goal) { caller.subobject } else { COMPLETE_OBJECT };
    let last_virtual =
        layout.path_to(goal).into_iter().rfind(|part| layout.subobjects[*part].is_virtual());
    let virtual_base =
        last_virtual.filter(|base| *base != derived && layout.contains(derived, *base));

    let mut steps = Vec::new();
    let mut current = caller.subobject;
    let mut offset = caller.offset;
    for next in [Some(derived), virtual_base, Some(goal)].into_iter().flatten() {
        let part = &layout.subobjects[next];
        if next != current || part.offset != offset {
            let is_virtual_step = Some(next) == virtual_base;
            steps.push(Conversion {
                to: part.class.label(),
                added: part.offset - offset,
                vbase_at: if is_virtual_step {
                    vbase_entry(&caller.group, offset, next)
                } else {
                    None
                },
                result: Address(caller.object.address_of(part.offset)),
                is_downcast: next == derived,
            });
        }
        current = next;
        offset = part.offset;
    }
    steps
}

/// Where, from the vptr at `offset`, the offset of a virtual base is stored.
fn vbase_entry(group: &VtableGroup, offset: i64, base: usize) -> Option<i64> {
    let entries = &group.table_at(offset)?.offsets;
    Some(entries.iter().find(|entry| entry.kind == OffsetKind::Vbase(base))?.at)
}
