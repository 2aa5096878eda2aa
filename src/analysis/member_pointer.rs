//! What a pointer to a member function stands for (Itanium ABI 2.3.2).

use std::sync::Arc;

use anyhow::Result;

use super::call::method_named;
use super::limits::limits;
use super::{class, describe};
use crate::abi::{ClassLayout, Program};
use crate::debuggee::Cpu;
use crate::report::call::MemberPointer;
use crate::report::{Limits, SCHEMA};

/// For `&Class::method`, as it is typed.
pub fn by_name(program: &Program, class: &str, method: &str) -> Result<MemberPointer> {
    let layout = class::layouts(program, class)?.swap_remove(0);
    let found = method_named(program, &layout, method)?;
    let adjustment = layout.subobjects[found.subobject].offset;
    let mut report = blank(&layout.class().label(), adjustment);
    report.function = Some(found.name.full);
    if let Some(slot) = found.slot {
        add_slot(program, &mut report, Some(&layout), slot as u64);
    }
    Ok(MemberPointer { limits: limits(program), ..report })
}

/// For the two words of a value, whose type is a member of `class`.
pub fn by_value(program: &Program, class: &str, [pointer, adjustment]: [u64; 2]) -> MemberPointer {
    let arch = program.space.arch();
    let mut adjustment = if arch.word == size_of::<u32>() as u64 {
        adjustment as i32 as i64
    } else {
        adjustment as i64
    };
    // The lowest bit marks a virtual one. Arm keeps that in the other word, as its code uses the bit.
    let (is_virtual, entry) = if matches!(arch.cpu, Cpu::Aarch64 | Cpu::Arm) {
        let is_virtual = adjustment & 1 == 1;
        adjustment >>= 1;
        (is_virtual, pointer)
    } else {
        (pointer & 1 == 1, pointer & !1)
    };

    let mut report = blank(class, adjustment);
    if is_virtual {
        // A class that has no vtable of its own names no method.
        let layout = class::layouts(program, class).unwrap_or_default().into_iter().next();
        let entry_size = layout
            .as_ref()
            .map_or(arch.word, |layout| layout.prefix.format.entry_size(&program.space));
        add_slot(program, &mut report, layout.as_ref(), entry / entry_size);
    } else if pointer == 0 {
        report.is_null = true;
    } else {
        report.function = Some(describe::label(&program.space, arch.code_address(pointer)));
    }
    MemberPointer { limits: limits(program), ..report }
}

fn blank(class: &str, adjustment: i64) -> MemberPointer {
    MemberPointer {
        schema: SCHEMA,
        class: class.to_owned(),
        is_null: false,
        slot: None,
        adjustment,
        function: None,
        limits: Limits::default(),
    }
}

fn add_slot(
    program: &Program,
    report: &mut MemberPointer,
    layout: Option<&Arc<ClassLayout>>,
    slot: u64,
) {
    report.slot = Some(slot);
    let Some(group) = layout.map(|layout| program.group(layout)) else { return };
    if let Some(table) = group.table_at(report.adjustment)
        && slot < table.slots.len() as u64
    {
        let described = describe::slot(program, &group, table, slot as usize, None);
        report.function = described.function.or(report.function.take());
    }
}
