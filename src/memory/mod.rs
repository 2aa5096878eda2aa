//! What lies where in a program's memory: its heap, its stacks, and the objects in them.

pub mod instance;
pub mod scan;
mod stacks;

use std::sync::OnceLock;

use crate::heap::Heap;
use crate::image::AddressSpace;

/// An address space, and what has been learnt of its heap and its stacks.
pub struct Memory<'a> {
    space: &'a AddressSpace,
    pub heap: Heap<'a>,
    stacks: OnceLock<Vec<stacks::Stack>>,
}

impl<'a> Memory<'a> {
    /// Reads nothing until it is asked.
    pub fn new(space: &'a AddressSpace) -> Self {
        Self { space, heap: Heap::new(space), stacks: OnceLock::new() }
    }
}
