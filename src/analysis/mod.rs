//! The questions, one to a file or directory. Each turns what `abi` reads into a report.

pub mod call;
pub mod census;
pub mod check;
pub mod class;
pub mod crash;
mod describe;
pub mod diff;
mod instance;
pub mod layout;
mod limits;
mod lookup;
mod members;
pub mod operand;
pub mod show;
mod stacks;
mod verdict;

use std::sync::OnceLock;

use crate::abi::Program;
use crate::heap::Heap;
use crate::image::AddressSpace;

/// A program together with its allocator's state.
pub struct Inspector<'a> {
    pub program: &'a Program,
    pub space: &'a AddressSpace,
    pub heap: Heap<'a>,
    stacks: OnceLock<Vec<stacks::Stack>>,
}

impl<'a> Inspector<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self {
            program,
            space: &program.space,
            heap: Heap::new(&program.space),
            stacks: OnceLock::new(),
        }
    }
}
