//! Listing the constructors and destructors on a stack, each with its object.

use super::blame::recovered;
use super::running::{may_inline_class, special_name, store_of_vptr};
use crate::abi::Program;
use crate::abi::symbol::is_mangled;
use crate::analysis::source::site::source_frames;
use crate::cpu::{self, Frame, Functions};
use crate::debuggee::Thread;
use crate::memory::instance::Instance;
use crate::names::MemberName;
use crate::runtime::library::is_runtime_class;

/// Without names, the code of each frame must be read, so only the innermost ones are.
const MAX_NAMELESS_DEPTH: usize = 16;

/// A constructor or destructor that is running.
pub struct SpecialCall {
    pub name: MemberName,
    /// `None` where it is lost, as it mostly is in an inlined one.
    pub this: Option<u64>,
    /// Debug info shows that its caller is neither a constructor nor a destructor.
    pub has_plain_caller: bool,
}

impl SpecialCall {
    pub fn is_of_runtime(&self) -> bool {
        is_runtime_class(self.name.scope())
    }
}

/// A function of the source, in a frame of its own or inlined.
enum Level {
    Special(SpecialCall),
    Plain,
    /// It has no name that would tell, or may have others inlined in it that cannot be seen.
    Unknown,
}

/// Innermost first. Only modules that may have inlined the code of `object`'s class are named.
pub fn special_calls(program: &Program, thread: &Thread, object: &Instance) -> Vec<SpecialCall> {
    let functions = Functions::new(&program.space);
    let frames = cpu::frames(&program.space, &thread.registers);
    let mut levels = (0..frames.len())
        .flat_map(|depth| levels_in(program, &functions, &frames[depth..], object))
        .peekable();

    let mut calls = Vec::new();
    while let Some(level) = levels.next() {
        if let Level::Special(mut call) = level {
            call.has_plain_caller = matches!(levels.peek(), Some(Level::Plain));
            calls.push(call);
        }
    }
    calls
}

/// Whether a function that has no name has set the object's vptr through its own first argument, as
/// only a constructor or a destructor does. One that has merely inlined those got no such argument.
pub fn has_nameless_call(program: &Program, thread: &Thread, object: &Instance) -> bool {
    let space = &program.space;
    let functions = Functions::new(space);
    let frames = cpu::frames(space, &thread.registers);
    (0..frames.len().min(MAX_NAMELESS_DEPTH)).any(|depth| {
        let address = frames[depth].inside();
        may_inline_class(space, address, object)
            && space.symbols_containing(address).is_empty()
            && place_of_vptr_store(program, &functions, &frames[depth..], object)
                == Some(object.top)
            && received_this(program, &functions, &frames[depth..]) == Some(object.top)
    })
}

/// The functions in the first of `frames`, innermost first.
fn levels_in(
    program: &Program,
    functions: &Functions,
    frames: &[Frame],
    object: &Instance,
) -> Vec<Level> {
    let space = &program.space;
    let address = frames[0].inside();
    if !may_inline_class(space, address, object) {
        return vec![Level::Unknown];
    }

    let sources = source_frames(program, address);
    let mut levels: Vec<_> =
        sources.iter().map(|source| level_named(source.function.as_deref())).collect();
    if let Some(name) = own_name(program, address, object) {
        let this = received_this(program, functions, frames);
        levels.pop();
        levels.push(Level::Special(SpecialCall { name, this, has_plain_caller: false }));
    }

    // One of the object's class that has stored this very vptr tells its object by that.
    let class = object.layout.class().name.as_deref();
    for level in &mut levels {
        if let Level::Special(call @ SpecialCall { this: None, .. }) = level
            && class == Some(call.name.scope())
        {
            call.this = place_of_vptr_store(program, functions, frames, object);
        }
    }
    if levels.is_empty() { vec![Level::Unknown] } else { levels }
}

fn level_named(function: Option<&str>) -> Level {
    let Some(function) = function else { return Level::Unknown };
    match special_name(function) {
        Some(name) => Level::Special(SpecialCall { name, this: None, has_plain_caller: false }),
        None if is_mangled(function) || function == "main" => Level::Plain,
        None => Level::Unknown,
    }
}

/// The name that a frame's symbol gives it. Of folded functions, the object's own is meant.
fn own_name(program: &Program, address: u64, object: &Instance) -> Option<MemberName> {
    let symbols = program.space.symbols_containing(address);
    let names = symbols.iter().filter_map(|symbol| special_name(symbol.name));
    names.max_by_key(|name| object.layout.class().name.as_deref() == Some(name.scope()))
}

fn received_this(program: &Program, functions: &Functions, frames: &[Frame]) -> Option<u64> {
    // A function that cannot be read leaves `this` lost, like one that has overwritten it.
    let here = functions.activation(frames).ok()?;
    let this = recovered(&here.received(0))?;
    Some(program.space.arch().untagged(this))
}

fn place_of_vptr_store(
    program: &Program,
    functions: &Functions,
    frames: &[Frame],
    object: &Instance,
) -> Option<u64> {
    let space = &program.space;
    let here = functions.activation(frames).ok()?;
    let store = store_of_vptr(&here, object.layout.prefix.vptr)?;
    let place = recovered(&here.trace(store.place))?;
    Some(space.arch().untagged(place))
}
