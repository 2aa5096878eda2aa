//! What lies where in a program's memory: its heap, its stacks, and the objects in them.

pub mod exceptions;
pub mod instance;
pub mod scan;
mod stacks;
mod thread_locals;

use std::sync::OnceLock;

pub use stacks::{LEAST_STACK_SIZE, Stack, StackUse, Stacks};
pub use thread_locals::{is_loaders_table, thread_with_local_at};

use crate::debuggee::{Registers, Thread};
use crate::heap::Heap;
use crate::image::AddressSpace;

/// An address space, and what has been learnt of its heap and its stacks.
pub struct Memory<'a> {
    space: &'a AddressSpace,
    pub heap: Heap<'a>,
    stacks: OnceLock<Vec<stacks::Record>>,
    /// A thread, and the registers that it is taken to have in place of its present ones.
    rewound: Option<(u64, Registers)>,
}

impl<'a> Memory<'a> {
    /// Reads nothing until it is asked.
    pub fn new(space: &'a AddressSpace) -> Self {
        Self {
            space,
            heap: Heap::new(space, thread_locals::areas),
            stacks: OnceLock::new(),
            rewound: None,
        }
    }

    /// As it was when a signal interrupted a thread at these registers. The frames of the handler
    /// have since taken the place of calls that had returned.
    pub fn before_handler(space: &'a AddressSpace, thread: u64, registers: Registers) -> Self {
        Self { rewound: Some((thread, registers)), ..Self::new(space) }
    }

    pub fn space(&self) -> &'a AddressSpace {
        self.space
    }

    /// Those of running threads, and those that ended threads have left.
    pub fn stacks(&self) -> Stacks<'_> {
        let records = self.stacks.get_or_init(|| {
            let mut records = stacks::find(self.space, &self.heap);
            if let Some((thread, registers)) = &self.rewound {
                records.iter_mut().for_each(|record| record.rewind(*thread, registers));
            }
            records
        });
        Stacks { space: self.space, records }
    }
}

/// A program's threads. A source that cannot list them has none to offer, and the log says why.
pub fn threads(space: &AddressSpace) -> Vec<Thread> {
    space.threads().unwrap_or_else(|error| {
        tracing::debug!(error = ?error.to_string(), "the threads cannot be listed");
        Vec::new()
    })
}
