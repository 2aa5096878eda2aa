//! The sentence that says what kind of crash it was.

use std::fmt;

use crate::render::text::{Line, STRONG, WRONG};
use crate::report::crash::{Cause, CodeNotRead, Crash, GaveUp, Stage, VptrUse};

pub(super) fn sentence(crash: &Crash) -> Line {
    let (stressed, rest) = match crash.cause {
        Cause::VirtualCall => of_call(crash.stage),
        Cause::PureVirtualCall => ("A pure virtual function was called", ""),
        Cause::VptrRead => of_vptr_read(crash),
        Cause::BrokenObject | Cause::Other if crash.bad_free.is_some() => {
            ("A pointer could not be freed", "")
        }
        Cause::BrokenObject => ("A broken object was used", ""),
        Cause::Exception => ("An exception reached std::terminate", ""),
        Cause::Other if crash.is_stack_overflow => {
            return Line::new(STRONG, "The stack has overflowed.");
        }
        Cause::Other if crash.gave_up.is_some() => {
            return Line::new(STRONG, "The cause is unknown.");
        }
        Cause::Other => return Line::new(STRONG, "No broken object was found to blame."),
    };
    Line::new(WRONG, stressed).and(rest).and(".")
}

fn of_call(stage: Option<Stage>) -> (&'static str, &'static str) {
    let when = match stage {
        Some(Stage::FindingBase) => " while it read the vptr to find a virtual base",
        Some(Stage::LoadingVptr) => " while it loaded the vptr",
        Some(Stage::Checking) => " in the compiler's check of the vptr",
        Some(Stage::LoadingSlot) => " while it loaded the slot",
        Some(Stage::Jumping) | None => " when it jumped to what the slot holds",
        Some(Stage::Running) => return ("A virtual call reached the wrong function", ""),
    };
    ("A virtual call crashed", when)
}

fn of_vptr_read(crash: &Crash) -> (&'static str, &'static str) {
    let subject = match crash.vptr_use {
        Some(VptrUse::DynamicCast) => "A dynamic_cast crashed",
        Some(VptrUse::Typeid) => "A typeid crashed",
        Some(VptrUse::VirtualBase) | None => "The way to a virtual base crashed",
    };
    let why = if crash.lacks_rtti {
        ": the object's vtable has no typeinfo, as its class was built with -fno-rtti"
    } else {
        " as it followed the vptr"
    };
    (subject, why)
}

/// A whole sentence.
impl fmt::Display for GaveUp {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let reason = match self {
            Self::JumpNotFound => "no call or jump is seen to lead there",
            Self::PointerLost => "the bad pointer cannot be followed back to where it came from",
            Self::FreedPointerLost => "nothing still holds the pointer that was being freed",
            Self::Code(CodeNotRead::NoFrame) => "the stack cannot be followed to the caller",
            Self::Code(CodeNotRead::UnknownBounds) => {
                "neither unwind information nor a symbol covers the code that failed"
            }
            Self::Code(CodeNotRead::Unreadable) => {
                "the code that failed is in neither the dump nor the files at hand"
            }
            Self::Code(CodeNotRead::TooLarge | CodeNotRead::Unsettled) => {
                "the function that failed is too large to follow"
            }
            Self::Code(
                CodeNotRead::Undecodable | CodeNotRead::IndirectJump | CodeNotRead::UnsupportedCpu,
            ) => "the code that failed cannot be decoded",
        };
        write!(formatter, "The search gave up: {reason}. An object may still be to blame.")
    }
}
