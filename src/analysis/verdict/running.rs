//! Whether a stack shows that a seemingly complete object is a base that is being built or
//! destroyed.
//!
//! A class without virtual bases has one body for its complete and its base constructor, and so for
//! its destructors. That it runs says nothing, so only a derived class's frame is evidence.

use std::ops::Range;

use super::block::is_block_for;
use super::declared::base_offsets;
use super::finding::Refused;
use super::glance::{self, Glance};
use crate::abi::symbol::{class_of_metadata, identifier_as_mangled, is_type_metadata};
use crate::abi::{Class, Definition, Program};
use crate::analysis::crash::{SpecialCall, has_nameless_call, may_inline_class, special_calls};
use crate::debuginfo::Placement;
use crate::image::{Module, SymbolKind};
use crate::memory::instance::Instance;
use crate::names::{Special, stem};
use crate::report::crash::Role;
use crate::report::evidence::RunningOn;

/// How many paths through a class's bases are followed. Damaged RTTI can have vast numbers.
const MAX_BASE_PATHS: usize = 4096;

#[derive(Debug)]
pub(super) enum Standing {
    /// The object is a base of a class whose constructor or destructor is running.
    Base { derived: String, running: RunningOn },
    /// Its own is running, and nothing tells whether for itself or for a derived class.
    Undecided { running: RunningOn, is_certain: bool },
    /// The same, where the function has no name to tell its role by.
    Nameless { thread: u64 },
}

/// Whether an object is in use, though its `shared_ptr`, optional or variant counts as empty. They
/// do so from before its constructor returns, and from before its destructor starts.
#[derive(Debug)]
pub(super) enum Use {
    None,
    Certain,
    /// Its class's constructor or destructor is running, on an object that is lost.
    Possible(RunningOn),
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
    let has_spare_room = judge.has_spare_room();

    let mut undecided = None;
    for glance in glance::at_threads(&program.space) {
        let holds_object = glance.holds(&(object.top..=object.top));
        let has_crashed = glance.thread.signal.is_some_and(|signal| signal.is_fatal());
        let is_suspect = (has_spare_room && (holds_object || has_crashed))
            || glance.may_run_on(&program.space, object);
        if is_suspect {
            let stack = judge.follow(&glance);
            if let Some(standing) = judge.as_base(&stack) {
                return Ok(standing);
            }
            undecided = undecided.or(judge.as_undecided(&stack));
        }
        if undecided.is_none() && holds_object && has_crashed && judge.has_nameless_call(&glance) {
            undecided = Some(Standing::Nameless { thread: glance.thread.id });
        }
    }
    undecided.ok_or(Refused("no stack shows a constructor or destructor that leaves it in doubt"))
}

/// Looks for a constructor or destructor on the object, or on one around it from `start` on.
pub(super) fn use_of(program: &Program, object: &Instance, start: u64) -> Use {
    let judge = Judge { program, object, heap_block: None };
    let payload = start..=object.top;

    let mut found = Use::None;
    for glance in glance::at_threads(&program.space) {
        if !glance.is_first && !glance.holds(&payload) && !glance.may_run_on(&program.space, object)
        {
            continue;
        }
        for call in judge.follow(&glance).calls {
            match call.this {
                Some(this) if payload.contains(&this) && !call.is_of_runtime() => {
                    return Use::Certain;
                }
                None if judge.is_own(&call) => {
                    let running = RunningOn { thread: glance.thread.id, role: role_of(&call) };
                    found = Use::Possible(running);
                }
                _ => {}
            }
        }
        if judge.has_nameless_call(&glance) {
            return Use::Certain;
        }
    }
    found
}

struct Judge<'a> {
    program: &'a Program,
    object: &'a Instance,
    heap_block: Option<&'a Range<u64>>,
}

impl Judge<'_> {
    fn follow(&self, glance: &Glance) -> Calls {
        let calls = special_calls(self.program, &glance.thread, self.object);
        Calls { thread: glance.thread.id, calls }
    }

    fn has_nameless_call(&self, glance: &Glance) -> bool {
        let home = self.program.space.module_at(self.object.layout.prefix.vptr);
        let is_stripped =
            home.and_then(Module::image).is_some_and(|image| !image.has_all_symbols());
        is_stripped && has_nameless_call(self.program, &glance.thread, self.object)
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
        size.is_some_and(|size| size < block_size && !is_block_for(self.program, block_size, size))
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
            is_block_for(self.program, block_size, derived.class.size)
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
