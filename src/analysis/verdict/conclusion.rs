//! What follows from the evidence: the verdict, the likely cause and the command to run next.

use super::tables::VPTR_ALIGNMENT;
use crate::heap::List;
use crate::report::Address;
use crate::report::evidence::{Evidence, LikelyCause, Poison, Reading, TransitionSign, Unreadable};
use crate::report::notes::Unchecked;
use crate::report::show::{Explanation, NextCommand, Storage, Verdict};

pub(super) fn verdict(evidence: &Evidence) -> Verdict {
    match evidence {
        Evidence::Unreadable { reason, .. } => match reason {
            Unreadable::Null | Unreadable::NearNull => Verdict::Null,
            Unreadable::Unmapped { .. } | Unreadable::Protected { .. } => Verdict::Unmapped,
            Unreadable::NotDumped | Unreadable::NotPagedIn => Verdict::NotDumped,
        },
        Evidence::Freed { .. }
        | Evidence::Returned { .. }
        | Evidence::Poisoned { .. }
        | Evidence::Reused { .. }
        | Evidence::Expired
        | Evidence::EmptyWrapper { leftover_class: Some(_), .. } => Verdict::Freed,
        Evidence::PerhapsInUse { .. } => Verdict::Unknown,
        Evidence::InTransition { .. } => Verdict::InTransition,
        Evidence::UnrelatedVptrs(_)
        | Evidence::LargerThanBlock { .. }
        | Evidence::BaseElsewhere { .. }
        | Evidence::NoSuchSlot { .. }
        | Evidence::NotDerived { .. } => Verdict::TypeMismatch,
        Evidence::Interior { .. } => Verdict::Interior,
        Evidence::PlainClass { .. } | Evidence::EmptyWrapper { leftover_class: None, .. } => {
            Verdict::NotAVptr
        }
        Evidence::BadWord { reading, .. } => verdict_of_word(reading),
    }
}

fn verdict_of_word(reading: &Reading) -> Verdict {
    match reading {
        Reading::LoneZero | Reading::ZeroRun { .. } | Reading::Misaligned { is_zero: true, .. } => {
            Verdict::ZeroedVptr
        }
        Reading::NotDumped { .. } => Verdict::NotDumped,
        // The object may well be sound: it is its class that cannot be read.
        Reading::ClassTooLarge { .. }
        | Reading::NamelessVtable { .. }
        | Reading::DamagedVtable { .. } => Verdict::Unknown,
        Reading::ForeignTable { .. } => Verdict::ForeignTable,
        Reading::Dangling | Reading::OtherRun { .. } => Verdict::DanglingVptr,
        Reading::OffAddressPoint { .. }
        | Reading::PointerToObject { .. }
        | Reading::PointerToCode { .. }
        | Reading::PointerToData { .. }
        | Reading::PointerToHeapOrStack
        | Reading::Fill(_)
        | Reading::Text { .. }
        | Reading::Misaligned { is_zero: false, .. }
        | Reading::RepeatedByte
        | Reading::SmallNumber
        | Reading::Wild => Verdict::NotAVptr,
    }
}

/// `object` is the address that was asked about, if a polymorphic object could be there.
pub fn explain(
    evidence: Evidence,
    object: Option<Address>,
    storage: Option<&Storage>,
) -> Explanation {
    // What no allocator manages cannot have been freed to one.
    let may_be_freed = matches!(storage, Some(Storage::Unchecked { reason }) if *reason != Unchecked::OutsideHeaps);
    let cause = likely_cause(&evidence).filter(|cause| !may_be_freed || holds_if_freed(cause));
    Explanation { likely_cause: cause, next_command: next_command(&evidence, object), evidence }
}

/// Whether a guess would still stand if the storage turned out to be free. An allocator writes
/// zeros, pointers and numbers over a vptr, so the others would be refuted.
fn holds_if_freed(cause: &LikelyCause) -> bool {
    !matches!(
        cause,
        LikelyCause::StrayZero
            | LikelyCause::ClearedObject
            | LikelyCause::CStructOrHook
            | LikelyCause::HookWithOwnTable
            | LikelyCause::AddressOfPointer
            | LikelyCause::LibraryUnloaded
            | LikelyCause::NoObjectOrOverwritten
    )
}

fn likely_cause(evidence: &Evidence) -> Option<LikelyCause> {
    match evidence {
        Evidence::Unreadable { address, reason } => match reason {
            Unreadable::Null => None,
            // No base or member with a vptr is at such an offset.
            Unreadable::NearNull if !address.0.is_multiple_of(VPTR_ALIGNMENT) => {
                Some(LikelyCause::NumberAsPointer)
            }
            Unreadable::Unmapped { fill: None } if let Some(text) = as_text(address.0) => {
                Some(LikelyCause::PointerIsText(text))
            }
            Unreadable::NearNull => Some(LikelyCause::OffsetFromNull(address.0)),
            Unreadable::Unmapped { fill } | Unreadable::Protected { fill } => {
                Some(fill.map_or(LikelyCause::GarbagePointer, LikelyCause::PointerIsFill))
            }
            Unreadable::NotDumped => Some(LikelyCause::IncompleteDump),
            Unreadable::NotPagedIn => None,
        },
        Evidence::Freed { block, leftover_class: None, .. }
            if matches!(block.list, List::Top | List::Pages) =>
        {
            Some(LikelyCause::FreedOrPastEnd)
        }
        Evidence::Freed { .. } | Evidence::Reused { .. } => Some(LikelyCause::UseAfterFree),
        Evidence::Poisoned { poison, .. } => match poison {
            Poison::Redzone => Some(LikelyCause::FreedOrPastEnd),
            Poison::Returned => Some(LikelyCause::PointerToLocal),
            // The evidence says it all.
            Poison::OutOfScope => None,
        },
        Evidence::Returned { thread: Some(_), .. } => Some(LikelyCause::PointerToLocal),
        Evidence::Returned { thread: None, .. } => Some(LikelyCause::OutlivedThread),
        Evidence::LargerThanBlock { .. } => Some(LikelyCause::CopiedOrLeftOver),
        // The stack has shown it, so there is nothing left to guess.
        Evidence::InTransition { sign: TransitionSign::Running(_), .. } => None,
        Evidence::InTransition { class, .. } => {
            Some(LikelyCause::ConstructorOrDestructor(class.clone()))
        }
        Evidence::UnrelatedVptrs(_) => Some(LikelyCause::StorageReused),
        Evidence::BaseElsewhere { .. } => Some(LikelyCause::CastSkippedOffset),
        Evidence::NotDerived { .. } | Evidence::NoSuchSlot { .. } => {
            Some(LikelyCause::WrongDowncast)
        }
        Evidence::Expired
        | Evidence::EmptyWrapper { .. }
        | Evidence::PerhapsInUse { .. }
        | Evidence::Interior { .. }
        | Evidence::PlainClass { .. } => None,
        Evidence::BadWord { reading, .. } => likely_cause_of_word(reading),
    }
}

/// The bytes of a 64-bit pointer, if they are printable. No address is so.
fn as_text(pointer: u64) -> Option<String> {
    let bytes = pointer.to_le_bytes();
    let is_text = bytes.iter().all(|byte| byte.is_ascii_graphic() || *byte == b' ');
    is_text.then(|| String::from_utf8_lossy(&bytes).into_owned())
}

fn likely_cause_of_word(reading: &Reading) -> Option<LikelyCause> {
    Some(match reading {
        Reading::NotDumped { .. } | Reading::ClassTooLarge { .. } => return None,
        Reading::LoneZero => LikelyCause::StrayZero,
        Reading::ZeroRun { .. } => LikelyCause::ClearedObject,
        Reading::NamelessVtable { .. } => LikelyCause::StrippedWithoutRtti,
        Reading::OffAddressPoint { .. } => LikelyCause::LowBytesChanged,
        Reading::DamagedVtable { .. } => LikelyCause::DamagedDumpOrFile,
        Reading::ForeignTable { place: Some(_), .. } => LikelyCause::CStructOrHook,
        Reading::ForeignTable { place: None, .. } => LikelyCause::HookWithOwnTable,
        Reading::PointerToObject { .. } => LikelyCause::AddressOfPointer,
        Reading::PointerToCode { .. }
        | Reading::PointerToData { .. }
        | Reading::PointerToHeapOrStack => LikelyCause::NoObjectOrReused,
        Reading::Dangling => LikelyCause::LibraryUnloaded,
        Reading::OtherRun { .. } => LikelyCause::SavedOrShared,
        Reading::Fill(fill) => LikelyCause::Filled(*fill),
        Reading::Misaligned { .. } => LikelyCause::MisalignedPointer,
        Reading::Text { .. } => LikelyCause::StringOverrun,
        Reading::RepeatedByte => LikelyCause::Memset,
        Reading::SmallNumber | Reading::Wild => LikelyCause::NoObjectOrOverwritten,
    })
}

fn next_command(evidence: &Evidence, object: Option<Address>) -> Option<NextCommand> {
    match evidence {
        Evidence::InTransition { transition, .. } if !transition.pure_calls.is_empty() => {
            Some(NextCommand::Crash)
        }
        Evidence::BaseElsewhere { base_address, .. } => Some(NextCommand::Show(*base_address)),
        Evidence::Interior { within, .. } => Some(NextCommand::Layout(within.top)),
        Evidence::BadWord { reading: Reading::PointerToObject { address, .. }, .. } => {
            Some(NextCommand::Show(*address))
        }
        _ => match verdict(evidence) {
            // Nothing is known to be wrong with the program.
            Verdict::NotDumped | Verdict::Unknown => None,
            // Whoever still points at a broken object is the next suspect.
            _ => object.map(NextCommand::Refs),
        },
    }
}
