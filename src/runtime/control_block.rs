//! The control blocks that `make_shared` and `allocate_shared` allocate together with their object.
//!
//! Each starts with a vptr, the count of owners and the count of weak pointers. libstdc++'s counts
//! are `int`s. libc++'s are `long`s that count from -1. The last owner destroys the object, but the
//! storage stays until the last weak pointer has gone too.

use super::library::Library::{self, Libcxx, Libstdcxx};
use super::library::is_standard_class;
use crate::debuggee::{Arch, Cpu};
use crate::names::stem;

pub(super) const INT_SIZE: u64 = 4;
pub(super) const LIBCXX_NO_OWNERS: i64 = -1;

/// No object has more weak pointers. The upper half of a `double` such as 1.0 is greater.
const MAX_WEAK_POINTERS: u64 = 1 << 28;

/// With `_S_mutex`, which targets without atomics use, a mutex comes before libstdc++'s counts.
const MUTEX_POLICIES: [&str; 2] = ["_Lock_policy)1>", "_S_mutex>"];

/// How many words an allocator with state may take up in an array's control block.
const MAX_ALLOCATOR_WORDS: u64 = 4;

/// Where the object is, from its control block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload {
    /// It is the block's last member.
    Member,
    /// An array that starts in the block, and runs on past its `sizeof`.
    ArrayAfter,
    /// An array that ends where the block starts.
    ArrayBefore,
}

struct Kind {
    template: &'static str,
    library: Library,
    payload: Payload,
}

const KINDS: [Kind; 5] = [
    Kind { template: "_Sp_counted_ptr_inplace", library: Libstdcxx, payload: Payload::Member },
    Kind { template: "_Sp_counted_array", library: Libstdcxx, payload: Payload::ArrayBefore },
    Kind { template: "__shared_ptr_emplace", library: Libcxx, payload: Payload::Member },
    Kind { template: "__bounded_array_control", library: Libcxx, payload: Payload::Member },
    Kind { template: "__unbounded_array_control", library: Libcxx, payload: Payload::ArrayAfter },
];

/// What a control block's class tells of its layout.
#[derive(Clone, Copy, Debug)]
pub struct ControlBlock<'a> {
    pub payload: Payload,
    library: Library,
    class: &'a str,
}

impl<'a> ControlBlock<'a> {
    /// `None` for any other class, also for a control block whose object was allocated apart.
    pub fn of_class(class: &'a str) -> Option<Self> {
        // A name that could not be demangled has the template's name in it too.
        let template = class.split('<').next()?;
        let kind = KINDS.iter().find(|kind| template.contains(kind.template))?;
        Some(Self { payload: kind.payload, library: kind.library, class })
    }

    /// The size of the vptr and the counts. They outlive the object.
    pub fn header_size(&self, arch: Arch) -> u64 {
        let count_size = match self.library {
            Libstdcxx => INT_SIZE,
            Libcxx => arch.word,
        };
        self.counts_offset(arch) + 2 * count_size
    }

    fn counts_offset(&self, arch: Arch) -> u64 {
        let has_mutex = MUTEX_POLICIES.iter().any(|policy| self.class.ends_with(policy));
        if has_mutex { arch.word + mutex_size(arch) } else { arch.word }
    }

    /// Whether the block at `start` has lost its last owner, and is not yet given up itself.
    pub fn has_expired(&self, arch: Arch, start: u64, word_at: impl Fn(u64) -> u64) -> bool {
        let counts = start.wrapping_add(self.counts_offset(arch));
        expired_counts_at(arch, counts, word_at) == Some(self.library)
    }

    /// Whether it has an allocation to itself. Another allocator may put neighbours right after it.
    pub fn has_standard_allocator(&self) -> bool {
        let allocator = self.argument(1);
        allocator.is_some_and(|class| is_standard_class(class) && stem(class) == "allocator")
    }

    /// Whether one that has been given up looks expired still. libc++ does not count down the last
    /// weak pointer, and libstdc++ does.
    pub fn may_be_given_up(&self) -> bool {
        self.library == Libcxx
    }

    /// Whether it was made for an object of this class, or for an array of them.
    pub fn is_for(&self, class: &str) -> bool {
        let Some(rest) = self.argument(0).and_then(|object| object.strip_prefix(class)) else {
            return false;
        };
        let rest = rest.trim_start_matches(" const").trim_start();
        rest.is_empty() || rest.starts_with('[')
    }

    fn argument(&self, position: usize) -> Option<&'a str> {
        let (_, list) = self.class.strip_suffix('>')?.split_once('<')?;
        let mut depth = 0;
        let is_separator = |character| {
            match character {
                '<' | '(' | '{' => depth += 1,
                '>' | ')' | '}' => depth -= 1,
                _ => {}
            }
            depth == 0 && character == ','
        };
        list.split(is_separator).nth(position).map(str::trim)
    }

    /// For [`Payload::ArrayBefore`], where the array starts. After the counts come the allocator,
    /// the number of elements, a flag and that address.
    pub fn array_start(&self, arch: Arch, start: u64, word_at: impl Fn(u64) -> u64) -> Option<u64> {
        let after_header = start.wrapping_add(self.header_size(arch));
        (0..=MAX_ALLOCATOR_WORDS).find_map(|allocator_words| {
            let length_address = after_header.wrapping_add(allocator_words * arch.word);
            let length = word_at(length_address);
            let array = word_at(length_address.wrapping_add(2 * arch.word));
            let size = start.checked_sub(array)?;
            // A flag or a null that is taken for the address would make the array vast.
            let fits = size > 0 && size < array && size.checked_rem(length)? == 0;
            fits.then_some(array)
        })
    }
}

/// `sizeof(pthread_mutex_t)` on Linux.
fn mutex_size(arch: Arch) -> u64 {
    match (arch.cpu, arch.word) {
        (Cpu::Aarch64, _) => 48,
        (_, 8) => 40,
        _ => 24,
    }
}

/// How far before its counts a control block of this library may start.
pub fn distances_to_counts(arch: Arch, library: Library) -> impl Iterator<Item = u64> {
    let layouts = match library {
        Libstdcxx => 2,
        Libcxx => 1,
    };
    [arch.word, arch.word + mutex_size(arch)].into_iter().take(layouts)
}

/// The library in whose layout the words at an address say that only weak pointers are left. This
/// costs far less than a look at the vptr, and few other words pass.
#[inline(always)]
pub fn expired_counts_at(arch: Arch, counts: u64, word_at: impl Fn(u64) -> u64) -> Option<Library> {
    let first = word_at(counts);
    let second = || word_at(counts.wrapping_add(arch.word));
    if first == arch.offset(0, LIBCXX_NO_OWNERS) {
        return (second() < MAX_WEAK_POINTERS).then_some(Libcxx);
    }

    let low_half = first & u64::from(u32::MAX);
    let high_half = first >> u32::BITS;
    let is_wide = arch.word > INT_SIZE;
    let owners = if is_wide && arch.big_endian { high_half } else { low_half };
    if owners != 0 {
        return None;
    }
    let weak_pointers = if is_wide { low_half | high_half } else { second() };
    (1..MAX_WEAK_POINTERS).contains(&weak_pointers).then_some(Libstdcxx)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{S390X, X86, X86_64};

    #[test]
    fn a_block_is_known_with_an_abi_tag_and_not_as_an_argument() {
        let tagged =
            "std::__1::__shared_ptr_emplace[abi:nqe230104]<Job, std::__1::allocator<Job> >";
        let block = ControlBlock::of_class(tagged).unwrap();
        assert!(block.is_for("Job") && !block.is_for("Jo") && block.has_standard_allocator());
        assert!(ControlBlock::of_class("Pool<std::_Sp_counted_ptr_inplace<Job> >").is_none());
    }

    #[test]
    fn a_standard_allocator_inside_the_objects_name_does_not_count() {
        let class = "std::_Sp_counted_ptr_inplace<Box<int, std::allocator<int> >, Pool<void>, \
                     (__gnu_cxx::_Lock_policy)1>";
        let block = ControlBlock::of_class(class).unwrap();
        assert!(!block.has_standard_allocator());
        assert_eq!(block.header_size(X86_64), 56, "a vptr, a mutex and two counts");
    }

    #[test]
    fn counts_are_read_in_each_word_size_and_byte_order() {
        let read = |arch: Arch, words: [u64; 2]| {
            expired_counts_at(arch, 0, |address| words[(address / arch.word) as usize])
        };
        assert_eq!(read(X86_64, [1 << 32, 9]), Some(Libstdcxx));
        assert_eq!(read(S390X, [1, 9]), Some(Libstdcxx));
        assert_eq!(read(X86, [0, 1]), Some(Libstdcxx));
        assert_eq!(read(X86, [0xffff_ffff, 0]), Some(Libcxx));
        assert_eq!(read(S390X, [1 << 32, 9]), None, "one owner");
        assert_eq!(read(X86, [0, 0]), None, "the block itself is gone");
        assert_eq!(read(X86_64, [1.0_f64.to_bits(), 0]), None);
    }
}
