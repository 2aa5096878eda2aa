//! Whether an object is sound, and if not, what is wrong with it.
//!
//! [`examine`] tries explanations in a fixed order, and returns the evidence for the first that
//! fits. Storage comes first, since a freed object can look intact. Only [`conclusion`] turns
//! evidence into a verdict.

mod bad_word;
mod conclusion;
mod fill;
mod finding;
mod interior;
mod storage;
mod tables;
#[cfg(test)]
mod tests;
mod transition;
mod type_mismatch;

use bad_word::BadWord;
pub(super) use conclusion::explain;
use finding::{Finding, Refused, consider, in_object};
use tracing::debug;

use super::operand::Operand;
use crate::abi::Program;
use crate::memory::Memory;
use crate::memory::instance::{Instance, disagreement, instance_at, owner_of_vptr};
use crate::report::Address;
use crate::report::evidence::{Evidence, WordRole};
use crate::report::show::{Storage, Verdict};

/// The object that an operand means, if it is one whose tables are in force.
pub fn sound_object(program: &Program, memory: &Memory, operand: &Operand) -> Option<Instance> {
    let (finding, _) = examine(program, memory, operand);
    match finding.verdict() {
        Verdict::Valid | Verdict::InTransition | Verdict::Interior => finding.instance,
        _ => None,
    }
}

/// What is at an operand's address, and what kind of storage that is, if it can be read.
pub fn examine(
    program: &Program,
    memory: &Memory,
    operand: &Operand,
) -> (Finding, Option<Storage>) {
    let address = program.space.arch().untagged(operand.address);
    debug!(address = %Address(address), expected = ?operand.class, "examining");

    let (finding, storage) = match program.space.word(address) {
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
    let (storage, free_block) = storage::storage_at(program, memory, address);
    debug!(?storage, "asked whose storage it is");

    let found = instance_at(program, address);
    match &found {
        Ok(instance) => debug!(word = %Address(word), class = ?instance.label(), "found a vptr"),
        Err(refusal) => debug!(word = %Address(word), ?refusal, "found no vptr"),
    }

    if let Some(block) = free_block {
        return (storage::freed(program, address, block, found.ok()), storage);
    }
    let expired = storage::expired(program, operand, found.as_ref().ok());
    if let Some(finding) = consider("an expired shared_ptr", expired) {
        return (finding, storage);
    }
    let finding = match found {
        Ok(instance) => with_vptr(program, memory, operand, address, instance),
        Err(refusal) => {
            without_vptr(program, memory, operand, &BadWord { address, value: word, refusal })
        }
    };
    (finding, storage)
}

/// The address holds a vptr of `instance`. Whether that is a complete object of the right type.
fn with_vptr(
    program: &Program,
    memory: &Memory,
    operand: &Operand,
    address: u64,
    instance: Instance,
) -> Finding {
    if let Some(point) = disagreement(program, &instance) {
        debug!(offset = point.offset, "another vptr is not what the class puts there");
        return with_disagreeing_vptr(program, instance, point.offset);
    }
    debug!("the object's vptrs agree");

    if let Some(finding) = transition::with_agreeing_vptrs(program, memory, &instance) {
        return finding;
    }
    match consider("a type mismatch", type_mismatch::check(operand, address, &instance)) {
        Some(evidence) => Finding::about(instance, evidence),
        None => Finding::sound(instance),
    }
}

/// One vptr speaks of `instance`, but the word at `offset` in it is not that class's vptr.
fn with_disagreeing_vptr(program: &Program, instance: Instance, offset: i64) -> Finding {
    let address = instance.address_of(offset);
    let refusal = match instance_at(program, address) {
        Ok(other) => return transition::with_mixed_vptrs(program, instance, offset, other),
        Err(refusal) => refusal,
    };
    let evidence = match program.space.word(address) {
        Ok(value) => {
            let role = WordRole::OtherVptr(in_object(&instance, offset));
            BadWord { address, value, refusal }.evidence(program, role)
        }
        Err(fault) => storage::unreadable(program, address, fault),
    };
    Finding::about(instance, evidence)
}

/// The address holds no vptr. Whether it should, or is only a place inside some object.
fn without_vptr(program: &Program, memory: &Memory, operand: &Operand, word: &BadWord) -> Finding {
    if let Some(finding) = consider("a lost vptr", lost_vptr(program, operand, word)) {
        return finding;
    }
    let inside = interior::check(program, memory, operand, word);
    if let Some(finding) = consider("an interior address", inside) {
        return finding;
    }
    Finding::without_object(match operand.plain_class() {
        Some(class) => Evidence::PlainClass { class: class.name.clone() },
        None => word.evidence(program, WordRole::Asked(Address(word.address))),
    })
}

/// An object that should have a vptr in place of the word, going by one that survives.
fn lost_vptr(program: &Program, operand: &Operand, word: &BadWord) -> Result<Finding, Refused> {
    let owner = owner_of_vptr(program, word.address)
        .ok_or(Refused("no vptr nearby belongs to an object that has one here"))?;
    if operand.plain_class().is_some() {
        return Err(Refused("the expression's class has no vptr"));
    }
    let role = WordRole::AskedVptr {
        address: Address(word.address),
        owner: in_object(&owner, owner.offset_of(word.address)),
    };
    Ok(Finding::about(owner, word.evidence(program, role)))
}
