//! The words for the evidence behind a verdict.

use std::fmt::{self, Formatter};

use super::text::count;
use crate::heap::List;
use crate::report::Address;
use crate::report::evidence::{
    Evidence, FreeBlock, InObject, Part, Poison, PureCall, Reading, RunningOn, TextHolder,
    TextStart, TransitionSign, Unreadable, VptrConflict, WordRole,
};
use crate::report::show::Transition;

/// Whole sentences.
impl fmt::Display for Evidence {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Unreadable { address, reason } => unreadable(out, *address, *reason),
            Self::Freed { address, block, leftover_class } => {
                freed(out, *address, block, leftover_class.as_deref())
            }
            Self::Returned { address, thread, leftover_class } => {
                returned(out, *address, *thread)?;
                leftover(out, leftover_class.as_deref())
            }
            Self::Poisoned { address, poison, leftover_class } => {
                poisoned(out, *address, *poison)?;
                leftover(out, leftover_class.as_deref())
            }
            Self::Reused { leftover_class, holder, member } => {
                write!(out, "Its block now holds a {holder}, whose member {member} is there.")?;
                leftover(out, Some(leftover_class))
            }
            Self::EmptyWrapper { wrapper, leftover_class } => {
                write!(out, "The {wrapper} there is empty, or holds no polymorphic object now.")?;
                leftover(out, leftover_class.as_deref())
            }
            Self::PerhapsInUse { class, running: RunningOn { thread, role } } => write!(
                out,
                "Its owner counts as empty, so this {class} is destroyed, unless the {role} that \
                 thread {thread} is running is its own."
            ),
            Self::LargerThanBlock { class, top, size, is_exact, block } => write!(
                out,
                "The vptr is that of a {class} of {}{size} bytes at {top}, but its block has only \
                 {} bytes, from {}.",
                if *is_exact { "" } else { "at least " },
                block.end - block.start,
                Address(block.start)
            ),
            Self::Expired => {
                write!(out, "Its last owner has destroyed the object; only weak pointers remain.")
            }
            Self::InTransition { class, sign, transition } => {
                in_transition(out, class, sign, transition)
            }
            Self::UnrelatedVptrs(conflict) => vptr_conflict(out, conflict),
            Self::BaseElsewhere { expected, class, offset, base_offset, base_address } => write!(
                out,
                "The type says {expected}, but in this {class} that base is at {base_offset:+} \
                 ({base_address}), not at {offset:+}."
            ),
            Self::NotDerived { expected, class } => write!(
                out,
                "The type says {expected}, but the object is a {class}, which does not derive \
                 from it."
            ),
            Self::NoSuchSlot { class, slot, slots } => write!(
                out,
                "The call is of slot {slot}, but the object is a {class}, whose table there has {}.",
                count(*slots, "slot")
            ),
            Self::Interior { address, within, part, is_certain } => {
                let holder = if *is_certain { "a" } else { "storage that starts with a" };
                interior(out, *address, holder, within, part.as_ref())
            }
            Self::PlainClass { class } => write!(
                out,
                "{} has no vptr: it has no virtual function and no virtual base.",
                class.as_deref().unwrap_or("The class")
            ),
            Self::BadWord { role, value, reading } => bad_word(out, role, *value, reading),
        }
    }
}

fn unreadable(out: &mut Formatter, address: Address, reason: Unreadable) -> fmt::Result {
    match reason {
        Unreadable::Null => write!(out, "The pointer is null."),
        Unreadable::NearNull => write!(out, "The pointer is {address}, just past null."),
        Unreadable::Unmapped { .. } => write!(out, "Nothing is mapped at {address}."),
        Unreadable::Protected { .. } => write!(out, "The program may not read {address}."),
        Unreadable::NotPagedIn => {
            write!(out, "{address} is mapped, but cannot be read without disturbing the process.")
        }
        Unreadable::NotDumped => {
            write!(out, "{address} was mapped, but its bytes are not in the dump.")
        }
    }
}

fn freed(
    out: &mut Formatter,
    address: Address,
    block: &FreeBlock,
    leftover_class: Option<&str>,
) -> fmt::Result {
    write!(out, "malloc holds {address}: it is in {}.", free_block(block))?;
    leftover(out, leftover_class)
}

fn returned(out: &mut Formatter, address: Address, thread: Option<u64>) -> fmt::Result {
    match thread {
        Some(thread) => write!(
            out,
            "{address} is below the frames of thread {thread}: its function has returned."
        ),
        None => write!(
            out,
            "{address} is in the stack or thread-local storage of a thread that has ended."
        ),
    }
}

fn poisoned(out: &mut Formatter, address: Address, poison: Poison) -> fmt::Result {
    let place = match poison {
        Poison::Redzone => "heap memory that is in no block: between blocks, or freed long ago",
        Poison::Returned => "part of a frame whose function has returned",
        Poison::OutOfScope => "part of a local variable that is out of scope",
    };
    write!(out, "AddressSanitizer has marked {address} as {place}.")
}

/// One more sentence, if a vptr has survived.
fn leftover(out: &mut Formatter, leftover_class: Option<&str>) -> fmt::Result {
    if let Some(class) = leftover_class {
        // Destructors set the vptr back to each base in turn, unless they are optimised.
        write!(out, " A leftover vptr says that it was of class {class}, or derived from it.")?;
    }
    Ok(())
}

fn free_block(block: &FreeBlock) -> String {
    let start = Address(block.range.start);
    let size = block.range.end - block.range.start;
    let list = match block.list {
        List::Tcache => "a thread's cache (tcache)",
        List::FastBin => "a fast bin",
        List::Bin => "a bin",
        List::Cache { .. } => "a cache of free blocks",
        List::Run { .. } => "a run of blocks of that size",
        List::Poisoned => "memory that AddressSanitizer has marked as freed",
        List::Pages => return format!("{size} bytes of free pages, from {start}"),
        List::Top => return format!("the free space at the top of its heap, from {start}"),
    };
    format!("a free block of {size} bytes at {start}, in {list}")
}

fn in_transition(
    out: &mut Formatter,
    class: &str,
    sign: &TransitionSign,
    transition: &Transition,
) -> fmt::Result {
    let complete = transition.complete.as_deref().unwrap_or("a derived class");
    match sign {
        TransitionSign::ConstructionVtable => write!(
            out,
            "The vptr points at a construction vtable: {class} is in charge, as a base of \
             {complete}."
        )?,
        TransitionSign::EarlierVptr { distance } => write!(
            out,
            "{class} is in charge here, but the vptr {distance} bytes earlier says that it is a \
             base of {complete}."
        )?,
        TransitionSign::AbstractClass => write!(
            out,
            "{class} is in charge, and it is abstract, so no complete object has this vtable."
        )?,
        TransitionSign::MixedVptrs(conflict) => vptr_conflict(out, conflict)?,
        TransitionSign::Declared => write!(
            out,
            "{class} is in charge here, but it is only a base: this is declared as a {complete}."
        )?,
        TransitionSign::Running(RunningOn { thread, role }) => write!(
            out,
            "{class} is in charge here, but it is only a base: thread {thread} is running the \
             {role} of {complete} on it."
        )?,
    }

    if !transition.pure_calls.is_empty() {
        let calls: Vec<_> = transition.pure_calls.iter().map(PureCall::to_string).collect();
        write!(out, " A call of {} would be pure.", calls.join(" or "))?;
    }
    Ok(())
}

/// Follows "a call of".
impl fmt::Display for PureCall {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Method(name) => write!(out, "{name}"),
            Self::Slot { index, vptr_offset: 0 } => write!(out, "slot {index}"),
            Self::Slot { index, vptr_offset } => write!(out, "slot {index} at {vptr_offset:+}"),
        }
    }
}

fn vptr_conflict(out: &mut Formatter, conflict: &VptrConflict) -> fmt::Result {
    write!(out, "{} is one of {}.", other_vptr(&conflict.expected), conflict.found)
}

/// The start of a sentence about the second of two vptrs.
fn other_vptr(InObject { class, top, offset }: &InObject) -> String {
    format!("One vptr is that of a {class} at {top}, but its vptr at {offset:+}")
}

fn interior(
    out: &mut Formatter,
    address: Address,
    holder: &str,
    InObject { class, top, offset }: &InObject,
    part: Option<&Part>,
) -> fmt::Result {
    write!(out, "{address} is not at a vptr. It is {offset} bytes into {holder} {class} at {top}")?;
    match part {
        Some(Part::Base(base)) => write!(out, ", where its base {base} starts."),
        Some(Part::Member(path)) => write!(out, ", in its member {path}."),
        None => write!(out, "."),
    }
}

fn bad_word(
    out: &mut Formatter,
    role: &WordRole,
    value: Address,
    reading: &Reading,
) -> fmt::Result {
    match role {
        WordRole::Asked(address) => write!(out, "The word at {address}")?,
        WordRole::AskedVptr { address, .. } => write!(out, "The vptr at {address}")?,
        WordRole::OtherVptr(position) => write!(out, "{}", other_vptr(position))?,
    }
    match value {
        Address(0) => write!(out, " is 0")?,
        _ => write!(out, " is {value}")?,
    }
    word_reading(out, reading)?;

    if let WordRole::AskedVptr { owner: InObject { class, top, offset }, .. } = role {
        write!(out, " Another vptr says that this is {offset:+} in a {class} at {top}.")?;
    }
    Ok(())
}

/// Goes on from "The word at 0x10 is 0x20", to the end of a sentence.
fn word_reading(out: &mut Formatter, reading: &Reading) -> fmt::Result {
    match reading {
        Reading::LoneZero => write!(out, ", and the words around it are not."),
        Reading::ZeroRun { start, size, may_be_longer } => {
            let bound = if *may_be_longer { "at least " } else { "" };
            write!(out, ", in a run of {bound}{size} zero bytes from {start}.")
        }
        Reading::NotDumped { place } => {
            write!(out, ". What is at {place} cannot be told from the dump and the files at hand.")
        }
        Reading::ClassTooLarge { max_bases, max_entries } => write!(
            out,
            ". Its class is past the limit of {max_bases} bases or {max_entries} vtable entries."
        ),
        Reading::NamelessVtable { .. } => {
            write!(
                out,
                ". It points at what looks like a vtable, but no RTTI or symbol says whose."
            )
        }
        Reading::OffAddressPoint { class, address_point, distance } => {
            let side = if *distance < 0 { "before" } else { "past" };
            let bytes = distance.unsigned_abs();
            write!(out, ", {bytes} bytes {side} where a vptr of {class} points ({address_point}).")
        }
        Reading::DamagedVtable { place } => {
            write!(out, ", in the {place}, whose offsets or type information make no sense.")
        }
        Reading::ForeignTable { place, .. } => {
            let place = place.as_deref().unwrap_or("memory outside any library");
            write!(out, ". It points at code pointers in {place}, which are no C++ vtable.")
        }
        Reading::PointerToObject { class, .. } => {
            write!(out, ", a pointer to an object of class {class}.")
        }
        Reading::PointerToCode { place } => write!(out, ", a pointer to code: {place}."),
        Reading::PointerToData { place } => {
            write!(out, ", a pointer to data that is no vtable: {place}.")
        }
        Reading::PointerToHeapOrStack => write!(out, ", a pointer to the heap or a stack."),
        Reading::Dangling => {
            write!(out, ", among the libraries' addresses, but nothing is mapped there.")
        }
        Reading::OtherRun { class, vptr } => write!(
            out,
            ", where nothing is mapped. It is the vptr of {class} ({vptr}), moved by whole pages."
        ),
        Reading::Fill(_) => write!(out, ", which is a fill pattern."),
        Reading::Text { text, start: None } => write!(out, ", which is the text {text:?}."),
        Reading::Text { text, start: Some(start) } => text_from(out, text, start),
        Reading::Misaligned { alignment, .. } => write!(
            out,
            ". That address is misaligned: unless its class is packed, a vptr is at a multiple \
             of {alignment}."
        ),
        Reading::RepeatedByte => write!(out, ", which is one byte repeated."),
        Reading::SmallNumber => write!(out, ", a small number, not an address."),
        Reading::Wild => write!(out, ", where nothing is mapped."),
    }
}

fn text_from(out: &mut Formatter, text: &str, start: &TextStart) -> fmt::Result {
    let TextStart { address, distance, may_be_earlier, holder } = start;
    match distance {
        0 => write!(out, ", which is the text {text:?}. That begins at this word")?,
        _ if *may_be_earlier => write!(
            out,
            ", which is part of a text that begins at least {distance} bytes earlier. From \
             {address} it reads {text:?}"
        )?,
        _ => write!(
            out,
            ", which is part of a text that starts {text:?}. That begins {distance} {} earlier, \
             at {address}",
            if *distance == 1 { "byte" } else { "bytes" }
        )?,
    }
    match holder {
        Some(TextHolder::Object { within: InObject { class, top, offset }, member }) => {
            match member {
                Some(member) => write!(out, ", in the member {member} of a {class} at {top}."),
                None => write!(out, ", at {offset:+} in a {class} at {top}."),
            }
        }
        Some(TextHolder::Global { place }) => write!(out, ", in the global {place}."),
        Some(TextHolder::HeapBlock(block)) => write!(
            out,
            ", in a heap block of {} bytes at {}.",
            block.end - block.start,
            Address(block.start)
        ),
        None => write!(out, "."),
    }
}
