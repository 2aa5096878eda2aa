//! What the write means that a watchpoint has just stopped at.

use anyhow::Result;

use crate::abi::{Class, Program};
use crate::analysis::crash::special_name;
use crate::analysis::describe;
use crate::analysis::source::site::{is_in_runtime, site, source_frames};
use crate::analysis::verdict::released_at;
use crate::cpu::{self, Frame};
use crate::image::AddressSpace;
use crate::memory::Memory;
use crate::names::MemberName;
use crate::report::stops::{Change, StopRefusal, Subject, VptrWrite};
use crate::report::{Address, SCHEMA};
use crate::runtime::abort::is_deallocator;

/// How deep below `free` an allocator's own functions go.
const MAX_ALLOCATOR_DEPTH: usize = 6;

/// One vptr of an object, as it was when the watch began.
#[derive(Clone, Copy)]
pub struct Watched {
    pub top: u64,
    pub offset: i64,
    pub primary_vptr: u64,
    /// An earlier stop has seen it freed.
    pub was_freed: bool,
}

pub fn explain_write(program: &Program, watched: Watched, thread: u64) -> Result<VptrWrite> {
    let space = &program.space;
    let threads = space.threads()?;
    let thread = threads.iter().find(|own| own.id == thread).ok_or(StopRefusal::ThreadGone)?;
    // A watchpoint stops after its instruction, just as a caller stands after its call.
    let before = |frame: &Frame| frame.registers.pc.wrapping_sub(1);
    let calls: Vec<_> = cpu::frames(space, &thread.registers).iter().map(before).collect();

    let address = space.arch().offset(watched.top, watched.offset);
    let value = space.word(address).map_err(|_| StopRefusal::Unreadable)?;
    let old = program.prefix(watched.primary_vptr).ok().map(|prefix| prefix.class);
    let new = program.prefix(value).ok().map(|prefix| prefix.class);

    let freeing = calls.iter().take(MAX_ALLOCATOR_DEPTH).rposition(|call| frees(space, *call));
    let is_given_up =
        || watched.was_freed || released_at(program, &Memory::new(space), address).is_some();
    let special = new.as_ref().and_then(|_| special_at(program, calls[0]));
    let change = match (&new, special) {
        _ if freeing.is_some() && !watched.was_freed => Change::Freed,
        _ if is_given_up() => Change::Reused,
        (_, Some(name)) if name.is_destructor() => Change::Destroyed,
        (_, Some(_)) => Change::Constructed,
        (Some(new), None) if old.as_ref().is_some_and(|old| has_base(old, new)) => {
            Change::BecameBase
        }
        (Some(_), None) => Change::Replaced,
        (None, None) => Change::Overwritten,
    };

    let past_free = freeing.map_or(0, |depth| depth + 1);
    let own = (past_free..calls.len()).find(|depth| !is_in_runtime(space, calls[*depth]));
    let callee = own.and_then(|own| own.checked_sub(1));
    Ok(VptrWrite {
        schema: SCHEMA,
        watched: Subject {
            class: old.map_or_else(|| "object".into(), |class| class.label()),
            address: Address(watched.top),
        },
        offset: watched.offset,
        change,
        value: Address(value),
        new_type: new.map(|class| class.label()),
        writer: site(program, calls[own.unwrap_or(0)]),
        through: callee.and_then(|callee| name_or_module(space, calls[callee])),
    })
}

fn frees(space: &AddressSpace, address: u64) -> bool {
    let (Some((name, _)), Some(module)) =
        (describe::sole_name(space, address), space.module_at(address))
    else {
        return false;
    };
    is_deallocator(&name, module)
}

/// The constructor or destructor whose own code is at the address. One that has merely called or
/// inlined the writer does not count.
fn special_at(program: &Program, address: u64) -> Option<MemberName> {
    let innermost = source_frames(program, address).into_iter().next();
    match innermost.and_then(|frame| frame.function) {
        Some(function) => special_name(&function),
        None => {
            let symbols = program.space.symbols_containing(address);
            symbols.iter().find_map(|symbol| special_name(symbol.name))
        }
    }
}

fn has_base(class: &Class, wanted: &Class) -> bool {
    class.all_bases().iter().any(|base| base.class.is(wanted))
}

/// The variants of `memcpy` and its like have no symbols in an installed library.
fn name_or_module(space: &AddressSpace, address: u64) -> Option<String> {
    match describe::sole_name(space, address) {
        Some((name, _)) => Some(name),
        None => Some(space.module_at(address)?.name()),
    }
}
