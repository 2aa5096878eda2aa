//! Reading a process in passes, so that it is stopped only while its changing memory is read.
//!
//! The first pass reads the process as it runs. Its answer is thrown away, but it loads the files
//! and debug info that the answer needs, and shows which pages that is made from. The next pass
//! stops the process, copies those pages, and soon lets it go. If the answer then needs a page that
//! was not copied, it would mix two moments, so there is another pass, with a longer stop.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tracing::debug;

use super::copy::Reads;
use super::{Access, LocalProcess};
use crate::debuggee::Debuggee;
use crate::host::process::{Process, Recollection};
use crate::host::tracer::Tracer;

/// How long a pass keeps the process stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stop {
    Never,
    /// For the copy, and then at most this long, in which the pass can read what it did not expect.
    Briefly(Duration),
    /// Until the pass ends, or finds that it has slow work to do.
    WhileReading,
    /// Until the pass ends. Its answer always stands.
    Throughout,
}

const PASSES: [Stop; 8] = [
    Stop::Never,
    Stop::Briefly(Duration::from_millis(3)),
    Stop::Briefly(Duration::from_millis(3)),
    Stop::Briefly(Duration::from_millis(30)),
    Stop::WhileReading,
    Stop::WhileReading,
    Stop::WhileReading,
    Stop::Throughout,
];

/// What becomes of a pass's outcome, be that an answer or an error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    Stands,
    MustBeRepeated,
}

/// One command's passes over a process.
#[derive(Default)]
pub struct Visit {
    /// An index into [`PASSES`].
    pass: Cell<usize>,
    /// `None` until this pass opens a process.
    reads: RefCell<Option<Arc<Reads>>>,
    earlier_reads: RefCell<Arc<Reads>>,
    recollection: Arc<Recollection>,
}

impl Visit {
    pub fn is_first_pass(&self) -> bool {
        self.pass.get() == 0
    }

    /// The process, as this pass is to see it. It is free once the result is dropped.
    pub fn open(&self, pid: u32) -> Result<Box<dyn Debuggee>> {
        let reads = Arc::<Reads>::default();
        self.reads.replace(Some(reads.clone()));
        let access = Access { reads, recollection: self.recollection.clone(), ..Access::default() };

        let process = match self.stop() {
            Stop::Never => LocalProcess::open(Process::running(pid), access),
            _ => self.open_stopped(pid, access),
        };
        Ok(Box::new(process.with_context(|| format!("cannot attach to process {pid}"))?))
    }

    /// Judges the pass that has just run, and gets ready for the next.
    pub fn end_pass(&self) -> Pass {
        let Some(reads) = self.reads.take() else { return Pass::Stands };
        if self.stop() != Stop::Never && !reads.has_seen_it_run() {
            return Pass::Stands;
        }

        self.pass.update(|pass| pass + 1);
        while reads.is_too_much_to_copy() && matches!(self.stop(), Stop::Briefly(_)) {
            self.pass.update(|pass| pass + 1);
        }
        debug!(stop = ?self.stop(), "that pass read a running process, so another follows");
        self.earlier_reads.replace(reads);
        Pass::MustBeRepeated
    }

    fn stop(&self) -> Stop {
        PASSES[self.pass.get()]
    }

    fn open_stopped(&self, pid: u32, access: Access) -> Result<LocalProcess> {
        let tracer = Tracer::stop(pid)?;
        let threads = tracer.tracees().len();
        let process = Process::new(tracer.live_thread());
        let process = LocalProcess::open(process, Access { tracer: Some(tracer), ..access })?;
        let tracer = process.memory.tracer().expect("it was opened with one");

        if self.stop() != Stop::Throughout {
            tracer.release_for_slow_work();
        }
        if let Stop::Briefly(time) = self.stop() {
            process.memory.copy_ahead(&self.earlier_reads.borrow());
            tracer.release_after(time);
        }
        debug!(pid, threads, "stopped the process");
        Ok(process)
    }
}
