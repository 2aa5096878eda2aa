//! Holding an object whose vptrs agree against what is around it: declarations and stacks.

use std::ops::Range;

use tracing::debug;

use super::declared::{self, Declared};
use super::finding::{Finding, consider};
use super::running::{self, Standing};
use super::storage::unless_in_use;
use super::{transition, type_mismatch};
use crate::abi::{Definition, Program};
use crate::analysis::operand::Operand;
use crate::memory::Memory;
use crate::memory::instance::{Instance, instance_starting_block};
use crate::names::is_word_character;
use crate::report::evidence::{Evidence, TransitionSign};
use crate::report::notes::Doubt;

pub(super) struct Surroundings<'a> {
    pub program: &'a Program,
    pub memory: &'a Memory<'a>,
    pub operand: &'a Operand,
    /// The operand's, without any tag.
    pub address: u64,
    pub heap_block: Option<&'a Range<u64>>,
}

impl Surroundings<'_> {
    /// What is at fault with an object whose own words are sound, if anything is.
    pub fn judge(&self, instance: Instance) -> Finding {
        let program = self.program;
        let declared = declared::at(program, &instance, self.heap_block);
        debug!(?declared, "asked what is declared there");

        if let Some(finding) = self.as_leftover(&instance, &declared) {
            return finding;
        }
        if let Some(finding) = transition::with_agreeing_vptrs(program, self.memory, &instance) {
            return finding;
        }

        let mut doubts = Vec::new();
        match &declared {
            Declared::Itself => {}
            Declared::Derived(class) => {
                return transition::as_base_of(program, instance, class, TransitionSign::Declared);
            }
            _ => {
                match consider("a stack", running::standing(program, &instance, self.heap_block)) {
                    Some(Standing::Base { derived, running }) => {
                        let sign = TransitionSign::Running(running);
                        return transition::as_base_of(program, instance, &derived, sign);
                    }
                    Some(Standing::Undecided { running, is_certain }) => {
                        doubts.push(Doubt::MayBeBase {
                            class: instance.label(),
                            running,
                            is_certain,
                        });
                    }
                    Some(Standing::Nameless { thread }) => {
                        doubts.push(Doubt::VptrJustSet { thread })
                    }
                    None => {}
                }
            }
        }
        if declared == Declared::Unknown {
            doubts.extend(self.doubt_about_place(&instance));
        }
        Finding { doubts, ..self.against_static_type(instance) }
    }

    fn as_leftover(&self, instance: &Instance, declared: &Declared) -> Option<Finding> {
        match declared {
            Declared::EmptyPayload { wrapper, start } => {
                let leftover_class = Some(instance.label());
                let evidence = Evidence::EmptyWrapper { wrapper: wrapper.clone(), leftover_class };
                let finding = unless_in_use(self.program, Some(instance), *start, evidence);
                consider("an empty payload", finding)
            }
            Declared::Scalar { holder, member } => {
                let evidence = Evidence::Reused {
                    leftover_class: instance.label(),
                    holder: holder.clone(),
                    member: member.clone(),
                };
                Some(Finding::about(instance.clone(), evidence))
            }
            _ => None,
        }
    }

    /// malloc vouches for a block, but not for a vptr in the middle of one: `free` leaves those.
    fn doubt_about_place(&self, instance: &Instance) -> Option<Doubt> {
        let block = self.heap_block?;
        let offset = instance.top.checked_sub(block.start)?;
        if offset == 0 || instance_starting_block(self.program, self.memory, instance.top).is_some()
        {
            return None;
        }
        Some(Doubt::InsideBlock { offset, block_size: block.end - block.start })
    }

    fn against_static_type(&self, instance: Instance) -> Finding {
        let mismatch = type_mismatch::check(self.program, self.operand, self.address, &instance);
        match consider("a type mismatch", mismatch) {
            Some(Evidence::NotDerived { expected, .. })
                if self.is_variable_derived_from(&expected, &instance) =>
            {
                transition::as_base_of(self.program, instance, &expected, TransitionSign::Declared)
            }
            Some(evidence) => Finding::about(instance, evidence),
            None => Finding::sound(instance),
        }
    }

    /// Whether the operand names a variable whose class has the object's as its first base. Unlike
    /// the type of a pointer or a reference, a variable's cannot come from a wrong cast.
    fn is_variable_derived_from(&self, class: &str, instance: &Instance) -> bool {
        let Operand { text: Some(text), written_type: Some(written), is_pointer: false, .. } =
            self.operand
        else {
            return false;
        };
        let is_name = text.chars().all(|letter| is_word_character(letter) || ".:".contains(letter));
        if !is_name || written.ends_with('&') {
            return false;
        }
        let Some(base) = self.program.definition(&instance.layout, 0) else { return false };
        base.debug_info.class_anywhere(class, self.program.reach).is_some_and(|class| {
            let derived = Definition { debug_info: base.debug_info.clone(), class };
            declared::base_offsets(self.program, &derived, instance).contains(&0)
        })
    }
}
