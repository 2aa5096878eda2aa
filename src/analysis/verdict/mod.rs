//! Whether an object is sound, and if not, what is wrong with it.
//!
//! [`examine`] tries explanations in a fixed order, and returns the evidence for the first that
//! fits. Storage comes first, since a freed object can look intact. Only [`conclusion`] turns
//! evidence into a verdict.

mod bad_word;
mod block;
mod conclusion;
mod declared;
mod fill;
mod finding;
mod glance;
mod interior;
mod other_run;
mod running;
mod storage;
mod surroundings;
mod tables;
#[cfg(test)]
mod tests;
mod text_start;
mod transition;
mod type_mismatch;

use std::ops::Range;

use bad_word::BadWord;
pub(super) use conclusion::explain;
use finding::{Finding, Refused, consider, in_object};
pub(super) use storage::Released;
use surroundings::Surroundings;
use tracing::debug;

use super::operand::Operand;
use crate::abi::Program;
use crate::memory::Memory;
use crate::memory::instance::{Instance, disagreement, instance_at, owner_of_vptr};
use crate::report::Address;
use crate::report::evidence::{Evidence, WordRole};
use crate::report::notes::{Doubt, Note};
use crate::report::show::{Storage, Verdict};

/// An object whose tables are in force.
pub struct SoundObject {
    pub instance: Instance,
    /// What a report on it must say, where it has no room for a verdict or for its storage.
    pub notes: Vec<Note>,
}

/// The object that an operand means, if it is one whose tables are in force.
pub fn sound_object(program: &Program, memory: &Memory, operand: &Operand) -> Option<SoundObject> {
    let (finding, storage) = examine(program, memory, operand);
    if !matches!(finding.verdict(), Verdict::Valid | Verdict::InTransition | Verdict::Interior) {
        return None;
    }
    let mut doubts = finding.doubts;
    if let Some(Storage::Unchecked { reason }) = storage {
        doubts.push(Doubt::StorageUnchecked(reason));
    }
    let notes = doubts.into_iter().map(Note::Doubt).collect();
    Some(SoundObject { instance: finding.instance?, notes })
}

/// How the program has given up the storage at an address, if it is known to have.
pub fn released_at(program: &Program, memory: &Memory, address: u64) -> Option<Released> {
    let address = program.space.arch().untagged(address);
    storage::word_for_program(&program.space, address).ok()?;
    storage::ownership_at(program, memory, address).released
}

/// Whether the operand's vptr is of a class that lacks its type or its slot. The verdict does not
/// say so if the object is dead as well.
pub fn has_wrong_class(program: &Program, operand: &Operand) -> bool {
    let address = program.space.arch().untagged(operand.address);
    instance_at(program, address).is_ok_and(|instance| {
        let mismatch = type_mismatch::check(program, operand, address, &instance);
        consider("a wrong class", mismatch).is_some()
    })
}

/// What is at an operand's address, and what kind of storage that is, if it can be read.
pub fn examine(
    program: &Program,
    memory: &Memory,
    operand: &Operand,
) -> (Finding, Option<Storage>) {
    let address = program.space.arch().untagged(operand.address);
    debug!(address = %Address(address), expected = ?operand.class, "examining");

    let (finding, storage) = match storage::word_for_program(&program.space, address) {
        Ok(word) => {
            let (finding, storage) = readable(program, memory, operand, address, word);
            (finding, Some(storage))
        }
        Err(fault) => (Finding::without_object(storage::unreadable(program, address, fault)), None),
    };
    debug!(verdict = ?finding.verdict(), ?finding, "examined");
    (finding, storage)
}

/// Examines an address that holds `word`.
fn readable(
    program: &Program,
    memory: &Memory,
    operand: &Operand,
    address: u64,
    word: u64,
) -> (Finding, Storage) {
    let mut ownership = storage::ownership_at(program, memory, address);
    debug!(?ownership, "asked whose storage it is");

    let found = instance_at(program, address);
    match &found {
        Ok(instance) => debug!(word = %Address(word), class = ?instance.label(), "found a vptr"),
        Err(refusal) => debug!(word = %Address(word), ?refusal, "found no vptr"),
    }

    if let Some(released) = ownership.released {
        let is_stray = found.is_err()
            && operand.class.as_ref().is_some_and(|class| class.has_vptr == Some(true))
            && !address.is_multiple_of(program.space.arch().word);
        let mut finding = storage::freed(program, memory, address, released, found.ok());
        // No local was ever there: the pointer has only strayed into the unused part of a stack.
        if is_stray && matches!(finding.evidence, Some(Evidence::Returned { .. })) {
            finding = Finding::without_object(Evidence::BadWord {
                role: WordRole::Asked(Address(address)),
                value: Address(word),
                reading: bad_word::misaligned(program, word),
            });
        }
        return (finding, ownership.storage);
    }
    let leftover = found.as_ref().ok();
    let emptied = consider("an empty wrapper", storage::empty_wrapper(program, operand, leftover))
        .or_else(|| {
            let expired = storage::expired(program, operand, address, leftover, &mut ownership);
            consider("an expired shared_ptr", expired)
        });
    if let Some(finding) = emptied {
        return (finding, ownership.storage);
    }

    let heap_block = ownership.heap_block.as_ref();
    let mut finding = match found {
        Ok(instance) => {
            with_vptr(&Surroundings { program, memory, operand, address, heap_block }, instance)
        }
        Err(refusal) => {
            let word = BadWord { address, value: word, refusal };
            without_vptr(program, memory, operand, &word, heap_block)
        }
    };
    finding.doubts.extend(ownership.doubts);
    (finding, ownership.storage)
}

/// The address holds a vptr of `instance`. Whether that is a complete object of the right type.
fn with_vptr(surroundings: &Surroundings, instance: Instance) -> Finding {
    let Surroundings { program, memory, heap_block, .. } = *surroundings;
    let overrun = block::larger_than_block(program, memory, &instance, heap_block);
    if let Some(evidence) = consider("a class larger than its block", overrun) {
        return Finding::about(instance, evidence);
    }
    if let Some(point) = disagreement(program, &instance) {
        debug!(offset = point.offset, "another vptr is not what the class puts there");
        return with_disagreeing_vptr(program, memory, instance, point.offset);
    }
    debug!("the object's vptrs agree");
    surroundings.judge(instance)
}

/// One vptr speaks of `instance`, but the word at `offset` in it is not that class's vptr.
fn with_disagreeing_vptr(
    program: &Program,
    memory: &Memory,
    instance: Instance,
    offset: i64,
) -> Finding {
    let address = instance.address_of(offset);
    let refusal = match instance_at(program, address) {
        Ok(other) => return transition::with_mixed_vptrs(program, instance, offset, other),
        Err(refusal) => refusal,
    };
    let evidence = match storage::word_for_program(&program.space, address) {
        Ok(value) => {
            let role = WordRole::OtherVptr(in_object(&instance, offset));
            BadWord { address, value, refusal }.evidence(program, memory, role)
        }
        Err(fault) => storage::unreadable(program, address, fault),
    };
    Finding::about(instance, evidence)
}

/// The address holds no vptr. Whether it should, or is only a place inside some object.
fn without_vptr(
    program: &Program,
    memory: &Memory,
    operand: &Operand,
    word: &BadWord,
    heap_block: Option<&Range<u64>>,
) -> Finding {
    if let Some(finding) = consider("a lost vptr", lost_vptr(program, memory, operand, word)) {
        return finding;
    }
    let inside = interior::check(program, memory, operand, word);
    if let Some(finding) = consider("an interior address", inside) {
        return finding;
    }
    if let Some(class) = operand.plain_class() {
        return Finding::without_object(Evidence::PlainClass { class: class.name.clone() });
    }

    let role = WordRole::Asked(Address(word.address));
    let moved = other_run::check(program, operand, word, heap_block);
    Finding::without_object(match consider("a vptr of another run", moved) {
        Some(reading) => Evidence::BadWord { role, value: Address(word.value), reading },
        None => word.evidence(program, memory, role),
    })
}

/// An object that should have a vptr in place of the word, going by one that survives.
fn lost_vptr(
    program: &Program,
    memory: &Memory,
    operand: &Operand,
    word: &BadWord,
) -> Result<Finding, Refused> {
    let owner = owner_of_vptr(program, word.address)
        .ok_or(Refused("no vptr nearby belongs to an object that has one here"))?;
    if operand.plain_class().is_some() {
        return Err(Refused("the expression's class has no vptr"));
    }
    let role = WordRole::AskedVptr {
        address: Address(word.address),
        owner: in_object(&owner, owner.offset_of(word.address)),
    };
    Ok(Finding::about(owner, word.evidence(program, memory, role)))
}
