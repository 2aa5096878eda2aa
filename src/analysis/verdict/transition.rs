//! Objects that are partly constructed or partly destroyed.
//!
//! Each constructor and destructor first points the vptrs of its own class's part at that class's
//! tables (Itanium ABI 2.6). While a base's runs, that base is "in charge": virtual calls reach its
//! functions, and not those of the complete object.

use tracing::debug;

use super::finding::{Finding, Refused, consider, in_object};
use crate::abi::{Program, SlotKind};
use crate::memory::Memory;
use crate::memory::instance::{Instance, derived_around};
use crate::report::evidence::{Evidence, PureCall, TransitionSign, VptrConflict};
use crate::report::show::Transition;

/// What shows a class to be only a base, and the class of the complete object if that is known.
#[derive(Debug)]
struct Clue {
    sign: TransitionSign,
    complete: Option<String>,
}

/// A finding for an object whose vptrs agree, if something shows that it is only a base.
pub(super) fn with_agreeing_vptrs(
    program: &Program,
    memory: &Memory,
    instance: &Instance,
) -> Option<Finding> {
    let clue = consider("a construction vtable", construction_vtable(instance))
        .or_else(|| consider("a base of a larger object", earlier_vptr(program, memory, instance)))
        .or_else(|| consider("an abstract class", abstract_class(program, instance)))?;
    Some(in_transition(program, instance.clone(), clue))
}

/// An object that something outside it shows to be a base of `complete`.
pub(super) fn as_base_of(
    program: &Program,
    instance: Instance,
    complete: &str,
    sign: TransitionSign,
) -> Finding {
    in_transition(program, instance, Clue { sign, complete: Some(complete.to_owned()) })
}

fn construction_vtable(instance: &Instance) -> Result<Clue, Refused> {
    let Some(construction) = &instance.layout.construction else {
        return Err(Refused("the tables are the class's own"));
    };
    Ok(Clue { sign: TransitionSign::ConstructionVtable, complete: construction.complete.clone() })
}

fn earlier_vptr(program: &Program, memory: &Memory, instance: &Instance) -> Result<Clue, Refused> {
    let outer = derived_around(program, memory, instance)
        .ok_or(Refused("no vptr before it, in the same block, speaks of such an object"))?;

    // The earlier vptr is either the derived class's, or that of a sibling base.
    let is_derived =
        outer.layout.subobjects.iter().any(|part| part.class.is(instance.layout.class()));
    Ok(Clue {
        sign: TransitionSign::EarlierVptr { distance: outer.offset_of(instance.top) },
        complete: if is_derived { outer.layout.class().name.clone() } else { None },
    })
}

fn abstract_class(program: &Program, instance: &Instance) -> Result<Clue, Refused> {
    if !program.group(&instance.layout).is_abstract {
        return Err(Refused("no slot shows it to be one"));
    }
    Ok(Clue { sign: TransitionSign::AbstractClass, complete: None })
}

/// One vptr speaks of `asked`, but the vptr at `offset` in that object speaks of `other`.
pub(super) fn with_mixed_vptrs(
    program: &Program,
    asked: Instance,
    offset: i64,
    other: Instance,
) -> Finding {
    let conflict = VptrConflict { expected: in_object(&asked, offset), found: other.label() };
    let construction = other.layout.construction.as_ref().or(asked.layout.construction.as_ref());

    let (in_charge, complete) = if is_base_of(&asked, &other) {
        debug!("accepted a transition: the class is a base of the other vptr's");
        match construction {
            Some(construction) => (&asked, construction.complete.clone()),
            None => (&asked, other.layout.class().name.clone()),
        }
    } else if let Some(construction) = construction {
        debug!("accepted a transition: one of the vptrs points at a construction vtable");
        (&other, construction.complete.clone())
    } else if is_base_of(&other, &asked) {
        debug!("accepted a transition: the other vptr's class is a base of this one");
        (&other, Some(asked.label()))
    } else {
        debug!("refused a transition: neither vptr's class is a base of the other's");
        return Finding::about(asked, Evidence::UnrelatedVptrs(conflict));
    };
    let clue = Clue { sign: TransitionSign::MixedVptrs(conflict), complete };
    in_transition(program, in_charge.clone(), clue)
}

/// Whether `outer` has a subobject of `inner`'s class, just where `inner` is.
fn is_base_of(inner: &Instance, outer: &Instance) -> bool {
    let mut parts_there = outer.layout.at(outer.offset_of(inner.top));
    parts_there.any(|part| outer.layout.subobjects[part].class.is(inner.layout.class()))
}

fn in_transition(program: &Program, in_charge: Instance, clue: Clue) -> Finding {
    let transition = Transition {
        in_charge: in_charge.layout.class().name.clone(),
        complete: clue.complete,
        pure_calls: pure_calls(program, &in_charge),
    };
    let evidence = Evidence::InTransition { class: in_charge.label(), sign: clue.sign, transition };
    Finding::about(in_charge, evidence)
}

/// Each once, though a method can have a slot in several tables.
fn pure_calls(program: &Program, instance: &Instance) -> Vec<PureCall> {
    let mut calls = Vec::new();
    for table in &program.group(&instance.layout).tables {
        for (index, slot) in table.slots.iter().enumerate() {
            if slot.kind != SlotKind::Pure {
                continue;
            }
            let call = match &slot.function {
                Some(method) => PureCall::Method(method.full.clone()),
                None => PureCall::Slot { index, vptr_offset: table.point.offset },
            };
            if !calls.contains(&call) {
                calls.push(call);
            }
        }
    }
    calls
}
