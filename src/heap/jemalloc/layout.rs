//! Where the fields are that move between versions.
//!
//! These are for 64-bit Linux with pages of 4 KiB, and for a build with statistics, which is the
//! default. Any other build moves [`Layout::page_source`], and so fits no layout.

pub const WORD: u64 = 8;
pub const PAGE: u64 = 4096;

/// Offsets in `arena_t`, and the shape of `tsd_t`, which is a thread's own state.
pub struct Layout {
    pub version: &'static str,
    /// `cache_bin_array_descriptor_ql`, the ring of the caches that use the arena.
    pub caches: u64,
    /// `pa_shard.ever_used_hpa`
    pub has_used_huge_pages: u64,
    /// `pa_shard.pac.base`, which `pa_shard.pac.emap` follows.
    pub page_source: u64,
    /// The first `bin_t`. Each starts with its mutex.
    pub bins: u64,
    /// Where `malloc_mutex_t` has the C library's lock.
    pub lock_in_mutex: u64,
    /// `TCACHE_NBINS_MAX`
    pub cache_bins: u64,
    /// Where `tcache.bins` is in `tsd_t`.
    pub cache_bins_in_thread: u64,
}

pub const LAYOUTS: [Layout; 2] = [
    Layout {
        version: "5.3.0",
        caches: 0x28a0,
        has_used_huge_pages: 0x29a9,
        page_source: 0x10db8,
        bins: 0x13468,
        lock_in_mutex: 64,
        cache_bins: 73,
        cache_bins_in_thread: 0x360,
    },
    Layout {
        version: "5.3.1",
        caches: 0x2ed0,
        has_used_huge_pages: 0x3011,
        page_source: 0x11410,
        bins: 0x13b40,
        lock_in_mutex: 72,
        cache_bins: 41,
        cache_bins_in_thread: 0x3d0,
    },
];

/// `SC_NBINS`: blocks of the first so many size classes are cut from slabs.
pub const SMALL_CLASSES: u64 = 36;
/// `SC_NSIZES`, which also stands for "no class".
pub const CLASSES: u64 = 232;

/// The size of a class below [`CLASSES`]: 8, then steps of 16 up to 64, then four to each doubling.
pub fn size_of_class(class: u64) -> u64 {
    match class {
        0 => 8,
        1..=4 => 16 * class,
        _ => {
            let (doublings, steps) = ((class - 5) / 4, (class - 5) % 4 + 1);
            (64 + 16 * steps) << doublings
        }
    }
}
