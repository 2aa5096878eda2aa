//! Where the stacks are, and which parts of them hold only the remains of calls that have returned.

mod borrowed;
mod descriptors;
mod find;
mod returned;

use std::ops::Range;
use std::sync::OnceLock;

pub use descriptors::LEAST_STACK_SIZE;
pub(super) use descriptors::{blocks_of_running_threads, descriptor_of};
pub(super) use find::find;

use crate::debuggee::Registers;
use crate::image::AddressSpace;

/// What has been learnt of one stack.
pub(super) struct Record {
    thread: Option<u64>,
    range: Range<u64>,
    state: State,
}

impl Record {
    /// Gives a thread earlier registers, if this is its own stack.
    pub fn rewind(&mut self, thread: u64, earlier: &Registers) {
        if self.thread == Some(thread) && matches!(self.state, State::Running { .. }) {
            let registers = Box::new(earlier.clone());
            self.state = State::Running { registers, lowest_in_use: OnceLock::new() };
        }
    }
}

enum State {
    /// It is the own stack of a thread that has these registers.
    Running {
        registers: Box<Registers>,
        /// Finding this takes a walk through all the frames, so it waits until it is needed.
        lowest_in_use: OnceLock<Option<u64>>,
    },
    /// Its thread has ended. glibc keeps such stacks for the next one.
    Ended,
    /// A thread is running on it, but other things may lie below its frames.
    Borrowed { stack_pointer: u64 },
    /// Its thread's registers are not known.
    Opaque,
}

/// What is at an address within a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackUse {
    /// A frame that is running, or is suspended.
    InUse,
    /// The remains of a call that has returned, or of a thread that has ended.
    Unused,
    /// No frame is known to reach it, but the frames cannot all be followed. The thread may be on a
    /// fibre and have left suspended ones here, or its registers may be unknown.
    InDoubt,
}

/// All of a program's stacks.
#[derive(Clone, Copy)]
pub struct Stacks<'a> {
    pub(super) space: &'a AddressSpace,
    pub(super) records: &'a [Record],
}

pub struct Stack<'a> {
    /// `None` if its thread has ended or is not known.
    pub thread: Option<u64>,
    /// Once its thread has ended, this includes the thread-local data.
    pub range: Range<u64>,
    state: &'a State,
    space: &'a AddressSpace,
}

impl<'a> Stacks<'a> {
    pub fn iter(self) -> impl Iterator<Item = Stack<'a>> + Clone {
        self.records.iter().map(move |Record { thread, range, state }| Stack {
            thread: *thread,
            range: range.clone(),
            state,
            space: self.space,
        })
    }
}

impl Stack<'_> {
    /// Whether its range is only a guess from the frames of a fibre or a signal handler.
    pub fn is_borrowed(&self) -> bool {
        matches!(self.state, State::Borrowed { .. })
    }

    /// Whether an address is proved to be among the remains of calls that have returned.
    pub fn is_unused_at(&self, address: u64) -> bool {
        self.range.contains(&address) && self.use_at(address) == StackUse::Unused
    }

    /// For an address within its range.
    pub fn use_at(&self, address: u64) -> StackUse {
        let (registers, lowest_in_use) = match self.state {
            State::Ended => return StackUse::Unused,
            State::Borrowed { stack_pointer } if address >= *stack_pointer => {
                return StackUse::InUse;
            }
            State::Borrowed { .. } | State::Opaque => return StackUse::InDoubt,
            State::Running { registers, lowest_in_use } => (registers, lowest_in_use),
        };
        let stack_pointer = registers
            .stack_pointer(self.space.arch().cpu)
            .filter(|pointer| self.range.contains(pointer));
        if stack_pointer.is_some_and(|pointer| address >= pointer) {
            return StackUse::InUse;
        }
        match lowest_in_use
            .get_or_init(|| returned::lowest_in_use(self.space, registers, &self.range))
        {
            Some(lowest) if address < *lowest => StackUse::Unused,
            Some(_) => StackUse::InUse,
            None => StackUse::InDoubt,
        }
    }
}
