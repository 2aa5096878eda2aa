//! Whether a stack shows that a seemingly complete object is a base that is being built or
//! destroyed.
//!
//! A class without virtual bases has one body for its complete and its base constructor, and so for
//! its destructors. That it runs says nothing, so only a derived class's frame is evidence.

use std::collections::BTreeSet;
use std::ops::Range;

use super::declared::base_offsets;
use super::finding::Refused;
use crate::abi::symbol::{class_of_metadata, identifier_as_mangled, is_type_metadata};
use crate::abi::{Class, Definition, Program};
use crate::analysis::crash::{SpecialCall, may_inline_class, special_calls, special_name};
use crate::debuggee::Thread;
use crate::debuginfo::Placement;
use crate::image::{Module, SymbolKind};
use crate::memory::instance::Instance;
use crate::memory::threads;
use crate::names::{Special, stem};
use crate::report::crash::Role;
use crate::report::evidence::RunningOn;

/// How many bytes of all stacks together are glanced at, and the bounds on each thread's share.
const GLANCE_AT_ALL: u64 = 512 << 10;
const GLANCE_AT_EACH: Range<u64> = (1 << 10)..(64 << 10);

/// malloc rounds a size up by less than this many words.
const BLOCK_SLACK_WORDS: u64 = 4;

/// How many paths through a class's bases are followed. Damaged RTTI can have vast numbers.
const MAX_BASE_PATHS: usize = 4096;

#[derive(Debug)]
pub(super) enum Standing {
    /// The object is a base of a class whose constructor or destructor is running.
    Base { derived: String, running: RunningOn },
    /// Its own is running, and nothing tells whether for itself or for a derived class.
    Undecided { running: RunningOn, is_certain: bool },
}

/// A thread's constructors and destructors, innermost first.
struct Calls {
    thread: u64,
    calls: Vec<SpecialCall>,
}

pub(super) fn standing(
    program: &Program,
    object: &Instance,
    heap_block: Option<&Range<u64>>,
) -> Result<Standing, Refused> {
    let judge = Judge { program, object, heap_block };
    let stacks = judge.stacks_worth_following(object.top);
    let based = stacks.iter().find_map(|stack| judge.as_base(stack));
    based
        .or_else(|| stacks.iter().find_map(|stack| judge.as_undecided(stack)))
        .ok_or(Refused("no stack shows a constructor or destructor that leaves it in doubt"))
}

/// Whether a constructor or destructor is running on the object, or on one around it that starts
/// no sooner than `start`. Its owner may then count as empty, though the object is in use.
pub(super) fn is_in_use(program: &Program, object: &Instance, start: u64) -> bool {
    let judge = Judge { program, object, heap_block: None };
    let stacks = judge.stacks_worth_following(start);
    let mut calls = stacks.iter().flat_map(|stack| &stack.calls);
    calls.any(|call| {
        !call.is_of_runtime() && call.this.is_some_and(|this| (start..=object.top).contains(&this))
    })
}

struct Judge<'a> {
    program: &'a Program,
    object: &'a Instance,
    heap_block: Option<&'a Range<u64>>,
}

impl Judge<'_> {
    /// Following a stack opens the file of each module on it, so that is done only on suspicion.
    fn stacks_worth_following(&self, start: u64) -> Vec<Calls> {
        let threads = threads(&self.program.space);
        let share = GLANCE_AT_ALL / threads.len().max(1) as u64;
        let share = share.clamp(GLANCE_AT_EACH.start, GLANCE_AT_EACH.end);
        let has_spare_room = self.has_spare_room();

        let mut stacks = Vec::new();
        for thread in &threads {
            let words = self.glance_at(thread, share);
            let holds_object = words.range(start..=self.object.top).next().is_some();
            let is_first_suspect = has_spare_room && thread.signal.is_some();
            if is_first_suspect
                || (has_spare_room && holds_object)
                || self.has_suspect_code(&words, holds_object)
            {
                let calls = special_calls(self.program, thread, self.object);
                stacks.push(Calls { thread: thread.id, calls });
            }
        }
        stacks
    }

    /// The values of a thread's registers, and of the innermost words on its stack.
    fn glance_at(&self, thread: &Thread, size: u64) -> BTreeSet<u64> {
        let space = &self.program.space;
        let mut words: Vec<u64> = thread.registers.general.iter().flatten().copied().collect();
        words.push(thread.registers.pc);
        if let Some(start) = thread.registers.stack_pointer(space.arch().cpu) {
            let limit = space.mapping_at(start).map_or(u64::MAX, |mapping| mapping.range.end);
            let end = start.saturating_add(size).min(limit);
            words.extend(space.arch().words(&space.bytes(start..end)));
        }
        words
            .into_iter()
            .filter(|word| *word != 0)
            .map(|word| space.arch().untagged(word))
            .collect()
    }

    /// Whether a word may be a return address in the class's constructor or destructor; or, on a
    /// stack that holds the object, in any other, which may have that one inlined.
    fn has_suspect_code(&self, words: &BTreeSet<u64>, holds_object: bool) -> bool {
        let space = &self.program.space;
        let Some(class) = &self.object.layout.class().name else { return false };
        let identifier = identifier_as_mangled(stem(class));

        // A return address follows its call, which may be the last instruction of its function.
        let code = words.iter().map(|word| word.wrapping_sub(1)).filter(|address| {
            may_inline_class(space, *address, self.object) && space.is_code(*address)
        });
        let mut symbols = code.flat_map(|address| space.symbols_containing(address));
        symbols.any(|symbol| {
            (holds_object || symbol.name.contains(&identifier))
                && special_name(symbol.name)
                    .is_some_and(|name| holds_object || name.scope() == class)
        })
    }

    /// The size of the block that the object starts.
    fn own_block_size(&self) -> Option<u64> {
        let block = self.heap_block.filter(|block| block.start == self.object.top)?;
        Some(block.end - block.start)
    }

    /// Whether it starts a block that was asked for with a greater size than its class's.
    fn has_spare_room(&self) -> bool {
        let Some(block_size) = self.own_block_size() else { return false };
        let size = self.program.size(&self.object.layout);
        size.is_some_and(|size| block_size.saturating_sub(size) >= self.slack())
    }

    fn slack(&self) -> u64 {
        BLOCK_SLACK_WORDS * self.program.space.arch().word
    }

    fn is_own(&self, call: &SpecialCall) -> bool {
        self.object.layout.class().name.as_deref() == Some(call.name.scope())
    }

    fn may_be_on_object(&self, call: &SpecialCall) -> bool {
        self.is_own(call) && call.this.is_none_or(|this| this == self.object.top)
    }

    /// The outermost derived class that is seen at work on the object.
    fn as_base(&self, stack: &Calls) -> Option<Standing> {
        let (_, derived) = stack.calls.iter().enumerate().rev().find(|(position, call)| {
            !self.is_own(call) && self.is_derived_at_work(call, &stack.calls[..*position])
        })?;
        let running = RunningOn { thread: stack.thread, role: role_of(derived) };
        Some(Standing::Base { derived: derived.name.scope().to_owned(), running })
    }

    /// `inner` are the calls that `call` has led to.
    fn is_derived_at_work(&self, call: &SpecialCall, inner: &[SpecialCall]) -> bool {
        let class = call.name.scope();
        if let Some(this) = call.this {
            let Some(offset) = self.object.top.checked_sub(this) else { return false };
            let is_in_same_block = self.heap_block.is_none_or(|block| block.contains(&this));
            return is_in_same_block && self.offsets_as_base_of(class).contains(&offset);
        }

        // Where `this` is lost, the block must have the size of that class and not of this one.
        let Some(block_size) = self.own_block_size() else { return false };
        if !self.has_spare_room() || !inner.iter().any(|callee| self.may_be_on_object(callee)) {
            return false;
        }
        self.definitions_of(class).any(|derived| {
            block_size.checked_sub(derived.class.size).is_some_and(|spare| spare < self.slack())
                && base_offsets(self.program, &derived, self.object).contains(&0)
        })
    }

    fn as_undecided(&self, stack: &Calls) -> Option<Standing> {
        let own: Vec<_> = stack.calls.iter().filter(|call| self.may_be_on_object(call)).collect();
        let outermost = own.last()?;
        let is_certain = own.iter().any(|call| call.this.is_some());

        // Only a complete object is deleted. A derived class's constructor has work left to do, so
        // it cannot leave by a tail call, and debug info would show it among the callers.
        let is_complete = match outermost.name.special? {
            Special::DeletingDestructor => true,
            Special::Constructor => outermost.has_plain_caller,
            Special::CompleteDestructor => false,
        };
        if is_complete {
            return None;
        }
        let running = RunningOn { thread: stack.thread, role: role_of(outermost) };
        Some(Standing::Undecided { running, is_certain })
    }

    /// The modules whose frames were named.
    fn modules(&self) -> impl Iterator<Item = &Module> {
        let space = &self.program.space;
        let modules = space.modules().iter();
        modules.filter(|module| may_inline_class(space, module.base(), self.object))
    }

    fn definitions_of(&self, class: &str) -> impl Iterator<Item = Definition> {
        self.modules().filter_map(move |module| {
            let debug_info = self.program.debug_info_of(module)?;
            let class = debug_info.class_anywhere(class, self.program.reach)?;
            Some(Definition { debug_info, class })
        })
    }

    /// Where a class of this name has the object's class as a base, by RTTI or else by debug info.
    fn offsets_as_base_of(&self, class: &str) -> Vec<u64> {
        let identifier = identifier_as_mangled(stem(class));
        let is_of_class = |symbol: &str| {
            is_type_metadata(symbol)
                && symbol.contains(&identifier)
                && class_of_metadata(symbol).as_deref() == Some(class)
        };
        let mut symbols =
            self.modules().flat_map(|module| module.symbols_where(SymbolKind::Data, is_of_class));
        if let Some(derived) = symbols.find_map(|symbol| self.program.class_at(symbol.address)) {
            return fixed_offsets(&derived, self.object.layout.class());
        }
        let definitions = self.definitions_of(class);
        definitions.flat_map(|derived| base_offsets(self.program, &derived, self.object)).collect()
    }
}

/// The offsets of `wanted` in `derived`, along paths with no virtual base.
fn fixed_offsets(derived: &Class, wanted: &Class) -> Vec<u64> {
    let mut offsets = Vec::new();
    let mut pending = vec![(derived, 0_u64)];
    for _ in 0..MAX_BASE_PATHS {
        let Some((class, start)) = pending.pop() else { break };
        for base in class.direct_bases() {
            let Placement::Fixed { offset } = base.placement else { continue };
            let base_start = start.wrapping_add_signed(offset);
            if base.class.is(wanted) {
                offsets.push(base_start);
            }
            pending.push((&base.class, base_start));
        }
    }
    offsets
}

fn role_of(call: &SpecialCall) -> Role {
    if call.name.is_destructor() { Role::Destructor } else { Role::Constructor }
}
