//! The report on what is at an address.

use super::describe;
use super::limits::limits;
use super::operand::Operand;
use crate::abi::Program;
use crate::analysis::verdict::examine;
use crate::memory::Memory;
use crate::memory::instance::Instance;
use crate::memory::instance::instance_at;
use crate::report::notes::Note;
use crate::report::object::Object;
use crate::report::show::{Show, Verdict};
use crate::report::{Address, SCHEMA};

pub fn show(program: &Program, memory: &Memory, operand: &Operand) -> Show {
    let (finding, storage) = examine(program, memory, operand);
    let object = finding.instance.as_ref().map(|instance| describe_instance(program, instance));
    let mut limits = limits(program);
    let folded = finding.instance.iter().filter_map(|it| it.layout.prefix.symbol.as_ref());
    limits.notes.extend(
        folded.filter(|it| !it.folded.is_empty()).map(|it| Note::FoldedVtables(it.folded.clone())),
    );
    let plain = operand
        .class
        .as_ref()
        .filter(|it| it.has_vptr == Some(false) && finding.verdict == Verdict::Valid);
    limits.notes.extend(
        plain.and_then(|it| it.name.as_ref()).map(|name| Note::StaticClassHasNoVptr(name.clone())),
    );
    Show {
        schema: SCHEMA,
        address: Address(operand.address),
        verdict: finding.verdict,
        object,
        expression: operand.text.clone(),
        static_type: operand.written_type.clone(),
        is_pointer: operand.is_pointer,
        explanation: finding.explanation,
        transition: finding.transition,
        storage,
        table: finding.table,
        limits,
    }
}

fn describe_instance(program: &Program, instance: &Instance) -> Object {
    let (program, top) = (program, Some(instance.top));
    let mut object = describe::object(program, &program.group(&instance.layout), top);
    // A construction group leaves some vptrs to the class's own.
    for part in instance.layout.subobjects.iter().filter(|_| instance.layout.construction.is_some())
    {
        let own = instance_at(program, instance.address_of(part.offset)).ok();
        let own = own
            .filter(|it| it.top == instance.top && it.layout.class().is(instance.layout.class()));
        let position = object.vtables.binary_search_by_key(&part.offset, |table| table.offset);
        if let (Some(group), Err(position)) = (own.map(|it| program.group(&it.layout)), position)
            && let Some(table) = group.table_at(part.offset)
        {
            object.vtables.insert(position, describe::vtable(program, &group, table, top));
        }
    }
    object
}
