//! Finding the constructor or destructor that is running on an object, in any thread.

use super::stack::Stacks;
use crate::abi::Program;
use crate::abi::symbol::is_mangled;
use crate::abi::symbol::member_name;
use crate::cpu::{self, Frame};
use crate::debuggee::Thread;
use crate::memory::instance::Instance;
use crate::names::{MemberName, Special};
use crate::report::crash::{Role, Running};

fn role_of(name: &MemberName) -> Option<Role> {
    name.special
        .map(|it| if it == Special::Constructor { Role::Constructor } else { Role::Destructor })
}

pub(super) fn running_on(
    program: &Program,
    stacks: &Stacks,
    threads: &[Thread],
    object: &Instance,
) -> Option<Running> {
    let mut likely = Vec::new();
    for thread in threads {
        let frames = cpu::frames(&program.space, &thread.registers);
        let found: Vec<_> = (0..frames.len())
            .filter_map(|it| running_in(program, stacks, thread, &frames[it..], object))
            .collect();
        // An outer destructor that is sure of its object vouches for the inner one.
        let certain = found.iter().any(|it| it.certain);
        match found.into_iter().next() {
            Some(innermost) if certain => return Some(Running { certain, ..innermost }),
            innermost => likely.extend(innermost),
        }
    }
    likely.pop().filter(|_| likely.is_empty())
}

fn running_in(
    program: &Program,
    stacks: &Stacks,
    thread: &Thread,
    frames: &[Frame],
    object: &Instance,
) -> Option<Running> {
    let (space, address) = (&program.space, frames[0].inside());
    let in_charge = |name: &MemberName| object.layout.class().name.as_deref() == Some(name.scope());
    let symbols = space.symbols_containing(address);
    let special =
        |symbol: &str| member_name(symbol.split('.').next()?).filter(|it| it.special.is_some());
    let own: Vec<_> = symbols.iter().filter_map(|it| special(it.name)).collect();
    let near_class = space
        .module_at(address)
        .zip(space.module_at(object.layout.prefix.vptr))
        .is_some_and(|(a, b)| a.base() == b.base() || a.is_executable);
    let here = stacks.activation(frames).filter(|_| near_class || !own.is_empty())?;

    // Inlined or nameless, it is still the code that has put this very vptr in place.
    let sets_vptr = here.function.stores.iter().find(|(at, (_, value))| {
        let is_constant = value.as_constant().is_some()
            || value.term().is_some_and(|it| here.function.machine.loaded(it.into()).is_some());
        is_constant
            && here.evaluate(space, *value) == Some(object.layout.prefix.vptr)
            && here.function.is_last_store(**at, here.at)
    });
    let subject = match sets_vptr {
        Some((_, (place, _))) => here.evaluate(space, *place),
        None => own.first().and_then(|_| here.received_this(space)),
    };
    let certain = subject.map(|it| space.arch().untagged(it)) == Some(object.top);
    let is_other = subject.is_some() && !certain;
    let inlined =
        if is_other || !(near_class || certain) { Vec::new() } else { stacks.inlined(address) };
    let names: Vec<_> = inlined.iter().map(|it| special(it.function.as_deref()?)).collect();
    let innermost = names.iter().position(|it| it.as_ref().is_some_and(in_charge));
    let is_nameless_setter = sets_vptr.is_some()
        && (inlined.is_empty()
            || inlined
                .iter()
                .any(|it| it.function.as_ref().is_some_and(|it| !is_mangled(it) && it != "main")));
    let is_it =
        innermost.is_some() || is_nameless_setter || own.iter().any(|it| certain || in_charge(it));
    let name = innermost.and_then(|it| names[it].as_ref()).or(own.first());
    (is_it && !is_other).then(|| Running {
        thread: thread.id,
        role: name.and_then(role_of),
        site: stacks
            .site_within(here.at, &inlined[innermost.unwrap_or(inlined.len().saturating_sub(1))..]),
        certain,
    })
}
