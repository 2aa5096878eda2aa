//! Telling the tables of an abstract class. It needs no names of member functions.

use tracing::debug;

use super::catalog::vtables_in;
use super::code::is_pure_handler;
use super::entries::{Entries, Format, module_of_table};
use super::extent::slot_addresses;
use super::layout::probe_layout;
use super::vbases::may_have_lost_primary;
use crate::abi::{ClassLayout, Program};

/// Why a class is taken for abstract.
#[derive(Clone, Copy, Debug)]
enum Evidence {
    PureSlot,
    NullSlotFromGcc,
    /// The slot of a pure function may be null, but debug info declares one.
    PureInDebugInfo,
    /// In a relative table the slots of pure and of deleted functions are null, and only a pure
    /// one can be overridden.
    NullSlotIsOverridden,
}

/// Whether no complete object can have these tables.
pub(in crate::abi) fn is_abstract(program: &Program, layout: &ClassLayout) -> bool {
    let Some(evidence) = evidence(program, layout) else { return false };
    debug!(
        class = ?layout.class().label(),
        ?evidence,
        "the group at {:#x} is an abstract class's",
        layout.prefix.vptr
    );
    true
}

fn evidence(program: &Program, layout: &ClassLayout) -> Option<Evidence> {
    let tables: Vec<Vec<u64>> = (0..layout.address_points.len())
        .map(|position| slot_addresses(program, layout, position))
        .collect();

    if tables.iter().flatten().any(|&address| is_pure_handler(program, address)) {
        Some(Evidence::PureSlot)
    } else if tables[0].contains(&0) && null_slot_means_abstract(program, layout) {
        Some(Evidence::NullSlotFromGcc)
    } else if may_hide_pure_slots(layout, &tables) && has_pure_overrider(program, layout) {
        Some(Evidence::PureInDebugInfo)
    } else if layout.prefix.format == Format::Relative
        && is_null_slot_overridden(program, layout, &tables[0])
    {
        Some(Evidence::NullSlotIsOverridden)
    } else {
        None
    }
}

/// clang has no handler of pure calls in a relative table, and LLVM empties slots that nothing
/// calls. Null slots at the end of a table are not among `tables`.
fn may_hide_pure_slots(layout: &ClassLayout, tables: &[Vec<u64>]) -> bool {
    layout.prefix.format == Format::Relative
        || layout.is_split
        || tables.iter().flatten().any(|&address| address == 0)
}

/// Whether some subobject declares a pure function that no class derived from it overrides.
/// Destructors are left out: each class has its own, declared or not.
fn has_pure_overrider(program: &Program, layout: &ClassLayout) -> bool {
    layout.indices().any(|base| {
        let Some(definition) = program.definition(layout, base) else { return false };
        let methods = definition.class.methods.iter();
        let mut pure =
            methods.filter(|method| method.is_pure && (base == 0 || !method.is_destructor()));
        pure.any(|method| {
            let Some(name) = definition.name_of(method) else { return false };
            let mut derived =
                layout.indices().filter(|&other| other != base && layout.contains(other, base));
            derived.all(|other| {
                let definition = program.definition(layout, other);
                definition.is_some_and(|definition| definition.virtual_like(&name).is_none())
            })
        })
    })
}

/// Whether a class that shares this one's vptr fills a slot that is null in `slots`.
fn is_null_slot_overridden(program: &Program, layout: &ClassLayout, slots: &[u64]) -> bool {
    let Some(module) = module_of_table(&program.space, layout.prefix.vptr) else { return false };
    if !slots.contains(&0) || !layout.is_whole || may_have_lost_primary(layout) {
        return false;
    }
    vtables_in(program, module).iter().any(|other| {
        let Some(derived) = probe_layout(program, other) else { return false };
        let filled = Entries::of(&program.space, other).slots(slots.len() as u64);
        derived.at(0).skip(1).any(|base| derived.subobjects[base].class.is(layout.class()))
            && filled.zip(slots).any(|(theirs, &ours)| ours == 0 && theirs != 0)
    })
}

/// g++ leaves the destructor slots of an abstract class null, and with `-static` its pure ones too.
/// This rules out the other causes of a null slot: a lost primary base, a construction group, and
/// clang's whole-program optimisation, which empties the slots that nothing calls.
fn null_slot_means_abstract(program: &Program, layout: &ClassLayout) -> bool {
    layout.is_whole
        && !may_have_lost_primary(layout)
        && layout.construction.is_none()
        && module_of_table(&program.space, layout.prefix.vptr)
            .is_some_and(|module| module.is_built_by_gcc_alone())
}
