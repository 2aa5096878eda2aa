//! Where containers keep their elements.
//!
//! Debug info places a few members, and the rest is read from memory. A pretty-printer would do
//! too, but gdb has none for libc++, and some of lldb's walk a whole list to give its first element.

use std::collections::HashSet;

use crate::image::AddressSpace;
use crate::names::stem;
use crate::runtime::library::Library::{self, Libcxx, Libstdcxx};
use crate::runtime::library::{is_libcxx_class, is_standard_class};

/// No address space has room for more elements.
const MAX_LENGTH: u64 = 1 << 40;
/// A red-black tree of that many nodes is no deeper.
const MAX_TREE_DEPTH: usize = 80;
const LIBSTDCXX_DEQUE_BLOCK: u64 = 512;
const LIBCXX_DEQUE_BLOCK: u64 = 4096;
const LIBCXX_DEQUE_LEAST_ELEMENTS: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Structure {
    /// Pointers to the first element and past the last.
    Vector,
    /// A pointer to the first element, and a count.
    Span,
    Deque,
    List,
    ForwardList,
    Tree,
    Hash,
}

/// Why a container's elements cannot be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    /// Its size is negative, vast, or no whole number of elements.
    Size,
    Unreadable(u64),
    /// Its nodes form a loop, or disagree with each other or with its size.
    Links,
}

#[derive(Clone, Copy, Debug)]
pub struct Container {
    pub structure: Structure,
    pub library: Library,
    /// Each element is a key and a value: its first two template arguments.
    pub is_map: bool,
    pub has_unique_keys: bool,
    /// The names that the member may have from which the elements are reached.
    pub anchor: &'static [&'static str],
    /// Likewise for the one that counts them.
    pub count: &'static [&'static str],
    /// A `std::span`'s length, if that is part of its type.
    pub extent: Option<u64>,
}

/// One container in memory.
pub struct Located<'a> {
    pub container: Container,
    pub space: &'a AddressSpace,
    /// The address of [`Container::anchor`].
    pub anchor: u64,
    pub count: Option<u64>,
    pub element_size: u64,
    pub element_alignment: u64,
}

#[derive(Default)]
pub struct Elements {
    /// `None` for one that does not count its elements, and was not read to its end.
    pub length: Option<u64>,
    pub addresses: Vec<u64>,
}

impl Container {
    pub fn of_class(class: &str) -> Option<Self> {
        use Structure::{Deque, ForwardList, Hash, List, Span, Tree, Vector};
        type Names = &'static [&'static str];

        let library = if is_libcxx_class(class) { Libcxx } else { Libstdcxx };
        let name = stem(class);
        let structure = match name {
            "QArrayDataPointer" => Span,
            "vector" | "small_vector" if class.starts_with("boost::container::") => Span,
            _ if !is_standard_class(class) => return None,
            "vector" => Vector,
            "span" | "initializer_list" => Span,
            "deque" => Deque,
            "list" => List,
            "forward_list" => ForwardList,
            "set" | "multiset" | "map" | "multimap" => Tree,
            "unordered_set" | "unordered_multiset" | "unordered_map" | "unordered_multimap" => Hash,
            _ => return None,
        };
        let (anchor, count): (Names, Names) = match (structure, library) {
            (Span, _) => (
                &["_M_ptr", "_M_array", "__data_", "__begin_", "ptr", "m_start"],
                &["_M_extent_value", "_M_len", "__size_", "size", "m_size"],
            ),
            (Vector | Deque, Libstdcxx) => (&["_M_start"], &[]),
            (List, Libstdcxx) => (&["_M_node"], &["_M_size"]),
            (ForwardList, Libstdcxx) => (&["_M_head"], &[]),
            (Tree, Libstdcxx) => (&["_M_header"], &["_M_node_count"]),
            (Hash, Libstdcxx) => (&["_M_before_begin"], &["_M_element_count"]),
            (Vector, Libcxx) => (&["__begin_"], &[]),
            (Deque, Libcxx) => (&["__map_"], &["__size_"]),
            (List, Libcxx) => (&["__end_"], &["__size_alloc_", "__size_"]),
            (ForwardList, Libcxx) => (&["__before_begin_"], &[]),
            (Tree, Libcxx) => (&["__pair1_", "__end_node_"], &["__pair3_", "__size_"]),
            (Hash, Libcxx) => (&["__p1_", "__first_node_"], &["__p2_", "__size_"]),
        };
        Some(Self {
            structure,
            library,
            is_map: name.ends_with("map"),
            has_unique_keys: !name.contains("multi"),
            anchor,
            count,
            extent: if name == "span" { static_extent(class) } else { None },
        })
    }
}

fn static_extent(span: &str) -> Option<u64> {
    let (_, last_argument) = span.rsplit_once(',')?;
    let extent = last_argument.trim_matches(|character: char| !character.is_ascii_digit());
    // A dynamic extent is -1, in 32 or 64 bits.
    let is_dynamic = last_argument.contains('-');
    extent.parse().ok().filter(|extent| !is_dynamic && *extent < u64::from(u32::MAX))
}

/// How far into a node its element is.
pub fn offset_in_node(structure: Structure, library: Library, word: u64, alignment: u64) -> u64 {
    let links = match (structure, library) {
        (Structure::Tree, Libstdcxx) => 4 * word,
        // Three pointers and a flag, whose padding the element may use.
        (Structure::Tree, Libcxx) => 3 * word + 1,
        (Structure::List, _) | (Structure::Hash, Libcxx) => 2 * word,
        (Structure::ForwardList, _) | (Structure::Hash, Libstdcxx) => word,
        (Structure::Vector | Structure::Span | Structure::Deque, _) => 0,
    };
    links.next_multiple_of(alignment.max(1))
}

/// Elements that lie side by side.
pub fn in_a_row(
    space: &AddressSpace,
    start: u64,
    length: u64,
    size: u64,
    wanted: std::ops::Range<u64>,
) -> Result<Elements, Damage> {
    let end = length.checked_mul(size).and_then(|bytes| start.checked_add(bytes));
    let end = end.filter(|_| length < MAX_LENGTH).ok_or(Damage::Size)?;
    if end > start {
        for address in [start, end - 1] {
            space.unsigned(address, 1).map_err(|_| Damage::Unreadable(address))?;
        }
    }
    let addresses = (wanted.start..wanted.end.min(length)).map(|index| start + index * size);
    Ok(Elements { length: Some(length), addresses: addresses.collect() })
}

impl Located<'_> {
    /// Those at the wanted positions. No node after them is read.
    pub fn elements(&self, wanted: std::ops::Range<u64>) -> Result<Elements, Damage> {
        if self.count.is_some_and(|count| count >= MAX_LENGTH) || self.element_size == 0 {
            return Err(Damage::Size);
        }
        let nodes = match self.container.structure {
            Structure::Vector | Structure::Span => {
                let start = self.word(self.anchor, 0)?;
                let length = match self.count {
                    Some(count) => count,
                    None => self.vector_length(start)?,
                };
                return in_a_row(self.space, start, length, self.element_size, wanted);
            }
            Structure::Deque => return self.deque(wanted),
            Structure::Tree => self.tree_nodes(wanted.end)?,
            Structure::List | Structure::ForwardList | Structure::Hash => self.chain(wanted.end)?,
        };

        let found = nodes.len() as u64;
        if self.count.is_some_and(|count| found != count.min(wanted.end)) {
            return Err(Damage::Links);
        }
        let Container { structure, library, .. } = self.container;
        let offset =
            offset_in_node(structure, library, self.space.arch().word, self.element_alignment);
        let nodes = nodes.iter().skip(wanted.start as usize);
        Ok(Elements {
            length: self.count.or((found < wanted.end).then_some(found)),
            addresses: nodes.map(|node| node.wrapping_add(offset)).collect(),
        })
    }

    fn word(&self, start: u64, index: u64) -> Result<u64, Damage> {
        let address = start.wrapping_add(index.wrapping_mul(self.space.arch().word));
        self.space.word(address).map_err(|_| Damage::Unreadable(address))
    }

    fn vector_length(&self, start: u64) -> Result<u64, Damage> {
        let end = self.word(self.anchor, 1)?;
        if end > self.word(self.anchor, 2)? {
            return Err(Damage::Size);
        }
        distance(start, end, self.element_size)
    }

    fn deque(&self, wanted: std::ops::Range<u64>) -> Result<Elements, Damage> {
        let size = self.element_size;
        let field = |index| self.word(self.anchor, index);
        let (blocks, per_block, skipped, length) = match self.container.library {
            // Two iterators: an element, the start and end of its block, and the block's entry.
            Libstdcxx => {
                let per_block = (LIBSTDCXX_DEQUE_BLOCK / size).max(1);
                let skipped = distance(field(1)?, field(0)?, size)?;
                let whole_blocks = distance(field(3)?, field(7)?, self.space.arch().word)?;
                let end = whole_blocks * per_block + distance(field(5)?, field(4)?, size)?;
                (field(3)?, per_block, skipped, end.checked_sub(skipped).ok_or(Damage::Size)?)
            }
            // Four pointers into the table of blocks, and then the first element's position.
            Libcxx => {
                let per_block = (LIBCXX_DEQUE_BLOCK / size).max(LIBCXX_DEQUE_LEAST_ELEMENTS);
                let room = distance(field(1)?, field(2)?, self.space.arch().word)? * per_block;
                let (skipped, length) = (field(4)?, self.count.ok_or(Damage::Size)?);
                if skipped.saturating_add(length) > room {
                    return Err(Damage::Size);
                }
                (field(1)?, per_block, skipped, length)
            }
        };
        let address_of = |index: u64| {
            let position = skipped + index;
            Ok(self.word(blocks, position / per_block)?.wrapping_add(position % per_block * size))
        };
        if length > 0 {
            self.word(address_of(length - 1)?, 0)?;
        }
        let addresses = (wanted.start..wanted.end.min(length)).map(address_of);
        Ok(Elements { length: Some(length), addresses: addresses.collect::<Result<_, _>>()? })
    }

    /// The first nodes of a list or a hash table.
    fn chain(&self, limit: u64) -> Result<Vec<u64>, Damage> {
        let is_ring = self.container.structure == Structure::List;
        let (next, previous) =
            if is_ring && self.container.library == Libcxx { (1, 0) } else { (0, 1) };
        let end = if is_ring { self.anchor } else { 0 };

        let mut nodes = Vec::new();
        let mut seen = HashSet::new();
        let mut last = self.anchor;
        while (nodes.len() as u64) < limit {
            let node = self.word(last, next)?;
            if node == end {
                break;
            }
            if !seen.insert(node) || (is_ring && self.word(node, previous)? != last) {
                return Err(Damage::Links);
            }
            nodes.push(node);
            last = node;
        }
        Ok(nodes)
    }

    /// The first nodes of a tree, in order.
    fn tree_nodes(&self, limit: u64) -> Result<Vec<u64>, Damage> {
        // In words: the root in the header, and the children in a node.
        let (root, left, right) = match self.container.library {
            Libstdcxx => (1, 2, 3),
            Libcxx => (0, 0, 1),
        };
        let mut nodes = Vec::new();
        let mut seen = HashSet::new();
        let mut ancestors = Vec::new();
        let mut node = self.word(self.anchor, root)?;
        while (nodes.len() as u64) < limit {
            while node != 0 {
                if !seen.insert(node) || ancestors.len() > MAX_TREE_DEPTH {
                    return Err(Damage::Links);
                }
                ancestors.push(node);
                node = self.word(node, left)?;
            }
            let Some(next) = ancestors.pop() else { break };
            nodes.push(next);
            node = self.word(next, right)?;
        }
        Ok(nodes)
    }
}

/// How many elements of this size lie between two addresses.
fn distance(start: u64, end: u64, size: u64) -> Result<u64, Damage> {
    let bytes = end.checked_sub(start).filter(|bytes| bytes.is_multiple_of(size));
    bytes.map(|bytes| bytes / size).filter(|count| *count < MAX_LENGTH).ok_or(Damage::Size)
}

/// The size of a `std::string`, whose class debug info often only declares.
pub fn string_size(class: &str, word: u64) -> u64 {
    const LIBSTDCXX_LOCAL_BUFFER: u64 = 16;
    if is_libcxx_class(class) { 3 * word } else { 2 * word + LIBSTDCXX_LOCAL_BUFFER }
}

/// The characters of a `std::string` that serves as a key, unless it is long or of another layout.
pub fn key_text(space: &AddressSpace, class: &str, address: u64) -> Option<String> {
    const MAX_KEY_LENGTH: u64 = 200;
    let word = space.arch().word;
    let field = |index: u64| space.word(address.wrapping_add(index * word)).ok();
    if !class.contains("basic_string<char,") && !class.ends_with("::string") {
        return None;
    }
    let (start, length) = if class.starts_with("std::__cxx11::") {
        (field(0)?, field(1)?)
    } else if is_libcxx_class(class) && !space.arch().big_endian {
        // The lowest bit is set if the characters are on the heap.
        let first_byte = field(0)? & 0xff;
        if first_byte & 1 == 1 { (field(2)?, field(1)?) } else { (address + 1, first_byte >> 1) }
    } else {
        return None;
    };
    let mut bytes = vec![0; (length <= MAX_KEY_LENGTH).then_some(length as usize)?];
    space.read(start, &mut bytes).ok()?;
    String::from_utf8(bytes).ok()
}
