//! What killed a process, and which object is to blame.

use schemars::JsonSchema;
use serde::Serialize;

use super::abort::{BadFree, Exception};
use super::show::Show;
use super::{Address, Limits, ModuleOffset, Schema, SourceLine};
pub use crate::cpu::GaveUp as CodeNotRead;

/// `vtbl crash`
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Crash {
    pub schema: Schema,
    pub cause: Cause,
    /// The object that is to blame. Null where none is, or it cannot be recovered.
    pub this: Option<Address>,
    pub slot: Option<u64>,
    /// What is at `this`.
    pub report: Option<Show>,
    pub method: Option<String>,
    /// How far the call had got.
    pub stage: Option<Stage>,
    /// The instruction that made the call, or read the object.
    pub call_site: Option<Site>,
    /// Such as `SIGSEGV`. Null if no thread has a fatal signal.
    pub signal: Option<String>,
    pub thread: Option<u64>,
    /// Where the thread faulted, or the program called `abort`, if no use of an object is to blame.
    pub stopped_at: Option<Site>,
    /// For a pure virtual call or an object in transition, the constructor or destructor that is running on the object.
    pub running: Option<Running>,
    /// The class that the code took `this` for.
    pub static_class: Option<String>,
    /// For `broken_object`, the member that the code read or was after.
    pub member: Option<String>,
    /// The broken object that `this` was read from, and so the first cause.
    pub holder: Option<Holder>,
    /// For `vptr_read`, what the vptr was read for.
    pub vptr_use: Option<VptrUse>,
    /// For `vptr_read`, the object's table has no typeinfo to read, as with `-fno-rtti`.
    pub lacks_rtti: bool,
    /// For a pure virtual call whose `this` is lost, the first objects that have such a slot. If
    /// there is only one, it is `this`.
    pub candidates: Vec<Address>,
    /// The address that faulted.
    pub fault: Option<Fault>,
    /// That address is the end of the thread's stack.
    pub is_stack_overflow: bool,
    /// A signal handler ran after the failure. `signal` is what that ended in, and `fault` and
    /// `frames` are those of the failure.
    pub is_handled: bool,
    /// `signal` came from `kill` or `raise`, and not from an instruction.
    pub is_sent: bool,
    /// The first few, innermost first. The runtime's own are left out, unless the fault is in one.
    pub frames: Vec<Site>,
    /// The pointer that leads nowhere, if what it was read from is not seen to be broken.
    pub bad_pointer: Option<BadPointer>,
    /// For `other`, why the evidence could not be followed to its end. An object may be to blame.
    #[schemars(with = "Option<String>")]
    pub gave_up: Option<GaveUp>,
    /// For `exception`, what was thrown.
    pub exception: Option<Exception>,
    /// What is wrong with the pointer that the thread was freeing.
    pub bad_free: Option<BadFree>,
    /// What the C library printed before it aborted, as for a failed `assert`.
    pub abort_message: Option<String>,
    #[serde(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A virtual call faulted, or reached a wrong function which did.
    VirtualCall,
    PureVirtualCall,
    /// `dynamic_cast`, `typeid` or the way to a virtual base read a broken object.
    VptrRead,
    /// A broken object's other bytes are to blame, or a pointer that must not be freed.
    BrokenObject,
    /// An exception reached `std::terminate`.
    Exception,
    /// No object was found to blame.
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Converting `this` to a virtual base, which reads its vptr.
    FindingBase,
    LoadingVptr,
    /// A check of control-flow integrity refused the vptr.
    Checking,
    LoadingSlot,
    Jumping,
    /// What the slot holds was running.
    Running,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum VptrUse {
    DynamicCast,
    Typeid,
    /// Or the complete object, as `dynamic_cast<void*>` finds it.
    VirtualBase,
}

impl VptrUse {
    pub(crate) fn needs_rtti(self) -> bool {
        self != Self::VirtualBase
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Holder {
    pub address: Address,
    /// The class that the code took it for.
    pub class: Option<String>,
    /// The member that held the pointer.
    pub member: Option<String>,
    /// Where that pointer is.
    pub pointer_at: Address,
    pub report: Show,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Fault {
    /// Null where the instruction was not read.
    pub access: Option<Access>,
    pub address: Address,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Read,
    Write,
    Jump,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BadPointer {
    pub value: Address,
    pub read_from: Address,
    /// The member or the global that is there.
    pub name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GaveUp {
    /// The function that failed was not read.
    Code(CodeNotRead),
    /// No call or jump is seen to lead to where the thread is.
    JumpNotFound,
    /// The bad pointer was computed or returned, or what it was read from has changed.
    PointerLost,
    /// The program failed in `free`, and nothing still has the pointer that it was given.
    FreedPointerLost,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Site {
    pub address: Address,
    /// The innermost one, where functions are inlined.
    pub function: Option<String>,
    pub source: Option<SourceLine>,
    /// The function that `function` is inlined in.
    pub inlined_in: Option<String>,
    pub place: Option<ModuleOffset>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Running {
    pub thread: u64,
    /// Null where the code has no name.
    pub role: Option<Role>,
    #[serde(flatten)]
    pub site: Site,
    /// False where it runs on some object of this class, but its own `this` is lost.
    pub certain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Constructor,
    Destructor,
}

/// Why a debuggee's crash cannot be analysed at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unanswerable {
    /// The code of its processor is not read.
    UnsupportedCpu,
    NoThreads,
}
