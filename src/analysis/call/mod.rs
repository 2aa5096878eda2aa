//! How one call reaches its function.

mod lookup;

use anyhow::{Context, Result, bail, ensure};
use lookup::{Method, Wanted};

use super::describe;
use super::limits::limits;
use super::operand::Operand;
use crate::abi::Program;
use crate::abi::{OffsetKind, SlotKind, VirtualTable, VtableGroup};
use crate::analysis::call::lookup::look_up;
use crate::debuginfo::Function;
use crate::image::SymbolKind;
use crate::memory::instance::Instance;
use crate::names::spelling::{canonical, may_be_same};
use crate::names::stem;
use crate::report::call::{Call, Conversion, Dispatch, Lookup};
use crate::report::{Address, SCHEMA};

pub fn call(program: &Program, operand: &Operand, object: &Instance, method: &str) -> Result<Call> {
    let (group, layout) = (program.group(&object.layout), &object.layout);
    let offset = object.offset_of(program.space.arch().untagged(operand.address));
    let is_class = |index: &usize, name: &str| {
        layout.subobjects[*index].class.name.as_ref().is_some_and(|it| may_be_same(it, name))
    };
    let declared = operand.class.as_ref().and_then(|it| {
        layout.at(offset).find(|index| it.name.as_ref().is_some_and(|name| is_class(index, name)))
    });
    let start = declared
        .or(layout.at(offset).max_by_key(|it| layout.subobjects[*it].parts.len()))
        .unwrap_or(0);
    let own_table =
        || group.table_at(offset).context("the pointer is not at a vptr; give a method's name");
    let size = layout.prefix.format.entry_size(&program.space);
    let numbered = |index: u64| {
        let (table, count) = own_table().map(|it| (it, it.slots.len()))?;
        ensure!(
            index < count as u64,
            "there is no slot {index}: the table has {count}; a byte offset starts with 0x"
        );
        Ok(walk(program, object, &group, start, offset, Some((table, index as usize)), None))
    };
    let (class, name, parameters) = match Wanted::parse(method)? {
        Wanted::Slot(index) => return numbered(index),
        Wanted::ByteOffset(bytes) if bytes % size == 0 => return numbered(bytes / size),
        Wanted::ByteOffset(bytes) => bail!("no slot is at byte {bytes}: each takes {size}"),
        Wanted::Name { class, name, parameters } => (class, name, parameters),
    };
    let named = |class: String| {
        let mut all =
            layout.subobjects[start].parts.iter().copied().chain(0..layout.subobjects.len());
        all.find(|index| is_class(index, &class))
            .with_context(|| format!("{class} is no base of {}", object.label()))
    };
    let from = class.map(named).transpose()?.unwrap_or(start);
    let mut found = [from, 0]
        .into_iter()
        .map(|from| look_up(program, &group, from, name))
        .find(|it| !it.is_empty())
        .unwrap_or_default();
    let all: Vec<_> = found.iter().map(|it| format!("\n  {}", it.name.full)).collect();
    if let Some(wanted) = parameters.map(|it| canonical(&it.replace("(void)", "()"))) {
        let spellings = |it: &Method| {
            [
                canonical(it.name.parameters()),
                canonical(&crate::names::shorten(it.name.parameters(), usize::MAX)),
            ]
        };
        let has_exact = found.iter().any(|it| spellings(it).contains(&wanted));
        found.retain(|it| {
            spellings(it)
                .iter()
                .any(|own| *own == wanted || (!has_exact && own.starts_with(&wanted)))
        });
    }
    match &found[..] {
        [method] => {
            let table = group.table_at(layout.subobjects[method.subobject].offset);
            Ok(walk(program, object, &group, start, offset, table.zip(method.slot), Some(method)))
        }
        [] if all.is_empty() => bail!(
            "no method of {} is known by the name `{name}`; `vtbl {:#x}` lists its slots",
            object.label(),
            object.top
        ),
        _ => {
            bail!("say which `{name}` you mean, with its parameters or its class:{}", all.concat())
        }
    }
}

fn walk(
    program: &Program,
    object: &Instance,
    group: &VtableGroup,
    start: usize,
    offset: i64,
    slot: Option<(&VirtualTable, usize)>,
    method: Option<&Method>,
) -> Call {
    let (program, layout) = (program, &object.layout);
    let base =
        object.address_of(method.map_or(offset, |it| layout.subobjects[it.subobject].offset));
    let lookup = slot.map(|(table, index)| Lookup {
        vptr_address: Address(base),
        vptr: Address(table.point.vptr),
        slot_address: Address(layout.prefix.format.entry(
            &program.space,
            table.point.vptr,
            index as i64,
        )),
        slot: describe::slot(program, group, table, index, Some(base)),
    });
    let mut call = Call {
        schema: SCHEMA,
        address: Address(object.address_of(offset)),
        through: if layout.subobjects[start].offset == offset {
            layout.subobjects[start].class.label()
        } else {
            format!("the base at {offset:+}")
        },
        class: object.label(),
        dispatch: if slot.is_some() { Dispatch::Virtual } else { Dispatch::Static },
        conversions: method
            .map(|it| conversions(object, group, start, offset, it.subobject))
            .unwrap_or_default(),
        function: lookup.as_ref().and_then(|it| it.slot.function.clone()),
        function_address: lookup.as_ref().and_then(|it| it.slot.function_address),
        source: lookup.as_ref().and_then(|it| it.slot.source.clone()),
        this: match slot.map(|(table, index)| &table.slots[index]) {
            Some(slot) if !matches!(slot.kind, SlotKind::Function | SlotKind::Thunk) => None,
            slot => Some(Address(
                base.wrapping_add_signed(slot.and_then(|it| it.thunk).map_or(0, |it| it.total())),
            )),
        },
        lookup,
        hides: None,
        limits: limits(program),
    };
    if let Some(method) = method.filter(|_| slot.is_none()) {
        let address = method
            .symbol
            .as_ref()
            .and_then(|it| program.space.find_symbol(it, SymbolKind::Function))
            .map(|it| it.address);
        let module = address.and_then(|it| program.space.module_at(it));
        let defined = |(module, address): (&crate::image::Module, u64)| {
            program
                .debug_info_of(module)?
                .definition_of(Function { address: module.to_file(address), name: &method.name })
        };
        let inherited = group.slots().filter(|it| {
            it.owner.is_some_and(|owner| {
                layout.contains(method.subobject, owner) || layout.contains(owner, method.subobject)
            })
        });
        let hidden = inherited.filter_map(|it| it.function.as_ref()).find(|it| {
            it.name() == method.name.name() && stem(it.scope()) != stem(method.name.scope())
        });
        (call.function, call.function_address) =
            (Some(method.name.full.clone()), address.map(Address));
        (call.source, call.hides) = (
            module.zip(address).and_then(defined).map(describe::source_line),
            hidden.map(|it| it.full.clone()),
        );
    }
    call
}

/// A compiler goes to the last virtual base on the way in one step, and then adds a constant.
fn conversions(
    object: &Instance,
    group: &VtableGroup,
    start: usize,
    mut offset: i64,
    goal: usize,
) -> Vec<Conversion> {
    let (layout, mut steps) = (&group.layout, Vec::new());
    let from = if layout.contains(start, goal) { start } else { 0 };
    let shared = layout.path_to(goal).into_iter().rfind(|it| layout.subobjects[*it].is_virtual());
    let shared = shared.filter(|it| *it != from && layout.contains(from, *it));
    let mut at = start;
    for to in [Some(from), shared, Some(goal)].into_iter().flatten() {
        let part = &layout.subobjects[to];
        if to != at || part.offset != offset {
            let entry = group
                .table_at(offset)
                .and_then(|it| it.offsets.iter().find(|it| it.kind == OffsetKind::Vbase(to)));
            steps.push(Conversion {
                to: part.class.label(),
                added: part.offset - offset,
                vbase_at: entry.filter(|_| Some(to) == shared).map(|it| it.at),
                result: Address(object.address_of(part.offset)),
                is_downcast: to == from,
            });
        }
        (at, offset) = (to, part.offset);
    }
    steps
}
