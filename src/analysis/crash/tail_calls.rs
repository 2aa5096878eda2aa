//! Finding the virtual call that led to an address, though tail calls may have left no frame of it.

use std::rc::Rc;

use tracing::debug;

use super::blame::{Blame, NotBlamed, recovered};
use super::slots::slot_content;
use super::stack::{Stacks, behind_stub};
use crate::cpu::Activation;
use crate::debuggee::Registers;
use crate::image::AddressSpace;

/// How many tail calls in a row are followed.
const MAX_DEPTH: usize = 3;
/// How many of one function's tail calls are tried.
const MAX_PER_FUNCTION: usize = 16;

/// A search for the virtual call whose slot holds the culprit, the address that control reached.
pub(super) struct Search<'a> {
    pub space: &'a AddressSpace,
    pub stacks: &'a Stacks<'a>,
    /// The registers that are known to be as that call left them.
    pub registers_at_jump: &'a Registers,
    pub is_culprit: &'a dyn Fn(u64) -> bool,
}

impl Search<'_> {
    /// Tries the call that `caller` is making, and then the tail calls in what it called.
    pub fn starting_at(&self, caller: Activation) -> Result<Blame, NotBlamed> {
        self.follow(caller, 0)
    }

    fn follow(&self, caller: Activation, depth: usize) -> Result<Blame, NotBlamed> {
        if let Some(blame) = self.blame_own_call(&caller) {
            return Ok(blame);
        }

        let caller = Rc::new(caller.without_volatile_registers());
        let callee = caller.callee(self.space).map_err(NotBlamed::CalleeLost)?;
        let callee = behind_stub(self.space, callee).unwrap_or(callee);
        let function = self.stacks.function(callee, None).map_err(NotBlamed::NotRead)?;
        if depth == MAX_DEPTH {
            return Err(NotBlamed::TooManyTailCalls);
        }

        for (tried, at) in function.tail_calls().enumerate() {
            if tried == MAX_PER_FUNCTION {
                return Err(NotBlamed::TooManyTailCalls);
            }
            let departed = Activation {
                function: Rc::clone(&function),
                at,
                registers: Registers::default(),
                caller: Some(Rc::clone(&caller)),
            };
            match self.follow(departed, depth + 1) {
                Ok(blame) => return Ok(blame),
                Err(reason) => debug!(?reason, "the tail call at {at:#x} is not blamed"),
            }
        }
        Err(NotBlamed::NoSlotHoldsCulprit)
    }

    /// Blames the call or jump that `caller` is making, if it is virtual and leads to the culprit.
    fn blame_own_call(&self, caller: &Activation) -> Option<Blame> {
        let at = caller.at;
        let call = match caller.virtual_call() {
            Ok(call) => call,
            Err(reason) => {
                debug!(?reason, "the call at {at:#x} is not a virtual one");
                return None;
            }
        };
        let mut activation = caller.clone();
        if caller.instruction().is_jump() {
            activation.registers = self.registers_at_jump.clone();
        }
        let this = recovered(activation.evaluate(self.space, call.this), caller)?;

        let slot = call.slot;
        match slot_content(self.space, this, &call) {
            Ok(target) if (self.is_culprit)(target) => {
                debug!(slot, "the call at {at:#x} on {this:#x} goes to the culprit, {target:#x}");
                let this = Some(this);
                Some(Blame { activation, call: Some(call), this, slot: Some(slot), stage: None })
            }
            Ok(target) => {
                debug!(slot, "the call at {at:#x} on {this:#x} goes elsewhere, to {target:#x}");
                None
            }
            Err(fault) => {
                debug!(slot, ?fault, "the call at {at:#x} on {this:#x} has no readable slot");
                None
            }
        }
    }
}
