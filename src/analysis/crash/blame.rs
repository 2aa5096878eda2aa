//! What the search for a failed call finds, or why it finds nothing.

use tracing::debug;

use super::stack::NoActivation;
use crate::cpu::{Activation, Lost, VirtualCall};
use crate::report::crash::Stage;

/// The call that failed.
pub(super) struct Blame {
    /// The function that made it, at the instruction that is to blame.
    pub activation: Activation,
    /// `None` unless one call is certain, and `this` is the very object that it was made on.
    pub call: Option<VirtualCall>,
    pub this: Option<u64>,
    pub slot: Option<u64>,
    pub stage: Option<Stage>,
}

/// Why no virtual call is blamed for a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NotBlamed {
    /// The function was not read, so it may or may not be in a virtual call.
    NotRead(NoActivation),
    /// The instruction does nothing for any virtual call.
    NotInVirtualCall,
    /// It is in a virtual call whose slot holds code.
    CallIsSound,
    /// It is in a virtual call, but nothing shows that the call is broken.
    ThisLost(Lost),
    /// The call is not a virtual one to the culprit, and where it went is lost.
    CalleeLost(Lost),
    /// Neither the call nor a tail call after it goes through a slot that holds the culprit.
    NoSlotHoldsCulprit,
    /// There are more tail calls in a row than are followed.
    TooManyTailCalls,
}

/// `this` as the report has it, where one that is lost is null. The log gets the reason.
pub(super) fn recovered(this: Result<u64, Lost>, activation: &Activation) -> Option<u64> {
    match this {
        Ok(this) => Some(this),
        Err(reason) => {
            debug!(?reason, "`this` is lost at {:#x}", activation.at);
            None
        }
    }
}
