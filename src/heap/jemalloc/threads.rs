//! What the threads were doing when the program stopped.

use super::presence;
use crate::debuggee::Caveat;
use crate::heap::Unchecked;
use crate::image::{AddressSpace, Module};

/// Whether some thread may be changing jemalloc's state as it is read.
pub fn unstopped(space: &AddressSpace) -> Option<Unchecked> {
    let is_running = |caveat: &Caveat| matches!(caveat, Caveat::RunningThreads(_));
    space.debuggee().caveats().iter().any(is_running).then_some(Unchecked::RunningThreads)
}

/// Whether a thread was running jemalloc's code, where blocks pass between the slabs and a cache
/// without being in either. Only a library of its own shows which code that is.
pub fn is_any_inside(space: &AddressSpace, module: &Module) -> bool {
    let code = module.range();
    // Without a list of threads, the locks are the only sign.
    presence::is_library(module)
        && space
            .threads()
            .is_ok_and(|threads| threads.iter().any(|thread| code.contains(&thread.registers.pc)))
}
