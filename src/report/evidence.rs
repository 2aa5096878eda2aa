//! What is known about an object that is not sound, and what probably happened to it.
//!
//! `render` has the words for each. A `class` here is a name, or what stands for an unknown one. A
//! `place` is a symbol or a module, with an offset.

use std::ops::Range;

use super::Address;
use super::crash::Role;
use super::show::{CodePointer, Transition};
pub use crate::heap::FreeBlock;

/// What is certain. The verdict, the likely cause and the next command all follow from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// The object, or one of its vptrs, cannot be read.
    Unreadable { address: Address, reason: Unreadable },
    /// The allocator holds the storage. A vptr may have survived in it.
    Freed { address: Address, block: FreeBlock, leftover_class: Option<String> },
    /// It is below the frames of `thread`, or on the stack of one that has ended.
    Returned { address: Address, thread: Option<u64>, leftover_class: Option<String> },
    /// AddressSanitizer has marked it as not the program's to use, though not as a freed block.
    Poisoned { address: Address, poison: Poison, leftover_class: Option<String> },
    /// The block now holds an object of class `holder`, which has a plain member at the vptr.
    Reused { leftover_class: String, holder: String, member: String },
    /// An optional or a variant holds no object there. One that it held may have left a vptr.
    EmptyWrapper { wrapper: String, leftover_class: Option<String> },
    /// Its owner counts as empty, but it may be the one that its class is building or destroying.
    PerhapsInUse { class: String, running: RunningOn },
    /// The object would reach outside the heap block that its vptr is in.
    LargerThanBlock {
        class: String,
        top: Address,
        size: u64,
        /// False if `size` is only how far the bases and vptrs reach.
        is_exact: bool,
        block: Range<u64>,
    },
    /// Only `weak_ptr`s keep the storage.
    Expired,
    /// The tables in force are those of `class`, which is only a base of the object.
    InTransition { class: String, sign: TransitionSign, transition: Transition },
    /// Two vptrs belong to classes of which neither is a base of the other.
    UnrelatedVptrs(VptrConflict),
    /// The object has the expected class as a base, but not at `offset`, which was asked about.
    BaseElsewhere {
        expected: String,
        class: String,
        offset: i64,
        base_offset: i64,
        base_address: Address,
    },
    /// The object does not have the expected class as a base.
    NotDerived { expected: String, class: String },
    /// A call uses a slot that lies past the end of the object's table.
    NoSuchSlot { class: String, slot: u64, slots: u64 },
    /// The address is inside a sound object.
    Interior {
        address: Address,
        within: InObject,
        part: Option<Part>,
        /// False if the object's size is unknown, so that it may end before the address.
        is_certain: bool,
    },
    /// The expression's class is not polymorphic.
    PlainClass { class: Option<String> },
    /// A word that should be a vptr, and that leads to no known class.
    BadWord { role: WordRole, value: Address, reading: Reading },
}

/// What AddressSanitizer's shadow says of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poison {
    /// It is in the heap, but in no block. A block that has left the quarantine is marked so too.
    Redzone,
    Returned,
    OutOfScope,
}

/// Why an address cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Null,
    /// It is a small offset from null.
    NearNull,
    /// No mapping covers it. `fill` is set if the address itself is a fill pattern.
    Unmapped {
        fill: Option<Fill>,
    },
    /// A mapping covers it, but does not let the program read.
    Protected {
        fill: Option<Fill>,
    },
    NotDumped,
    /// A live process has no page there yet, and reading would make it fetch one.
    NotPagedIn,
}

/// A position in an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InObject {
    pub class: String,
    /// Where the object starts.
    pub top: Address,
    pub offset: i64,
}

/// The part of an object that an address is at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// The start of a base of this class.
    Base(String),
    /// A member, with a path such as `items[2].name`.
    Member(String),
}

/// One vptr says that an object has another, and that one is of a different class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VptrConflict {
    /// Where the second vptr is, according to the first.
    pub expected: InObject,
    /// The class of the second vptr.
    pub found: String,
}

/// What shows that an object is being constructed or destroyed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TransitionSign {
    /// The vptr points at a construction vtable.
    ConstructionVtable,
    /// A vptr this many bytes earlier shows the object to be a base of a larger one.
    EarlierVptr { distance: i64 },
    /// The class is abstract, so no complete object has its vtable.
    AbstractClass,
    /// Some vptrs are a base's, and others a derived class's.
    MixedVptrs(VptrConflict),
    /// The variable or member there is declared with a derived class.
    Declared,
    /// A stack shows a derived class's constructor or destructor at work on it.
    Running(RunningOn),
}

/// A constructor or destructor that a stack shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunningOn {
    pub thread: u64,
    pub role: Role,
}

/// A virtual call that would reach the runtime's handler for pure functions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PureCall {
    Method(String),
    /// A slot whose method has no known name, in the table of the vptr at this offset.
    Slot {
        index: usize,
        vptr_offset: i64,
    },
}

/// Why a word was expected to be a vptr.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WordRole {
    /// It was asked about, and nothing else is known of it.
    Asked(Address),
    /// It was asked about, and a vptr nearby says that its object has one here.
    AskedVptr { address: Address, owner: InObject },
    /// A sound vptr was asked about, and this is another of the same object.
    OtherVptr(InObject),
}

/// What a word turns out to be, if it is no vptr of a known class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reading {
    /// Its address is no multiple of `alignment`, so its bytes say nothing of an object.
    Misaligned {
        alignment: u64,
        is_zero: bool,
    },
    /// Zero, between words that are not.
    LoneZero,
    ZeroRun {
        start: Address,
        size: u64,
        /// The run was followed only so far.
        may_be_longer: bool,
    },
    /// It points at bytes that are in neither the dump nor the files.
    NotDumped {
        place: String,
    },
    /// It is the vptr of a class that is past one of these limits.
    ClassTooLarge {
        max_bases: usize,
        max_entries: u64,
    },
    /// It points at what looks like a vtable, with neither RTTI nor a symbol.
    NamelessVtable {
        entries: Vec<CodePointer>,
    },
    /// It points into a class's table, `distance` bytes from where a vptr would.
    OffAddressPoint {
        class: String,
        address_point: Address,
        distance: i64,
    },
    /// It points into a vtable's symbol, whose contents make no sense.
    DamagedVtable {
        place: String,
    },
    /// It points at code pointers that are no vtable. They have a place if they are in a module.
    ForeignTable {
        place: Option<String>,
        entries: Vec<CodePointer>,
    },
    PointerToObject {
        class: String,
        address: Address,
    },
    PointerToCode {
        place: String,
    },
    PointerToData {
        place: String,
    },
    PointerToHeapOrStack,
    /// It points among the libraries, where nothing is mapped.
    Dangling,
    /// It is `vptr` of this class, moved by whole pages.
    OtherRun {
        class: String,
        vptr: Address,
    },
    Fill(Fill),
    /// `text` is quoted from its start, and may be cut off before it reaches the word.
    Text {
        text: String,
        /// `None` if it starts with the word, and nothing is known of that place.
        start: Option<TextStart>,
    },
    RepeatedByte,
    SmallNumber,
    /// It could be an address, but nothing is mapped there.
    Wild,
}

/// Where the text that covers a word begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextStart {
    pub address: Address,
    /// How many bytes before the word.
    pub distance: u64,
    /// The text was followed back only so far.
    pub may_be_earlier: bool,
    pub holder: Option<TextHolder>,
}

/// What a text begins in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TextHolder {
    Object { within: InObject, member: Option<String> },
    Global { place: String },
    HeapBlock(Range<u64>),
}

/// A pattern that marks memory as unused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fill {
    pub writer: FillWriter,
    pub memory: FilledMemory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FillWriter {
    Jemalloc,
    Mozjemalloc,
    Mimalloc,
    AddressSanitizer,
    /// Any of several, such as the debug heaps of Windows and their imitations.
    DebugAllocators,
    /// clang with `-ftrivial-auto-var-init=pattern`.
    ClangAutoInit,
    /// g++ with `-ftrivial-auto-var-init=pattern`.
    GccAutoInit,
    /// The program's own code, by convention.
    Programs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilledMemory {
    Freed,
    Uninitialised,
    FreedOrUninitialised,
    GuardOrUninitialised,
    UninitialisedVariables,
}

/// What usually leads to the evidence. Unlike the evidence, it is a guess.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LikelyCause {
    /// A base or member at this offset was reached through a null pointer.
    OffsetFromNull(u64),
    PointerIsFill(Fill),
    PointerIsText(String),
    NumberAsPointer,
    GarbagePointer,
    MisalignedPointer,
    IncompleteDump,
    UseAfterFree,
    /// The space may never have been handed out.
    FreedOrPastEnd,
    PointerToLocal,
    OutlivedThread,
    CopiedOrLeftOver,
    SavedOrShared,
    /// A constructor or destructor of this class is running, or has run.
    ConstructorOrDestructor(String),
    StorageReused,
    CastSkippedOffset,
    WrongDowncast,
    StrayZero,
    ClearedObject,
    StrippedWithoutRtti,
    LowBytesChanged,
    DamagedDumpOrFile,
    CStructOrHook,
    HookWithOwnTable,
    AddressOfPointer,
    NoObjectOrReused,
    LibraryUnloaded,
    Filled(Fill),
    StringOverrun,
    Memset,
    NoObjectOrOverwritten,
}
