//! What is wrong with a pointer that was freed.

use std::ops::Range;

use tracing::debug;

use super::freed_pointer::Freed;
use crate::abi::Program;
use crate::analysis::census::holder_at;
use crate::heap::Storage;
use crate::memory::instance::{Instance, instance_at};
use crate::memory::{Memory, threads};
use crate::report::Address;
use crate::report::abort::{BadFree, BadFreeKind};
use crate::report::census::Holder;
use crate::runtime::abort::{CHUNK_HEADER_WORDS, Complaint};

/// A block is larger than what was asked for by less than this.
const MAX_SLACK: u64 = 32;
/// A cookie is as large as the elements' alignment, and ends in their count (Itanium ABI 2.7).
const MAX_COOKIE_SIZE: u64 = 64;
/// How far the second element of an array is sought, where no debug info gives its size.
const MAX_ELEMENT_SIZE: u64 = 64 << 10;

/// `None` where nothing shows the pointer to be wrong: a sound `free` also aborts in a heap that
/// something else has damaged.
pub(super) fn explain(
    program: &Program,
    memory: &Memory,
    freed: &Freed,
    complaint: Option<Complaint>,
) -> Option<BadFree> {
    let candidates = match freed {
        Freed::Traced(pointer) => return explain_traced(program, memory, *pointer, complaint),
        Freed::Among(candidates) => candidates,
    };
    // Later checks have the block's neighbours in registers too, and those may be free.
    let explain_candidate = |&pointer: &u64| match complaint {
        Some(Complaint::InvalidPointer) => {
            inside_live_block(program, memory, pointer).or_else(|| {
                never_allocated(program, memory, pointer)
                    .filter(|_| instance_at(program, pointer).is_ok())
            })
        }
        Some(Complaint::DoubleFree) if starts_free_block(memory, pointer) => {
            Some(plain(BadFreeKind::AlreadyFreed, pointer, None))
        }
        _ => None,
    };
    let mut explained: Vec<_> = candidates.iter().filter_map(explain_candidate).collect();
    debug!(?complaint, ?explained, "the freed pointer is lost; these registers may hold it");
    if explained.len() == 1 { explained.pop() } else { None }
}

fn explain_traced(
    program: &Program,
    memory: &Memory,
    pointer: u64,
    complaint: Option<Complaint>,
) -> Option<BadFree> {
    debug!(?complaint, "the pointer that was freed is {pointer:#x}");
    // A block may also be free because this very call has got that far, so the message must agree.
    match (complaint, memory.heap.storage(pointer)) {
        (Some(Complaint::DoubleFree), Storage::Free(_) | Storage::Unchecked(_))
        | (Some(Complaint::DoubleFreeOrCorruption), Storage::Free(_)) => {
            Some(plain(BadFreeKind::AlreadyFreed, pointer, None))
        }
        _ => inside_live_block(program, memory, pointer)
            .or_else(|| never_allocated(program, memory, pointer)),
    }
}

/// A local or a global variable.
fn never_allocated(program: &Program, memory: &Memory, pointer: u64) -> Option<BadFree> {
    let kind = if program.space.module_at(pointer).is_some() {
        BadFreeKind::Global
    } else if memory
        .stacks()
        .iter()
        .any(|stack| !stack.is_borrowed() && stack.range.contains(&pointer))
    {
        BadFreeKind::Local
    } else {
        return None;
    };
    Some(BadFree {
        owner: owner_of_variable(program, memory, pointer),
        ..plain(kind, pointer, None)
    })
}

/// The global that holds an address, or the function whose frame does.
fn owner_of_variable(program: &Program, memory: &Memory, address: u64) -> Option<String> {
    match holder_at(program, memory, &threads(&program.space), address) {
        Holder::Global { name } => Some(name),
        Holder::Stack { function, .. } => function,
        _ => None,
    }
}

fn starts_free_block(memory: &Memory, pointer: u64) -> bool {
    matches!(memory.heap.storage(pointer), Storage::Free(block) if block.range.start == pointer)
}

fn plain(kind: BadFreeKind, pointer: u64, block: Option<&Range<u64>>) -> BadFree {
    BadFree {
        pointer: Address(pointer),
        kind,
        block: block.map(|block| Address(block.start)),
        class: None,
        base: None,
        owner: None,
        index: None,
        count: None,
    }
}

fn inside_live_block(program: &Program, memory: &Memory, pointer: u64) -> Option<BadFree> {
    let block = memory.heap.block_at(pointer).filter(|block| block.start != pointer)?;
    if matches!(memory.heap.storage(pointer), Storage::Free(_)) {
        return None;
    }
    let explained = second_base(program, &block, pointer)
        .or_else(|| behind_cookie(program, &block, pointer))
        .or_else(|| later_element(program, &block, pointer))
        .or_else(|| member(program, &block, pointer));
    if explained.is_some() {
        return explained;
    }

    // An overflow can make a block's size field swallow the next one, whose own is still there.
    let word = program.space.arch().word;
    let is_aligned = pointer.is_multiple_of(CHUNK_HEADER_WORDS * word);
    let size_field = program.space.word(pointer.wrapping_sub(word)).ok()?;
    let ends_with_block = (size_field & !(word - 1)) == block.end - pointer + word;
    if is_aligned && ends_with_block {
        return None;
    }
    Some(plain(BadFreeKind::InsideBlock, pointer, Some(&block)))
}

/// The object that starts at an address.
fn object_at(program: &Program, address: u64) -> Option<Instance> {
    instance_at(program, address).ok().filter(|object| object.top == address)
}

/// The base's destructor may have reset its vptr, so the one that starts the block is asked too.
fn second_base(program: &Program, block: &Range<u64>, pointer: u64) -> Option<BadFree> {
    [pointer, block.start].into_iter().find_map(|place| {
        let object = instance_at(program, place).ok().filter(|object| object.top == block.start)?;
        let base = object.layout.at(object.offset_of(pointer)).next()?;
        Some(BadFree {
            class: object.layout.class().name.clone(),
            base: object.layout.subobjects[base].class.name.clone(),
            ..plain(BadFreeKind::SecondBase, pointer, Some(block))
        })
    })
}

fn member(program: &Program, block: &Range<u64>, pointer: u64) -> Option<BadFree> {
    let object = object_at(program, block.start)?;
    let size = program.size(&object.layout).unwrap_or(object.layout.least_size(&program.space));
    if pointer - block.start >= size {
        return None;
    }
    let class = object.layout.class().name.clone();
    Some(BadFree { class, ..plain(BadFreeKind::Member, pointer, Some(block)) })
}

fn behind_cookie(program: &Program, block: &Range<u64>, pointer: u64) -> Option<BadFree> {
    let array = array_with_cookie(program, block, pointer)?;
    Some(BadFree {
        class: array.class,
        count: Some(array.count),
        ..plain(BadFreeKind::ArrayCookie, pointer, Some(block))
    })
}

struct Array {
    first: u64,
    element_size: u64,
    count: u64,
    class: Option<String>,
}

/// The array that starts at `first`, if the count before it and its elements' vptrs fit the block.
/// One element alone cannot be told from a member that follows a 1.
fn array_with_cookie(program: &Program, block: &Range<u64>, first: u64) -> Option<Array> {
    let word = program.space.arch().word;
    let cookie_size = first - block.start;
    if !(word..=MAX_COOKIE_SIZE).contains(&cookie_size) || !cookie_size.is_power_of_two() {
        return None;
    }
    let count = program.space.word(first - word).ok().filter(|count| *count >= 2)?;
    let room = block.end.checked_sub(first)?;
    let largest = room / count / word;
    let sizes = (1..=largest).rev().map(|words| words * word);
    let mut fitting = sizes.take_while(|size| room - size * count < MAX_SLACK);
    fitting.find_map(|element_size| {
        // The destructor that has run on one element may have left it with a base's vptr.
        let [first_object, second, last] =
            [0, 1, count - 1].map(|index| object_at(program, first + index * element_size));
        let (first_object, second, last) = (first_object?, second?, last?);
        let whole = [&last, &first_object].into_iter().find(|whole| {
            [&first_object, &second, &last].iter().all(|element| is_or_was(element, whole))
        })?;
        Some(Array { first, element_size, count, class: whole.layout.class().name.clone() })
    })
}

/// Whether an object has the class of another, or is what a destructor leaves of that class.
fn is_or_was(object: &Instance, whole: &Instance) -> bool {
    let mut at_start = whole.layout.at(0).map(|index| &whole.layout.subobjects[index].class);
    at_start.any(|class| class.is(object.layout.class()))
}

/// An array that starts its block, as that of a `std::vector` does.
fn array_without_cookie(program: &Program, block: &Range<u64>) -> Option<Array> {
    let space = &program.space;
    let object = object_at(program, block.start)?;
    let room = block.end - block.start;
    let element_size = program.size(&object.layout).or_else(|| {
        // No object has a member of its own class, so the same vptr starts the next element.
        let vptr = space.word(block.start);
        let mut distances = (0..room.min(MAX_ELEMENT_SIZE)).step_by(space.arch().word as usize);
        distances.find(|distance| *distance > 0 && space.word(block.start + distance) == vptr)
    })?;
    let class = object.layout.class().name.clone();
    Some(Array { first: block.start, element_size, count: room.checked_div(element_size)?, class })
}

fn later_element(program: &Program, block: &Range<u64>, pointer: u64) -> Option<BadFree> {
    let word = program.space.arch().word;
    let mut cookie_sizes = (word..=MAX_COOKIE_SIZE).filter(|size| size.is_power_of_two());
    let array = array_without_cookie(program, block).or_else(|| {
        cookie_sizes
            .find_map(|size| array_with_cookie(program, block, block.start.checked_add(size)?))
    })?;

    let distance = pointer.checked_sub(array.first)?;
    let index = distance / array.element_size;
    let is_element = distance.is_multiple_of(array.element_size)
        && (1..array.count).contains(&index)
        && is_or_was(&object_at(program, pointer)?, &object_at(program, array.first)?);
    is_element.then(|| BadFree {
        class: array.class,
        index: Some(index),
        ..plain(BadFreeKind::ArrayElement, pointer, Some(block))
    })
}
