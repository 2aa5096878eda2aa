//! The report on what is at an address.

use std::sync::Arc;

use super::describe;
use super::limits::{limits_without, wanting_modules};
use super::operand::Operand;
use super::verdict::{examine, explain};
use crate::abi::{Program, VtableGroup};
use crate::memory::Memory;
use crate::memory::instance::{Instance, instance_at};
use crate::report::evidence::{Evidence, Reading};
use crate::report::notes::Note;
use crate::report::object::Object;
use crate::report::show::{CodePointer, Show, Transition, Verdict};
use crate::report::{Address, SCHEMA};

pub fn show(program: &Program, memory: &Memory, operand: &Operand) -> Show {
    show_after(program, memory, operand, Vec::new())
}

/// A report for each operand. A valid object's lists no file that only an earlier one has needed.
pub fn show_each(program: &Program, memory: &Memory, operands: &[Operand]) -> Vec<Show> {
    let wanted_by_all = wanting_modules(program);
    let mut reports = Vec::new();
    for operand in operands {
        let mut earlier = wanting_modules(program);
        earlier.retain(|base| !wanted_by_all.contains(base));
        reports.push(show_after(program, memory, operand, earlier));
    }
    reports
}

/// `earlier` are the bases of the modules that other reports have found wanting.
fn show_after(
    program: &Program,
    memory: &Memory,
    operand: &Operand,
    mut earlier: Vec<u64>,
) -> Show {
    let (finding, storage) = examine(program, memory, operand);
    let verdict = finding.verdict();
    let object = finding.instance.as_ref().map(|instance| describe_instance(program, instance));

    // Any other verdict has searched the neighbourhood, where any module's classes may be.
    match &finding.instance {
        Some(instance) if verdict == Verdict::Valid && instance.layout.is_whole => {
            earlier.retain(|base| !draws_on(program, instance, *base));
        }
        _ => earlier.clear(),
    }
    let mut limits = limits_without(program, &earlier);
    if let Some(instance) = &finding.instance {
        limits.notes.extend(doubts_about_class(operand, instance, verdict));
    }
    limits.notes.extend(finding.doubts.into_iter().map(Note::Doubt));

    // Where no polymorphic object can be, there is no use in asking who points at it.
    let could_be_object = storage.is_some() && operand.plain_class().is_none();
    let untagged = Address(program.space.arch().untagged(operand.address));
    let object_address = could_be_object.then_some(untagged);
    Show {
        schema: SCHEMA,
        address: Address(operand.address),
        verdict,
        object,
        expression: operand.text.clone(),
        static_type: operand.written_type.clone(),
        is_pointer: operand.is_pointer,
        transition: finding.evidence.as_ref().and_then(transition),
        table: finding.evidence.as_ref().map(classless_table).unwrap_or_default(),
        explanation: finding
            .evidence
            .map(|evidence| explain(evidence, object_address, storage.as_ref())),
        storage,
        limits,
    }
}

/// Whether the module at `base` holds the object, or its tables, type information or functions.
fn draws_on(program: &Program, object: &Instance, base: u64) -> bool {
    let layout = &object.layout;
    let mut addresses = vec![object.top, layout.prefix.vptr];
    addresses.extend(layout.subobjects.iter().filter_map(|part| part.class.typeinfo));
    for table in &program.group(layout).tables {
        addresses.extend(table.slots.iter().map(|slot| slot.address));
    }
    let mut modules = addresses.into_iter().filter_map(|address| program.space.module_at(address));
    modules.any(|module| module.base() == base)
}

/// Why the class that is shown may not be the one that the user has in mind.
fn doubts_about_class(operand: &Operand, instance: &Instance, verdict: Verdict) -> Vec<Note> {
    let mut notes = Vec::new();
    if let Some(symbol) = &instance.layout.prefix.symbol
        && !symbol.folded.is_empty()
    {
        notes.push(Note::FoldedVtables(symbol.folded.clone()));
    }
    if verdict == Verdict::Valid
        && let Some(name) = operand.plain_class().and_then(|class| class.name.clone())
    {
        notes.push(Note::StaticClassHasNoVptr(name));
    }
    notes
}

fn transition(evidence: &Evidence) -> Option<Transition> {
    match evidence {
        Evidence::InTransition { transition, .. } => Some(transition.clone()),
        _ => None,
    }
}

/// The entries of a table that belongs to no known class, if the evidence has one.
fn classless_table(evidence: &Evidence) -> Vec<CodePointer> {
    match evidence {
        Evidence::BadWord {
            reading: Reading::NamelessVtable { entries } | Reading::ForeignTable { entries, .. },
            ..
        } => entries.clone(),
        _ => Vec::new(),
    }
}

fn describe_instance(program: &Program, instance: &Instance) -> Object {
    let group = program.group(&instance.layout);
    let mut object = describe::object(program, &group, Some(instance.top));
    if instance.layout.construction.is_none() {
        return object;
    }

    // A construction group leaves some vptrs to the tables of the class's own group.
    for part in &instance.layout.subobjects {
        let Some(own_group) = group_in_force(program, instance, part.offset) else { continue };
        let search = object.vtables.binary_search_by_key(&part.offset, |table| table.offset);
        if let Err(position) = search
            && let Some(table) = own_group.table_at(part.offset)
        {
            let table = describe::vtable(program, &own_group, table, Some(instance.top));
            object.vtables.insert(position, table);
        }
    }
    object
}

/// The group that the object points into from this offset, if it has a vptr of its class there.
fn group_in_force(program: &Program, instance: &Instance, offset: i64) -> Option<Arc<VtableGroup>> {
    // A base without a vptr starts with any word at all, so a refusal is no sign of damage.
    let found = instance_at(program, instance.address_of(offset)).ok()?;
    if found.top != instance.top || !found.layout.class().is(instance.layout.class()) {
        return None;
    }
    Some(program.group(&found.layout))
}
