//! What keeps a block of the heap alive, and what nothing does.

use schemars::JsonSchema;
use serde::Serialize;

use super::notes::Unchecked;
use super::{Address, Limits, Schema};

/// `vtbl why`
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Why {
    pub schema: Schema,
    /// Where the object starts.
    pub address: Address,
    /// Null if nothing holds it.
    pub root: Option<Root>,
    /// From the root to the object itself. With no root, from a lost block that nothing holds but
    /// its own cycle.
    pub path: Vec<Step>,
    /// With no root: the cycle that the path starts from, if any. Its last step leads to its first.
    pub cycle: Vec<Step>,
    /// Some memory was not read, and may hold it.
    pub partial: bool,
    #[serde(flatten)]
    pub limits: Limits,
}

/// A pointer from outside the heap.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Root {
    pub kind: RootKind,
    /// The variable. A global with no symbol is named by its file and offset.
    pub name: Option<String>,
    /// The member of the variable that holds the pointer.
    pub member: Option<String>,
    /// Where the pointer is stored. Null for a register.
    pub address: Option<Address>,
    pub thread: Option<u64>,
    pub function: Option<String>,
    pub register: Option<String>,
    /// The object is not in the heap, but lies here itself.
    pub is_the_object: bool,
}

impl Root {
    pub(crate) fn of_kind(kind: RootKind) -> Self {
        Self {
            kind,
            name: None,
            member: None,
            address: None,
            thread: None,
            function: None,
            register: None,
            is_the_object: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RootKind {
    Global,
    ThreadLocal,
    Stack,
    Register,
    /// Memory that the program has mapped for itself.
    Other,
}

/// An object on a path, or some blocks in a row.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Step {
    /// Of the object, or of the first block.
    pub address: Address,
    /// Null for plain blocks, and for the middle of a very long path.
    #[serde(rename = "type")]
    pub class: Option<String>,
    /// The member that points at the next step.
    pub member: Option<String>,
    pub blocks: u64,
}

/// `vtbl leaks`
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Leaks {
    pub schema: Schema,
    /// The polymorphic objects in lost blocks, by bytes.
    pub classes: Vec<LostClass>,
    /// Largest first. Each lost block is in one.
    pub groups: Vec<Group>,
    /// How many more groups `--limit` left out.
    pub more: usize,
    pub lost_blocks: u64,
    pub lost_bytes: u64,
    /// Of all blocks in use, lost or not.
    pub total_blocks: u64,
    pub total_bytes: u64,
    /// Some memory was not read, and may hold what is listed here.
    pub partial: bool,
    #[serde(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LostClass {
    #[serde(rename = "type")]
    pub class: String,
    pub objects: u64,
    /// Of the objects themselves. Without debug info, it is a lower bound.
    pub bytes: u64,
}

/// Lost owners of one kind, with all that they keep.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Group {
    pub kind: GroupKind,
    /// The owners' class. For plain blocks, the nearest class that they keep.
    #[serde(rename = "type")]
    pub class: Option<String>,
    /// How many owners there are.
    pub count: u64,
    pub blocks: u64,
    pub bytes: u64,
    /// The owner that keeps the most.
    pub example: Address,
    pub example_block_size: u64,
    /// The example's cycle. Its last step leads to its first.
    pub cycle: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GroupKind {
    /// A polymorphic object that no other block points at.
    Object,
    /// Objects that point at each other.
    Cycle,
    /// A block with no polymorphic object.
    Block,
}

/// Why the heap cannot be followed.
#[derive(Clone, Debug)]
pub enum NoGraph {
    BlocksUnknown(Unchecked),
    /// It has more pointers than can be numbered.
    TooLarge,
    /// The address is the allocator's own.
    NotInBlock(Address),
}
