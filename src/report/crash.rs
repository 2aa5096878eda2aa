//! Whether a virtual call killed a process.

use schemars::JsonSchema;
use serde::Serialize;

use super::abort::{BadFree, Exception};
use super::show::Show;
use super::{Address, Limits, ModuleOffset, Schema, SourceLine};

/// `vtbl crash`
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Crash {
    pub schema: Schema,
    pub cause: Cause,
    /// Null where it cannot be recovered.
    pub this: Option<Address>,
    pub slot: Option<u64>,
    /// What is at `this`.
    pub report: Option<Show>,
    pub method: Option<String>,
    /// How far the call had got.
    pub stage: Option<Stage>,
    pub call_site: Option<Site>,
    /// Such as `SIGSEGV`. Null if no thread has a fatal signal.
    pub signal: Option<String>,
    pub thread: Option<u64>,
    /// For `other`, where the thread faulted, or the program called `abort`.
    pub stopped_at: Option<Site>,
    /// For a pure virtual call, the constructor or destructor that is running on the object.
    pub running: Option<Running>,
    /// For `exception`, what was thrown.
    pub exception: Option<Exception>,
    /// What is wrong with the pointer that the thread was freeing.
    pub bad_free: Option<BadFree>,
    /// What the C library printed before it aborted, as for a failed `assert`.
    pub abort_message: Option<String>,
    #[serde(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    VirtualCall,
    PureVirtualCall,
    /// A broken object's other bytes are to blame, or a pointer that must not be freed.
    BrokenObject,
    /// An exception reached `std::terminate`.
    Exception,
    /// No virtual call was found to blame.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Converting `this` to a virtual base, which reads its vptr.
    FindingBase,
    LoadingVptr,
    LoadingSlot,
    Jumping,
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
