//! A virtual call that jumped to something that is not code.

use super::blame::{Blame, NotBlamed};
use super::stack::Stacks;
use super::tail_calls::Search;
use crate::cpu::Frame;
use crate::image::AddressSpace;
use crate::report::crash::Stage;

/// The call whose slot holds the address at which `landing` stopped.
pub(super) fn blame(
    space: &AddressSpace,
    stacks: &Stacks,
    landing: &Frame,
    callers: &[Frame],
) -> Result<Blame, NotBlamed> {
    let caller = stacks.activation(callers).map_err(NotBlamed::NotRead)?;
    let search = Search {
        space,
        stacks,
        // Nothing has run since the jump.
        registers_at_jump: &landing.registers,
        is_culprit: &|target| target == landing.registers.pc,
    };
    let blame = search.starting_at(caller)?;
    Ok(Blame { stage: Some(Stage::Jumping), ..blame })
}
