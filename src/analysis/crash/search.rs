//! The order in which the explanations of a failure are tried.

use std::rc::Rc;

use tracing::debug;

use super::blame::{Blame, Case, Suspect};
use super::holder::object_around;
use super::provenance::{Link, Provenance, provenance};
use super::stop::Kind;
use super::{bad_pointer, dynamic_cast, failed_call, pure_call, table_read, trap, wrong_function};
use crate::analysis::describe;
use crate::analysis::verdict::released_at;
use crate::cpu::{self, Activation, Certainty, Touch, Traced};
use crate::debuggee::Registers;
use crate::report::Address;
use crate::report::crash::{BadPointer, GaveUp};

pub(super) enum Outcome<'a> {
    Blamed(Box<Blame<'a>>),
    /// With no `gave_up`, the evidence was followed to its end and no broken object is in it.
    Unexplained {
        pointer: Option<BadPointer>,
        gave_up: Option<GaveUp>,
    },
}

impl<'a> Outcome<'a> {
    const CLEAR: Self = Self::Unexplained { pointer: None, gave_up: None };

    fn gave_up(reason: GaveUp) -> Self {
        debug!(?reason, "gave up");
        Self::Unexplained { pointer: None, gave_up: Some(reason) }
    }

    fn of(blame: Option<Blame<'a>>, otherwise: impl FnOnce() -> Self) -> Self {
        blame.map_or_else(otherwise, |blame| Self::Blamed(Box::new(blame)))
    }
}

pub(super) fn search<'a>(case: &Case<'a>, kind: Kind) -> Outcome<'a> {
    if let Kind::PureCall { depth } = kind {
        return Outcome::Blamed(Box::new(pure_call::blame(case, &case.frames[depth + 1..])));
    }
    let direct = of_instruction(case, kind);
    // Whatever a wrong function does is only an effect of the call that reached it. But one hardly
    // stumbles on a freed object, and the callers of a real program take a while to read.
    let is_freed =
        |object: &Suspect| released_at(case.program, case.memory, object.address).is_some();
    match &direct {
        Outcome::Blamed(blame) if blame.object.as_ref().is_some_and(is_freed) => direct,
        _ => Outcome::of(wrong_function::blame(case), || direct),
    }
}

fn of_instruction<'a>(case: &Case<'a>, kind: Kind) -> Outcome<'a> {
    let frames = match kind {
        Kind::Abort | Kind::PureCall { .. } | Kind::Other => return Outcome::CLEAR,
        Kind::Unread(reason) => return Outcome::gave_up(GaveUp::Code(reason)),
        Kind::Arrival => &case.frames[1..],
        Kind::Touch(_) | Kind::Jump(_) | Kind::Trap => case.frames,
    };
    let here = match case.functions.activation(frames) {
        Ok(here) => here,
        Err(reason) => return Outcome::gave_up(GaveUp::Code(reason)),
    };
    let registers = &case.frames[0].registers;
    match kind {
        Kind::Touch(touch) => of_touch(case, &here, &touch),
        Kind::Arrival => of_jump(case, &here, registers.pc, registers),
        Kind::Jump(target) => of_jump(case, &here, target, &Registers::default()),
        _ => Outcome::of(trap::blame(case, &here), || Outcome::CLEAR),
    }
}

fn of_touch<'a>(case: &Case<'a>, here: &Rc<Activation<'a>>, touch: &Touch) -> Outcome<'a> {
    let blame = dynamic_cast::blame(case).or_else(|| table_read::blame(case, here, touch));
    Outcome::of(blame, || of_pointer(case, &here.place_of(touch), touch.address))
}

/// `on_arrival` has the registers, if nothing has run since the jump.
fn of_jump<'a>(
    case: &Case<'a>,
    caller: &Rc<Activation<'a>>,
    target: u64,
    on_arrival: &Registers,
) -> Outcome<'a> {
    let mut routes = cpu::routes(caller, &|destination| destination == target, on_arrival);
    if let [only] = routes.as_mut_slice()
        && only.certainty > Certainty::Possible
    {
        *only = only.clone().with_registers(on_arrival.clone());
    }
    Outcome::of(failed_call::jumping(case, &routes), || {
        let pointer = match routes.as_slice() {
            [only] if only.certainty > Certainty::Possible => only.last().activation.target(),
            _ => None,
        };
        match pointer {
            Some(pointer) => of_pointer(case, &pointer, target),
            None => Outcome::gave_up(GaveUp::JumpNotFound),
        }
    })
}

fn of_pointer<'a>(case: &Case<'a>, pointer: &Traced<'a>, number: u64) -> Outcome<'a> {
    Outcome::of(bad_pointer::blame(case, pointer, number), || match provenance(pointer, number) {
        Provenance::Code => Outcome::CLEAR,
        Provenance::Lost => Outcome::gave_up(GaveUp::PointerLost),
        Provenance::Memory(link) => {
            Outcome::Unexplained { pointer: Some(describe_link(case, &link)), gave_up: None }
        }
    })
}

pub(super) fn describe_link(case: &Case, link: &Link) -> BadPointer {
    let around = object_around(case, &link.load.place, link.address);
    let member =
        around.and_then(|(object, member)| Some(format!("{}::{}", object.class?.name, member?)));
    let global = || Some(describe::sole_name(&case.program.space, link.address)?.0);
    BadPointer {
        value: Address(link.content),
        read_from: Address(link.address),
        name: member.or_else(global),
    }
}
