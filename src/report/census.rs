//! What fills memory, where it is, and who holds it.

use schemars::JsonSchema;
use serde::Serialize;

use super::notes::Unchecked;
use super::show::Verdict;
use super::{Address, Limits, Schema};

/// `vtbl census`
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Census {
    pub schema: Schema,
    /// By bytes, largest first; with `--since`, by growth.
    pub classes: Vec<ClassCount>,
    /// How many more classes `--top` left out.
    pub more: usize,
    /// Over all classes that pass the filters, those left out too.
    pub total_live: u64,
    /// An object that lies within another adds nothing to this.
    pub total_bytes: u64,
    /// The bytes of malloc's blocks in use, with its headers. Null if its state is not all known.
    pub heap_bytes: Option<u64>,
    /// The part of `total_bytes` that lies in those blocks. Null if `heap_bytes` is.
    pub heap_bytes_explained: Option<u64>,
    /// Some memory is not in the dump or could not be read, some free list could not be followed,
    /// or some class could not be read.
    pub partial: bool,
    #[serde(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct ClassCount {
    #[serde(rename = "type")]
    pub class: String,
    /// In the heap and in globals.
    pub live: u64,
    /// Leftovers: in freed memory, in frames that have returned, or of destroyed objects.
    pub freed: u64,
    /// Hits on stacks, where an object cannot be told from a saved vptr.
    pub stack: u64,
    /// `live` times the size of one. A member's bytes are also in its holder's.
    pub bytes: u64,
    /// The size comes from malloc's blocks or from neighbours, for lack of debug info.
    pub bytes_estimated: bool,
    /// Some lie inside larger blocks, where a destroyed one can look alive; or
    /// malloc's state is unknown.
    pub may_include_stale: bool,
    /// All are the C++ runtime's own globals, and no filter has asked for them.
    #[serde(skip)]
    pub is_foldable: bool,
    /// With `--retained`: the heap's bytes that would be lost without one of these, its own too.
    pub retained: Option<u64>,
    /// With `--since`, what was added.
    pub live_change: Option<i64>,
    pub bytes_change: Option<i64>,
}

/// `vtbl find`
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Found {
    pub schema: Schema,
    /// Live instances of those classes and of classes derived from them, by address.
    pub objects: Vec<FoundObject>,
    /// How many more `--limit` left out.
    pub more: u64,
    /// Some may have been destroyed or freed, be they listed or not.
    pub may_include_stale: bool,
    /// The classes that the name stands for.
    pub classes: Vec<String>,
    /// Leftovers and hits on stacks, which are not listed.
    pub freed: u64,
    pub stack: u64,
    pub partial: bool,
    #[serde(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FoundObject {
    /// Of the complete object.
    pub address: Address,
    #[serde(rename = "type")]
    pub class: String,
    /// The global that it is, or is part of.
    pub global: Option<String>,
    /// It lies in a larger block or variable, where a destroyed one can look alive; or its storage
    /// is unchecked.
    pub may_be_stale: bool,
}

/// `vtbl refs`
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct References {
    pub schema: Schema,
    /// Where the object starts.
    pub address: Address,
    #[serde(rename = "type")]
    pub class: Option<String>,
    /// What `show` says of the address that was asked about.
    pub verdict: Verdict,
    /// Pointers to this many bytes were sought.
    pub size: u64,
    pub size_estimated: bool,
    pub references: Vec<Reference>,
    /// How many more `--limit` left out.
    pub more: u64,
    /// Pointers in freed memory and in the unused parts of stacks, which are not listed.
    pub stale: u64,
    pub partial: bool,
    #[serde(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Reference {
    /// Where the pointer is stored. Null for a register.
    pub address: Option<Address>,
    /// How far into the object it points.
    pub offset: u64,
    pub holder: Holder,
    /// Its holder may have been destroyed or freed, or its frame may have returned.
    pub may_be_stale: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Holder {
    /// A polymorphic object; or, if its size is unknown, the heap block that starts with it.
    Object {
        #[serde(rename = "type")]
        class: String,
        address: Address,
        member: Option<String>,
    },
    /// `name` is a symbol or a file, perhaps with an offset.
    Global {
        name: String,
    },
    Stack {
        thread: u64,
        function: Option<String>,
    },
    Register {
        thread: u64,
        name: String,
    },
    Heap {
        address: Address,
        size: u64,
    },
    /// Memory that none of the above explains, such as another allocator's.
    Other,
}

/// What a pass over all memory could not see.
#[derive(Clone, Debug)]
pub enum ScanGap {
    /// Freed memory cannot be told from live memory.
    FreedMemoryUnknown(Unchecked),
    /// Some free list could not be followed to its end.
    FreeListsUnread,
    /// So many bytes could not be read.
    Unread(u64),
    /// The debugger has no memory map.
    NoMemoryMap,
    /// The dump has no memory map, so it is not known how much it lacks.
    NoMapInDump,
    /// The source lacks so many bytes that the program has used, or seems to have.
    Omitted(u64),
    /// A global points at memory that the dump may have left out without listing it.
    Unlisted,
    /// The dump lacks so many bytes that show no sign of use.
    MaybeUntouched(u64),
    /// So many bytes of writable mapped files were not read.
    DataFiles(u64),
    /// The source's own words for why it cannot list the threads.
    ThreadsUnknown(String),
    /// So many words may be vptrs, and are not counted.
    Unjudged { reason: Unjudged, words: u64 },
}

/// Why it is not known whose vptr a word is, or whether it is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unjudged {
    /// The class has too many bases or entries.
    PastLimit,
    /// What it points at is in neither the dump nor a file at hand.
    TableAbsent,
    /// It points at what looks like a vtable, with neither RTTI nor a symbol.
    Nameless,
}
