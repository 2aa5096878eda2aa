//! A quick look at each thread's registers and innermost stack words.
//!
//! Following a stack opens the file of each module on it, and reads debug info for each frame. The
//! words alone tell which few threads can be worth that.

use std::ops::RangeInclusive;

use crate::abi::symbol::identifier_as_mangled;
use crate::analysis::crash::{may_inline_class, special_name};
use crate::debuggee::Thread;
use crate::image::{AddressSpace, Module};
use crate::memory::instance::Instance;
use crate::memory::threads;
use crate::names::stem;

/// How many bytes of all stacks together are read, and the bounds on each thread's share.
const ALL_STACKS: u64 = 256 << 10;
const LEAST_SHARE: u64 = 512;
const GREATEST_SHARE: u64 = 64 << 10;

pub(super) struct Glance {
    pub thread: Thread,
    /// It is the first thread, which is the one that took a signal if any did.
    pub is_first: bool,
    words: Vec<u64>,
}

pub(super) fn at_threads(space: &AddressSpace) -> impl Iterator<Item = Glance> {
    let threads = threads(space);
    let share = (ALL_STACKS / threads.len().max(1) as u64).clamp(LEAST_SHARE, GREATEST_SHARE);
    threads.into_iter().enumerate().map(move |(position, thread)| {
        let is_first = position == 0;
        let words = words_of(space, &thread, if is_first { GREATEST_SHARE } else { share });
        Glance { thread, is_first, words }
    })
}

fn words_of(space: &AddressSpace, thread: &Thread, stack_bytes: u64) -> Vec<u64> {
    let mut words: Vec<u64> = thread.registers.general.iter().flatten().copied().collect();
    words.push(thread.registers.pc);
    if let Some(start) = thread.registers.stack_pointer(space.arch().cpu) {
        let limit = space.mapping_at(start).map_or(u64::MAX, |mapping| mapping.range.end);
        let end = start.saturating_add(stack_bytes).min(limit);
        words.extend(space.arch().words(&space.bytes(start..end)));
    }
    words.into_iter().filter(|word| *word != 0).map(|word| space.arch().untagged(word)).collect()
}

impl Glance {
    pub fn holds(&self, addresses: &RangeInclusive<u64>) -> bool {
        self.words.iter().any(|word| addresses.contains(word))
    }

    /// Whether a word may be a return address in a constructor or destructor of the object's class;
    /// or, if the thread holds the object, in any other, which may have that one inlined.
    pub fn may_run_on(&self, space: &AddressSpace, object: &Instance) -> bool {
        let Some(class) = &object.layout.class().name else { return false };
        let identifier = identifier_as_mangled(stem(class));
        let holds_object = self.holds(&(object.top..=object.top));

        // The executable may have a library's inline code, but is not opened for that chance alone.
        let home = space.module_at(object.layout.prefix.vptr).map(Module::range);
        let is_named = |address: &u64| {
            home.as_ref().is_some_and(|home| home.contains(address))
                || (holds_object && may_inline_class(space, *address, object))
        };
        let is_suspect = |symbol: &str| {
            if holds_object {
                return special_name(symbol).is_some();
            }
            symbol.contains(&identifier)
                && special_name(symbol).is_some_and(|name| name.scope() == class)
        };

        // A call may be the last instruction of its function, and a stop may be at the first.
        let calls = self.words.iter().map(|word| word.wrapping_sub(1));
        let places = calls.chain([self.thread.registers.pc]);
        let code = places.filter(is_named).filter(|address| space.is_code(*address));
        code.flat_map(|address| space.symbols_containing(address))
            .any(|symbol| is_suspect(symbol.name))
    }
}
