//! Each thread's cache of freed chunks, which glibc has had since 2.26.
//!
//! A block is a cache because malloc's own thread-local variable points at it, and never because
//! it looks like one. The arenas count the threads that use them, which tells whether all have
//! been found.

mod cache;
mod unlisted;
mod variables;

use std::collections::BTreeSet;
use std::ops::Range;

use tracing::debug;

pub use cache::{SMALL_CLASSES, Tcache, small_class_of};
use unlisted::Seeker;
use variables::{Cache, Variables};

use super::state::State;
use crate::debuggee::{Caveat, Thread};
use crate::heap::{FindThreadLocals, Unchecked};

#[derive(Default)]
pub struct Tcaches {
    /// In address order.
    pub found: Vec<Tcache>,
    /// Why there may be more.
    pub gap: Option<Unchecked>,
}

impl Tcaches {
    /// Whether an address is in one of the structs themselves.
    pub fn contains(&self, address: u64) -> bool {
        let after = self.found.partition_point(|tcache| tcache.range.start <= address);
        self.found[..after].last().is_some_and(|tcache| tcache.range.contains(&address))
    }
}

pub fn find(state: &State, find_thread_locals: FindThreadLocals) -> Tcaches {
    let caveats = state.chunks.space.debuggee().caveats();
    let mut finder = Finder { state, tcaches: Tcaches::default(), users: BTreeSet::new() };

    if may_have_caches(state) {
        if let Err(reason) = finder.add_listed_threads(&caveats) {
            finder.add_unlisted_threads(find_thread_locals);
            if !finder.has_all_users() {
                finder.tcaches.gap = Some(reason);
            }
        }
        finder.add_caches_left_by_fork();
    }

    let mut tcaches = finder.tcaches;
    if caveats.iter().any(|caveat| matches!(caveat, Caveat::RunningThreads(_))) {
        tcaches.gap = Some(Unchecked::RunningThreads);
    }
    tcaches.found.sort_by_key(|tcache| tcache.range.start);
    tcaches.found.dedup_by_key(|tcache| tcache.range.start);
    debug!(gap = ?tcaches.gap, "found {} tcaches", tcaches.found.len());
    tcaches
}

/// glibc 2.26 has the arena of the versions before it, and only its first block tells them apart.
fn may_have_caches(state: &State) -> bool {
    let has_cache_first = |arena| {
        unlisted::first_block(state, arena).is_some_and(|block| block.has_matching_counts())
    };
    state.arenas.iter().any(|arena| !arena.layout.may_be_old || has_cache_first(arena))
}

struct Finder<'a> {
    state: &'a State<'a>,
    tcaches: Tcaches,
    /// The address of `thread_arena` in each thread that has been found to use an arena.
    users: BTreeSet<u64>,
}

impl Finder<'_> {
    fn expected_users(&self) -> u64 {
        self.state.arenas.iter().map(|arena| arena.attached_threads).fold(0, u64::saturating_add)
    }

    fn has_all_users(&self) -> bool {
        self.users.len() as u64 >= self.expected_users()
    }

    fn has_cache(&self, other: &Tcache) -> bool {
        self.tcaches.found.iter().any(|tcache| tcache.range == other.range)
    }

    fn add(&mut self, variables: Variables) {
        if !self.users.insert(variables.thread_arena) {
            return;
        }
        match variables.cache(self.state) {
            Cache::Found(tcache) => self.tcaches.found.push(tcache),
            Cache::Absent => {}
            Cache::Unknown => self.tcaches.gap = Some(Unchecked::CacheNotFound),
        }
    }

    /// Goes by thread pointers. The error says why that may have left a thread out.
    fn add_listed_threads(&mut self, caveats: &[Caveat]) -> Result<(), Unchecked> {
        let threads = self.state.chunks.space.debuggee().threads().map_err(|error| {
            debug!(error = ?error.to_string(), "the threads cannot be listed");
            Unchecked::ThreadsNotListed
        })?;
        let has_read_all = self.add_threads(&threads);

        for caveat in caveats {
            match caveat {
                Caveat::BlockedThreads(_) => return Err(Unchecked::BlockedThreads),
                Caveat::RunningThreads(_) => return Err(Unchecked::RunningThreads),
                _ => {}
            }
        }
        if threads.is_empty() {
            Err(Unchecked::ThreadsNotListed)
        } else if has_read_all && self.has_all_users() {
            Ok(())
        } else {
            Err(Unchecked::CacheNotFound)
        }
    }

    /// Says whether the variables of each could be read. They are at the same distance from every
    /// thread pointer, so one thread that uses an arena shows where the others have theirs.
    fn add_threads(&mut self, threads: &[Thread]) -> bool {
        let state = self.state;
        let pointers: Vec<_> =
            threads.iter().filter_map(|thread| thread.registers.thread_pointer).collect();
        let from_pointer = pointers.iter().find_map(|&pointer| {
            Some(Variables::of_thread(state, pointer)?.moved(pointer.wrapping_neg()))
        });
        let Some(from_pointer) = from_pointer else { return false };

        let mut has_read_all = pointers.len() == threads.len();
        for variables in pointers.iter().map(|pointer| from_pointer.moved(*pointer)) {
            match state.chunks.space.word(variables.thread_arena) {
                Ok(0) => {}
                Ok(arena) if state.is_arena(arena) => self.add(variables),
                Ok(_) | Err(_) => has_read_all = false,
            }
        }
        has_read_all
    }

    /// Searches ever more widely, until all users are found.
    fn add_unlisted_threads(&mut self, find_thread_locals: FindThreadLocals) {
        let state = self.state;
        let mut seeker = Seeker::new(state);
        self.search(&mut seeker, find_thread_locals(state.chunks.space));
        self.search(&mut seeker, unlisted::likely_places(state));

        // Up to glibc 2.41 the first thread makes its cache before all else, and never frees it.
        if !self.has_all_users()
            && state.has_fast_bins()
            && let Some(main) = state.arenas.first()
            && let Some(tcache) = unlisted::first_block(state, main)
            && tcache.has_matching_counts()
            && !self.has_cache(&tcache)
        {
            debug!("accepted the main arena's first block as the first thread's tcache");
            // Its variable is not known, so any address that is no other's stands for it.
            self.users.insert(tcache.range.start);
            self.tcaches.found.push(tcache);
        }
    }

    fn search(&mut self, seeker: &mut Seeker, places: Vec<Range<u64>>) {
        for place in places {
            if self.has_all_users() {
                return;
            }
            for variables in seeker.variables_in(place) {
                self.add(variables);
            }
        }
    }

    /// What a thread had freed before a `fork` is freed in the child too, though the thread is gone.
    fn add_caches_left_by_fork(&mut self) {
        // Its arena has no user now, and its variables stay until a new thread gets its stack.
        if self.state.arenas.iter().any(|arena| arena.attached_threads == 0) {
            let mut seeker = Seeker::new(self.state);
            for top in unlisted::tops_of_stacks(self.state) {
                for variables in seeker.variables_in(top) {
                    self.add(variables);
                }
            }
        }

        for arena in &self.state.arenas {
            if let Some(tcache) = unlisted::first_block(self.state, arena)
                && !self.has_cache(&tcache)
                && unlisted::is_stamped(self.state, &tcache)
            {
                debug!("accepted the tcache at {:#x} by its key", tcache.range.start);
                self.tcaches.found.push(tcache);
            }
        }
    }
}
