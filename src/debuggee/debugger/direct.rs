//! Deciding whether a debugger's core or process can be read without the debugger.

use std::fmt;
use std::path::Path;

use tracing::debug;

use super::{HeldProgram, Link};
use crate::debuggee::process::LocalProcess;
use crate::debuggee::{Debuggee, dump};
use crate::host::process::is_traced_by_our_parent;

/// How much of a stack is compared to tell two cores apart.
const STACK_SAMPLE_SIZE: usize = 256;

/// Why the program must be read through the debugger.
enum Obstacle {
    CannotOpen(anyhow::Error),
    CoreWasReplaced,
    /// The id of a remote or emulated process means nothing here, or means another process.
    NotLocal,
    MayNotReadMemory,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::CannotOpen(error) => write!(out, "{error:#}"),
            Self::CoreWasReplaced => write!(out, "the file is not the one that the debugger read"),
            Self::NotLocal => write!(out, "the debugger traces no process with that id here"),
            Self::MayNotReadMemory => write!(out, "vtbl finds no module in its memory"),
        }
    }
}

/// The debugger's core or process as a debuggee of our own, if it can be that.
pub(super) fn open(link: &dyn Link, program: &HeldProgram) -> Option<Box<dyn Debuggee>> {
    let (source, outcome) = match &program.core {
        Some(path) => ("core", open_core(link, path)),
        None => ("process", open_process(link, program.pid)),
    };
    match outcome {
        Ok(debuggee) => {
            debug!(pid = program.pid, "reading the {source} directly");
            Some(debuggee)
        }
        Err(obstacle) => {
            let reason = obstacle.to_string();
            debug!(pid = program.pid, ?reason, "reading the {source} through the debugger");
            None
        }
    }
}

fn open_core(link: &dyn Link, path: &Path) -> Result<Box<dyn Debuggee>, Obstacle> {
    let core = dump::open(path).map_err(Obstacle::CannotOpen)?;
    if differs_from_debuggers(&*core, link) {
        return Err(Obstacle::CoreWasReplaced);
    }
    Ok(core)
}

/// Compares the top of the first thread's stack, which differs from run to run. A core that does
/// not hold it cannot be told from the debugger's.
fn differs_from_debuggers(core: &dyn Debuggee, link: &dyn Link) -> bool {
    let Ok(threads) = core.threads() else { return false };
    let Some(first) = threads.first() else { return false };
    let Some(stack) = first.registers.stack_pointer(core.arch().cpu) else { return false };

    let mut ours = [0; STACK_SAMPLE_SIZE];
    if core.read(stack, &mut ours).is_err() {
        return false;
    }
    link.read(stack, ours.len()).is_none_or(|theirs| theirs != ours)
}

fn open_process(link: &dyn Link, pid: u32) -> Result<Box<dyn Debuggee>, Obstacle> {
    if !is_traced_by_our_parent(pid) {
        return Err(Obstacle::NotLocal);
    }
    let memory = match link.open_memory(pid) {
        Ok(memory) => Some(memory),
        Err(error) => {
            debug!(%error, "trying to read the process with vtbl's own rights");
            None
        }
    };
    let process = LocalProcess::stopped_by_debugger(pid, memory).map_err(Obstacle::CannotOpen)?;
    // Without the right to read its memory, no module is found.
    if process.modules().is_empty() {
        return Err(Obstacle::MayNotReadMemory);
    }
    Ok(Box::new(process))
}
