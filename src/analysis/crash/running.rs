//! Finding the constructor or destructor that is running on an object, in any thread.

use std::rc::Rc;

use tracing::debug;

use super::blame::{Case, Suspect, recovered};
use crate::abi::Program;
use crate::abi::symbol::{is_mangled, member_name};
use crate::analysis::members::with_bases;
use crate::analysis::source::site::{site, site_within, source_frames};
use crate::cpu::{self, Activation, Frame, Functions, GaveUp, Origin, Store};
use crate::debuggee::Thread;
use crate::debuginfo::SourceFrame;
use crate::image::AddressSpace;
use crate::memory::instance::{Instance, instance_at};
use crate::names::{MemberName, Special, stem};
use crate::report::crash::{Role, Running};

/// How many of the innermost frames [`is_special_running`] looks at.
const MAX_SPECIAL_DEPTH: usize = 32;

/// Why a frame is not taken for a constructor or destructor of the object.
#[derive(Debug, PartialEq, Eq)]
enum NotRunning {
    NotRead(GaveUp),
    /// It is not named as one, and is in a module that has nothing to do with the class.
    OtherModule,
    /// It works on another object.
    OtherObject,
    /// Neither its names nor what it has stored tie it to the object.
    NoEvidence,
}

/// The one that is certainly running on `this`, or else the only one that may be.
pub(super) fn running_on(
    program: &Program,
    functions: &Functions,
    threads: &[Thread],
    this: u64,
) -> Option<Running> {
    let Ok(object) = instance_at(program, this) else {
        debug!("{this:#x} is not an object now, so no constructor or destructor is looked for");
        return None;
    };
    let mut likely = Vec::new();
    for thread in threads {
        match running_in_thread(program, functions, thread, &object) {
            Some(running) if running.certain => return Some(running),
            Some(running) => likely.push(running),
            None => {}
        }
    }
    if likely.len() > 1 {
        debug!("{} threads may be running on {this:#x}, so none is named", likely.len());
        return None;
    }
    likely.pop()
}

/// The one that made the call at `at`, which leaves no frame if that was a tail call.
pub(super) fn running_at(program: &Program, thread: u64, at: u64, this: u64) -> Option<Running> {
    let object = instance_at(program, this).ok()?;
    let symbols = program.space.symbols_containing(at);
    let mut names = symbols.iter().filter_map(|symbol| special_name(symbol.name));
    let name = names.find(|name| is_of_class(name, &object))?;
    Some(Running { thread, role: role_of(&name), site: site(program, at), certain: false })
}

/// The innermost one on a thread's stack.
fn running_in_thread(
    program: &Program,
    functions: &Functions,
    thread: &Thread,
    object: &Instance,
) -> Option<Running> {
    let frames = cpu::frames(&program.space, &thread.registers);
    let mut innermost: Option<Running> = None;
    for (depth, frame) in frames.iter().enumerate() {
        let address = frame.inside();
        match running_in_frame(program, functions, thread.id, &frames[depth..], object) {
            Ok(running) => {
                let certain = running.certain;
                debug!(thread = thread.id, depth, certain, "{address:#x} runs on the object");
                // An outer destructor that is sure of its object vouches for the inner one.
                innermost.get_or_insert(running).certain |= certain;
            }
            Err(reason) => {
                debug!(thread = thread.id, depth, ?reason, "{address:#x} is passed over");
            }
        }
    }
    innermost
}

/// Judges the first of `frames`.
fn running_in_frame(
    program: &Program,
    functions: &Functions,
    thread: u64,
    frames: &[Frame],
    object: &Instance,
) -> Result<Running, NotRunning> {
    let space = &program.space;
    let address = frames[0].inside();
    let symbols = space.symbols_containing(address);
    let own_names: Vec<_> = symbols.iter().filter_map(|symbol| special_name(symbol.name)).collect();
    let is_near_class = may_inline_class(space, address, object);
    let here = functions.activation(frames).map_err(NotRunning::NotRead)?;
    if own_names.is_empty() && !is_near_class {
        return Err(NotRunning::OtherModule);
    }

    let vptr_store = store_of_vptr(&here, object.layout.prefix.vptr);
    let subject = match vptr_store {
        Some(store) => recovered(&here.trace(store.place)),
        None if own_names.is_empty() => None,
        None => recovered(&here.received(0)),
    };
    if subject.is_some_and(|subject| space.arch().untagged(subject) != object.top) {
        return Err(NotRunning::OtherObject);
    }
    let certain = subject.is_some();

    let sources =
        if is_near_class || certain { source_frames(program, address) } else { Vec::new() };
    let in_source = innermost_of_class(&sources, object);
    let has_evidence = in_source.is_some()
        || (vptr_store.is_some() && may_hide_name(&sources))
        || own_names.iter().any(|name| certain || is_of_class(name, object));
    if !has_evidence {
        return Err(NotRunning::NoEvidence);
    }

    let (name, named_from) = match &in_source {
        Some((position, name)) => (Some(name), *position),
        None => (own_names.first(), sources.len().saturating_sub(1)),
    };
    let site = site_within(space, here.at, &sources[named_from..]);
    Ok(Running { thread, role: name.and_then(role_of), site, certain })
}

/// Whether the failing thread may be in a constructor or destructor of an object: of the class that
/// the code takes it for, of a base of that, or of the class that it has for now.
pub(super) fn is_special_running(case: &Case, object: &Suspect) -> bool {
    let program = case.program;
    let mut classes = Vec::new();
    if let Some(class) = &object.class {
        classes.push(class.name.clone());
        let parts = class.definition.iter().flat_map(|class| with_bases(program, class));
        classes.extend(parts.map(|(part, _)| part.class.name.clone()));
    }
    if let Ok(instance) = instance_at(program, object.address) {
        classes.extend(instance.layout.class().name.clone());
    }

    case.frames.iter().take(MAX_SPECIAL_DEPTH).any(|frame| {
        let symbols = program.space.symbols_containing(frame.inside());
        let sources = source_frames(program, frame.inside());
        let inlined = sources.iter().filter_map(|source| source.function.as_deref());
        let mut names = symbols.iter().map(|symbol| symbol.name).chain(inlined);
        // g++ gives a function of an internal class only its bare name.
        names.any(|name| match special_name(name) {
            Some(special) => classes.iter().any(|class| stem(class) == stem(special.scope())),
            None => classes.iter().any(|class| stem(class) == name.trim_start_matches('~')),
        })
    })
}

/// Whether code may have the class's constructor or destructor inlined in it: it is in the module
/// of the vtable, or in the executable. This keeps the debug info of other libraries closed.
pub fn may_inline_class(space: &AddressSpace, code: u64, object: &Instance) -> bool {
    match (space.module_at(code), space.module_at(object.layout.prefix.vptr)) {
        (Some(of_code), Some(of_vtable)) => {
            of_code.base() == of_vtable.base() || of_code.is_executable
        }
        _ => false,
    }
}

/// The store by which a function has put this very vptr in place. Inlined or nameless, that is
/// still the code of a constructor or destructor.
pub(super) fn store_of_vptr(here: &Rc<Activation>, vptr: u64) -> Option<Store> {
    let function = &here.function;
    function.stores().find(|store| {
        // A vptr is a constant, or comes from the GOT or a VTT.
        let may_be_vptr = store.content.as_constant().is_some()
            || matches!(function.origin_of(store.content), Some(Origin::Loaded(_)));
        may_be_vptr
            && here.evaluate(store.content) == Ok(vptr)
            && function.is_last_store(store, here.at)
    })
}

/// The innermost constructor or destructor of the object's class, and its position in `sources`.
fn innermost_of_class(sources: &[SourceFrame], object: &Instance) -> Option<(usize, MemberName)> {
    sources.iter().enumerate().find_map(|(position, source)| {
        let name = special_name(source.function.as_deref()?)?;
        is_of_class(&name, object).then_some((position, name))
    })
}

/// Whether the debug info could fail to show a constructor or destructor here: there is none, or
/// it gives some function a bare name, which does not tell its class. `main` always has one.
fn may_hide_name(sources: &[SourceFrame]) -> bool {
    let mut names = sources.iter().filter_map(|source| source.function.as_deref());
    sources.is_empty() || names.any(|name| !is_mangled(name) && name != "main")
}

/// The name of a constructor or destructor, or of a piece of one such as its `.cold` part.
pub fn special_name(symbol: &str) -> Option<MemberName> {
    let whole = symbol.split_once('.').map_or(symbol, |(whole, _)| whole);
    member_name(whole).filter(|name| name.special.is_some())
}

/// Whether it is a member of the class that the object has for now.
fn is_of_class(name: &MemberName, object: &Instance) -> bool {
    object.layout.class().name.as_deref() == Some(name.scope())
}

fn role_of(name: &MemberName) -> Option<Role> {
    match name.special? {
        Special::Constructor => Some(Role::Constructor),
        _ => Some(Role::Destructor),
    }
}
