//! Tests on made-up programs. Expected values follow from the Itanium ABI's rules.

mod construction;
mod group;
mod layout;
mod order_of_asking;
mod prefix;
mod typeinfo;

use std::sync::Arc;

use super::refusal::{NoClass, Refusal};
use super::{ClassLayout, Program, VtableGroup, itanium};
use crate::debuggee::Arch;
use crate::testing::{S390X, X86, X86_64};

/// Both word sizes and both byte orders.
const ARCHES: [Arch; 3] = [X86_64, X86, S390X];

#[track_caller]
fn layout_at(program: &Program, vptr: u64) -> Arc<ClassLayout> {
    let layout = itanium::read_prefix(program, vptr)
        .and_then(|prefix| itanium::layout_of(program, &prefix, None));
    match layout {
        Ok(layout) => layout,
        Err(refusal) => panic!("{vptr:#x} on {:?}: {refusal:?}", program.space.arch()),
    }
}

#[track_caller]
fn group_at(program: &Program, vptr: u64) -> Arc<VtableGroup> {
    program.group(&layout_at(program, vptr))
}

/// The name of the class that a vptr is taken for.
fn class_of_vptr(program: &Program, vptr: u64) -> Result<String, Refusal> {
    itanium::read_prefix(program, vptr).map(|prefix| prefix.class.label())
}

fn class_of_typeinfo(program: &Program, typeinfo: u64) -> Result<String, NoClass> {
    itanium::read_class(program, typeinfo).map(|class| class.label())
}
