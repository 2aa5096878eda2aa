//! How a call got to where it did. Tail calls leave no frame, so they are looked for in the code.

use std::cell::Cell;
use std::rc::Rc;

use tracing::debug;

use super::activation::{Activation, Standing};
use super::calls::VirtualCall;
use super::numbers::Lost;
use crate::debuggee::{Fault, Registers};
use crate::image::AddressSpace;

/// How many tail calls in a row are followed.
const MAX_DEPTH: usize = 6;
/// How many calls and jumps are tried in all.
const MAX_HOPS: usize = 96;

/// A call, and the tail calls that followed it.
#[derive(Clone)]
pub struct Route<'a> {
    /// Never empty.
    pub hops: Vec<Hop<'a>>,
    pub certainty: Certainty,
}

/// What shows that a route's last hop goes to the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// Only that nothing else does.
    Possible,
    /// The registers with which the target was entered fit it.
    Inferred,
    /// Its own values lead there.
    Traced,
}

/// A call or a jump.
#[derive(Clone)]
pub struct Hop<'a> {
    pub activation: Rc<Activation<'a>>,
    /// Set for a virtual one whose slot is seen to hold where it went.
    pub dispatch: Option<Dispatch>,
}

/// The numbers of one run of a virtual call.
#[derive(Clone, Copy, Debug)]
pub struct Dispatch {
    pub call: VirtualCall,
    pub this: u64,
    pub slot: u64,
}

impl<'a> Route<'a> {
    pub fn last(&self) -> &Hop<'a> {
        self.hops.last().expect("a route has a hop")
    }

    /// A register that no later hop has changed is as an earlier one left it, even a volatile one.
    pub fn with_registers(mut self, mut on_entry: Registers) -> Self {
        for hop in self.hops.iter_mut().rev() {
            hop.activation = Rc::new(hop.activation.with_registers(&on_entry));
            on_entry = hop.activation.registers_on_entry();
        }
        for index in 1..self.hops.len() {
            let caller = Rc::clone(&self.hops[index - 1].activation);
            Rc::make_mut(&mut self.hops[index].activation).standing = Standing::Departed { caller };
        }
        self
    }
}

impl VirtualCall {
    /// `None` where the pointer to a member that gave it is lost.
    pub fn slot(&self, activation: &Rc<Activation>) -> Option<u64> {
        let distance = activation.evaluate(self.distance).ok()?;
        distance.is_multiple_of(self.entry_size).then(|| distance / self.entry_size)
    }

    /// Where it would go now. This reads as the call does, with no check of the vptr.
    pub fn destination(&self, space: &AddressSpace, this: u64, slot: u64) -> Result<u64, Fault> {
        let arch = space.arch();
        let vptr = space.pointer(this)?;
        let entry = arch.offset(vptr, slot.wrapping_mul(self.entry_size) as i64);
        let content = space.signed(entry, self.entry_size)?;
        // A relative entry counts from the vptr.
        let origin = if self.entry_size < arch.word { vptr } else { 0 };
        Ok(arch.untagged(arch.offset(origin, content)))
    }
}

/// The best attested routes from the call that `caller` is making to a target. `on_entry` has those
/// registers that are known to be as they were on arrival.
pub fn routes<'a>(
    caller: &Rc<Activation<'a>>,
    is_target: &dyn Fn(u64) -> bool,
    on_entry: &Registers,
) -> Vec<Route<'a>> {
    let search = Search { is_target, on_entry, hops_left: Cell::new(MAX_HOPS) };
    let mut routes = search.from(caller, MAX_DEPTH);
    if routes.is_empty() && caller.instruction().destination().is_none() {
        // What it called through has changed since, as a vptr does in a destructor.
        routes.push(single_hop(caller, None, Certainty::Possible));
    }
    let best = routes.iter().map(|route| route.certainty).max();
    routes.retain(|route| Some(route.certainty) == best);
    debug!(?best, "{} routes lead on from the call at {:#x}", routes.len(), caller.at);
    routes
}

/// The one route from `caller` to a function that is running, with all the registers of each hop
/// that the function still has.
pub(super) fn route_to<'a>(
    callee: &Activation<'a>,
    caller: &Rc<Activation<'a>>,
) -> Option<Route<'a>> {
    let start = callee.function.start();
    let on_entry = callee.registers_on_entry();
    let mut routes = routes(caller, &|target| target == start, &on_entry);
    let route = routes.pop().filter(|_| routes.is_empty())?;
    match route.certainty {
        Certainty::Possible => is_plausible(&route.last().activation, &on_entry).then_some(route),
        Certainty::Inferred | Certainty::Traced => Some(route.with_registers(on_entry)),
    }
}

/// Whether a call whose target is lost may have gone straight to a function with these registers.
fn is_plausible(caller: &Rc<Activation>, on_entry: &Registers) -> bool {
    let arguments = caller.function.convention().arguments.iter();
    let comparisons: Vec<bool> = arguments
        .filter(|register| !caller.state.is_stale(**register))
        .filter_map(|&register| {
            let passed = caller.evaluate(caller.state.registers[register]).ok()?;
            Some(passed == on_entry.general[register]?)
        })
        .collect();
    // A virtual call is taken on trust: a destructor's slot is gone once it has reset the vptr.
    let is_virtual = caller.function.virtual_calls_at(caller.at).is_ok();
    !comparisons.contains(&false) && (is_virtual || !comparisons.is_empty())
}

struct Search<'s> {
    is_target: &'s dyn Fn(u64) -> bool,
    on_entry: &'s Registers,
    hops_left: Cell<usize>,
}

impl Search<'_> {
    fn from<'a>(&self, here: &Rc<Activation<'a>>, depth: usize) -> Vec<Route<'a>> {
        let Some(hops_left) = self.hops_left.get().checked_sub(1) else { return Vec::new() };
        self.hops_left.set(hops_left);

        let known = destinations(here);
        let arrived = self.arriving(here, &known, Certainty::Traced);
        if !arrived.is_empty() {
            return arrived;
        }

        let mut routes = Vec::new();
        for &(destination, dispatch) in &known {
            for tail_call in tail_calls(here, destination).into_iter().filter(|_| depth > 0) {
                for mut route in self.from(&tail_call, depth - 1) {
                    route.hops.insert(0, Hop { activation: Rc::clone(here), dispatch });
                    routes.push(route);
                }
            }
        }
        if routes.is_empty() && here.instruction().destination().is_none() {
            let as_last = Rc::new(here.with_registers(self.on_entry));
            routes = self.arriving(&as_last, &destinations(&as_last), Certainty::Inferred);
        }
        if routes.is_empty() && known.is_empty() {
            routes.push(single_hop(here, None, Certainty::Possible));
        }
        routes
    }

    /// A route for each of these destinations that is the target.
    fn arriving<'a>(
        &self,
        here: &Rc<Activation<'a>>,
        destinations: &[(u64, Option<Dispatch>)],
        certainty: Certainty,
    ) -> Vec<Route<'a>> {
        let arrives = |destination| {
            (self.is_target)(destination)
                || (self.is_target)(here.functions.behind_stub(destination))
        };
        let arriving = destinations.iter().filter(|(destination, _)| arrives(*destination));
        arriving.map(|(_, dispatch)| single_hop(here, *dispatch, certainty)).collect()
    }
}

fn single_hop<'a>(
    here: &Rc<Activation<'a>>,
    dispatch: Option<Dispatch>,
    certainty: Certainty,
) -> Route<'a> {
    Route { hops: vec![Hop { activation: Rc::clone(here), dispatch }], certainty }
}

/// Where a call or jump may have gone. Empty if that is lost.
fn destinations(here: &Rc<Activation>) -> Vec<(u64, Option<Dispatch>)> {
    let space = here.space();
    let mut found = Vec::new();
    for call in here.function.virtual_calls_at(here.at).unwrap_or_default() {
        let this = here.evaluate(call.this).or_else(|_| here.evaluate_as_passed(call));
        if let (Ok(this), Some(slot)) = (this, call.slot(here))
            && let Ok(destination) = call.destination(space, this, slot)
        {
            found.push((destination, Some(Dispatch { call, this, slot })));
        }
    }

    // A pointer to a member may be to one that is not virtual.
    let Some(target) = here.target() else { return found };
    let numbers = match target.number() {
        Ok(number) => vec![number],
        Err(_) => {
            let possible = here.function.possibilities(target.value).into_iter();
            possible.filter_map(|value| here.evaluate(value).ok()).collect()
        }
    };
    for number in numbers.into_iter().map(|number| space.arch().untagged(number)) {
        if found.iter().all(|(destination, _)| *destination != number) {
            found.push((number, None));
        }
    }
    found
}

/// The function at `destination`, as it leaves by each of its tail calls.
fn tail_calls<'a>(caller: &Rc<Activation<'a>>, destination: u64) -> Vec<Rc<Activation<'a>>> {
    let functions = caller.functions;
    let start = functions.behind_stub(destination);
    let module = functions.space.module_at(start);
    if module.is_none_or(|module| !module.is_code(start) || module.is_in_plt(start) == Some(true)) {
        return Vec::new();
    }
    let function = match functions.around(start) {
        Ok(function) if function.start() == start => function,
        outcome => {
            debug!(reason = ?outcome.err(), "no function is read at {start:#x}");
            return Vec::new();
        }
    };
    let departed = |at| {
        let standing = Standing::Departed { caller: Rc::clone(caller) };
        Rc::new(Activation::new(functions, Rc::clone(&function), at, standing))
    };
    function.tail_calls().take(MAX_HOPS).map(departed).collect()
}

impl Activation<'_> {
    /// As it would be if its call or jump had gone straight to a function that found these.
    fn with_registers(&self, on_entry: &Registers) -> Self {
        let convention = self.function.convention();
        let mut filled = self.clone();
        for (register, number) in filled.registers.general.iter_mut().enumerate() {
            let is_changed_by_call = self.instruction().is_call()
                && (register == convention.stack_pointer || convention.link == Some(register));
            if !is_changed_by_call {
                *number = number.or(on_entry.general[register]);
            }
        }
        filled
    }

    /// `this` of a call through a pointer to a member, whose code may work it out twice.
    fn evaluate_as_passed(self: &Rc<Self>, call: VirtualCall) -> Result<u64, Lost> {
        if call.distance.as_constant().is_some() && self.function.convention().this_positions > 1 {
            // The first argument may be the address for a result.
            let first = self.passed(0);
            if !self.function.is_alike(first.value, call.this) {
                return Err(Lost::Overwritten);
            }
        }
        self.passed(0).number()
    }
}
