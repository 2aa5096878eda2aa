//! Telling the tables of an abstract class. It needs no names of member functions.

use tracing::debug;

use super::code::is_pure_handler;
use super::entries::module_of_table;
use super::extent::slot_addresses;
use super::vbases::may_have_lost_primary;
use crate::abi::{ClassLayout, Program};

/// Why a class is taken for abstract.
#[derive(Clone, Copy, Debug)]
enum Evidence {
    PureSlot,
    NullSlotFromGcc,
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
    } else {
        None
    }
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
