//! gperftools' tcmalloc, in 64-bit programs with its usual pages of 8 KiB.
//!
//! Its memory is divided into *spans* of pages, which a page map finds by address. A span is free,
//! or one large block, or cut into blocks of one size class. A free block of a class is on its
//! span's list, in a batch of the class's central list, or in a thread's cache.
//!
//! Its variables are hidden, so each is found by its contents and checked against the others.

mod central;
mod classes;
mod debug_variant;
mod fields;
mod lists;
mod metadata;
mod page_heap;
mod page_map;
mod span;
mod state;
mod thread_caches;

use std::ops::Range;
use std::sync::OnceLock;

use tracing::debug;

use super::runs::{Contents, Found, Run, RunReader};
use super::{FindThreadLocals, Unchecked};
use crate::debuggee::{Caveat, Thread};
use crate::image::AddressSpace;
use span::Span;
use state::State;

const LIBRARY_NAME: &str = "libtcmalloc";
const DEBUG_VARIANT: Unchecked = Unchecked::OtherAllocator("tcmalloc_debug");

pub(super) struct Tcmalloc<'a> {
    state: State<'a>,
    metadata: OnceLock<Vec<Range<u64>>>,
}

impl Tcmalloc<'_> {
    /// Such a thread may hold blocks that it has taken off one list and not yet put on the next.
    /// Where tcmalloc is part of the executable, only its locks and counts can show that.
    fn has_thread_inside(&self) -> bool {
        let space = self.state.space;
        let Some(home) = space.module_at(self.state.central.range().start) else { return false };
        if home.is_executable || !home.name().contains(LIBRARY_NAME) {
            return false;
        }
        let is_inside = |thread: &Thread| home.range().contains(&thread.registers.pc);
        space.threads().is_ok_and(|threads| threads.iter().any(is_inside))
    }
}

impl<'a> RunReader<'a> for Tcmalloc<'a> {
    const LINKS_FREE_BLOCKS: bool = true;

    fn find(space: &'a AddressSpace, _: FindThreadLocals) -> Result<Option<Self>, Unchecked> {
        let mut names = space.modules().iter().map(|module| module.name());
        let library = names.find(|name| name.contains(LIBRARY_NAME));
        if library.as_ref().is_some_and(|name| name.contains("_debug")) {
            return Err(DEBUG_VARIANT);
        }
        let Some((home, central)) = central::find(space) else {
            return match library {
                Some(_) => Err(Unchecked::OtherAllocator("tcmalloc")),
                None => Ok(None),
            };
        };
        debug!("tcmalloc's central lists are at {:#x}", central.range().start);
        let state = State::read(space, home, central)?;
        if debug_variant::is_in_use(&state)? {
            return Err(DEBUG_VARIANT);
        }
        Ok(Some(Self { state, metadata: OnceLock::new() }))
    }

    fn regions(&self) -> &[Range<u64>] {
        &self.state.regions
    }

    fn metadata(&self) -> &[Range<u64>] {
        self.metadata.get_or_init(|| metadata::find(&self.state))
    }

    fn run_at(&self, address: u64) -> Result<Option<Run>, Unchecked> {
        let run = self.state.span_at(address)?.run(&self.state.classes)?;
        Ok(run.range.contains(&address).then_some(run))
    }

    fn runs(&self) -> Found<Run> {
        let mut items = Vec::new();
        let mut gap = None;
        for span in self.state.spans() {
            match span.and_then(|span| span.run(&self.state.classes)) {
                Ok(run) => items.push(run),
                Err(reason) => gap = Some(reason),
            }
        }
        Found { items, gap }
    }

    fn free_in(&self, run: &Run) -> Found<u64> {
        let mut free = Found { items: Vec::new(), gap: None };
        if let Contents::Blocks { size, descriptor } = run.contents {
            match Span::read(self.state.space, descriptor) {
                Some(span) => lists::add_list_of_span(&self.state, &span, run, size, &mut free),
                None => free.gap = Some(Unchecked::BrokenLists),
            }
        }
        free
    }

    fn cached(&self) -> Found<u64> {
        let mut free = Found { items: Vec::new(), gap: None };
        thread_caches::add_free_blocks(&self.state, &mut free);
        central::add_batches(&self.state, &mut free);

        if self.has_thread_inside() {
            free.gap = Some(Unchecked::ArenaLocked);
        }
        let caveats = self.state.space.debuggee().caveats();
        if caveats.iter().any(|caveat| matches!(caveat, Caveat::RunningThreads(_))) {
            free.gap = Some(Unchecked::RunningThreads);
        }
        free
    }
}
