//! The exceptions that a thread has in flight. This needs no symbol.
//!
//! The runtime lists the caught ones in a thread-local variable, which is told by what it points
//! at. Of one that is still unwinding the stack it keeps only a count, but the frame whose
//! destructors are running must hold on to it, to resume afterwards.

use std::ops::Range;

use tracing::debug;

use super::{stacks, thread_locals};
use crate::cpu::Frame;
use crate::debuggee::headers::PAGE;
use crate::debuggee::{Cpu, Thread};
use crate::image::AddressSpace;
use crate::report::abort::NotListed;
use crate::runtime::exception::{Header, is_layout_known, uncaught_count};

/// More than this many nested exceptions are taken for damage.
const MAX_NESTED: usize = 256;
/// How much of one frame is searched.
const MAX_FRAME_SIZE: u64 = 64 << 10;
/// How many modules' thread-local blocks are looked at.
const MAX_BLOCKS: u64 = 1024;
/// Covers all the thread-local data of libstdc++ or libc++abi.
const RUNTIME_BLOCK_SIZE: u64 = 64;

#[derive(Clone, Copy, Debug)]
pub struct InFlight {
    pub header: Header,
    /// A `catch` block or `std::terminate` has it. Otherwise it is unwinding the stack.
    pub is_caught: bool,
}

/// All of a thread's exceptions, the newest first. `frames` are that thread's.
pub fn in_flight(
    space: &AddressSpace,
    thread: &Thread,
    frames: &[Frame],
) -> Result<Vec<InFlight>, NotListed> {
    if !is_layout_known(space.arch().cpu) {
        return Err(NotListed::UnsupportedCpu);
    }
    let variables = thread_local_words(space, thread);
    if variables.is_empty() {
        return Err(NotListed::NoThreadLocals);
    }

    let list = variables.iter().find_map(|&(place, word)| {
        let newest = Header::at(space, word).filter(|header| header.handler_count != 0)?;
        Some((place, newest))
    });
    let mut exceptions = list.map_or_else(Vec::new, |(_, newest)| caught_list(space, newest));

    let unwinding = held_by_frames(space, frames);
    let rethrown = exceptions.iter().filter(|exception| !exception.is_caught).count();
    let count = (unwinding.len() + rethrown) as u64;
    // A stack also holds pointers to exceptions that are over, so the runtime's count must agree.
    let counts_as_many = |globals| uncaught_count(space, globals) == Ok(count);
    let is_confirmed = match list {
        Some((globals, _)) => counts_as_many(globals),
        None => variables.iter().any(|&(place, word)| word == 0 && counts_as_many(place)),
    };
    if !is_confirmed {
        debug!(count, "the runtime counts another number of unwinding exceptions");
        return Ok(exceptions);
    }
    for (holder, header) in unwinding.into_iter().rev() {
        // One that was caught further in than the frame that holds this was thrown meanwhile.
        let is_newer = |other: &&InFlight| other.is_caught && other.header.handler_frame < holder;
        let position = exceptions.iter().take_while(is_newer).count();
        exceptions.insert(position, InFlight { header, is_caught: false });
    }
    Ok(exceptions)
}

fn caught_list(space: &AddressSpace, newest: Header) -> Vec<InFlight> {
    let mut list: Vec<InFlight> = Vec::new();
    let mut next = Some(newest);
    while let Some(header) = next
        && list.len() < MAX_NESTED
        && list.iter().all(|seen| seen.header.unwind_header != header.unwind_header)
    {
        list.push(InFlight { header, is_caught: header.handler_count > 0 });
        next = Header::at(space, header.next);
    }
    list
}

/// The exceptions that no `catch` has, and that a frame points at and is unwound for. Each comes
/// with the stack pointer of the outermost such frame, and the innermost comes first.
fn held_by_frames(space: &AddressSpace, frames: &[Frame]) -> Vec<(u64, Header)> {
    let cpu = space.arch().cpu;
    let mut held: Vec<(u64, Header)> = Vec::new();
    for (depth, frame) in frames.iter().enumerate() {
        let Some(bottom) = frame.registers.stack_pointer(cpu) else { continue };
        let top = frames.get(depth + 1).and_then(|caller| caller.registers.stack_pointer(cpu));
        let slots = bottom..top.unwrap_or(bottom).min(bottom.saturating_add(MAX_FRAME_SIZE));
        let in_slots = words_in(space, slots).into_iter().map(|(_, word)| word);
        let in_registers = frame.registers.general.iter().flatten().copied();

        for header in in_registers.chain(in_slots).filter_map(|word| Header::around(space, word)) {
            if header.handler_count == 0 && header.handler_frame >= bottom {
                held.retain(|(_, seen)| seen.unwind_header != header.unwind_header);
                held.push((bottom, header));
            }
        }
        if held.len() > MAX_NESTED {
            break;
        }
    }
    held
}

/// The words that may be a thread's thread-local variables, each after its address.
fn thread_local_words(space: &AddressSpace, thread: &Thread) -> Vec<(u64, u64)> {
    let size = thread_locals::size(space);
    let areas = match thread.registers.thread_pointer {
        Some(pointer) if pointer != 0 => areas_at(space, pointer, size),
        _ => match stacks::descriptor_of(space, thread.id) {
            Some(descriptor) => match descriptor.thread_pointer {
                Some(pointer) => areas_at(space, pointer, size),
                // On AArch64 they follow the descriptor, which is smaller than a page.
                None => {
                    let end = descriptor.links.saturating_add(PAGE + size);
                    return words_in(space, descriptor.links..end);
                }
            },
            None => Vec::new(),
        },
    };
    areas.into_iter().flat_map(|area| words_in(space, area)).collect()
}

/// The data beside the thread pointer, and then the start of each module's block, since a runtime
/// that came with `dlopen` has its own elsewhere ("ELF Handling For Thread-Local Storage", 3).
fn areas_at(space: &AddressSpace, thread_pointer: u64, size: u64) -> Vec<Range<u64>> {
    let word = space.arch().word;
    let [below, above] = thread_locals::around(space, thread_pointer, size);
    let (mut areas, vector_place) = match space.arch().cpu {
        Cpu::Aarch64 => (vec![above], thread_pointer),
        _ => (vec![below], thread_pointer.wrapping_add(word)),
    };

    // The vector's entries have two words. Its length is in entry -1, and the blocks start at 1.
    let entry_size = 2 * word;
    if let Ok(vector) = space.pointer(vector_place)
        && let Ok(length) = space.word(vector.wrapping_sub(entry_size))
    {
        for index in 1..=length.min(MAX_BLOCKS) {
            let Ok(block) = space.pointer(vector.wrapping_add(index * entry_size)) else { break };
            areas.push(block..block.saturating_add(RUNTIME_BLOCK_SIZE));
        }
    }
    areas
}

fn words_in(space: &AddressSpace, range: Range<u64>) -> Vec<(u64, u64)> {
    let arch = space.arch();
    let bytes = space.bytes(range.clone());
    range.step_by(arch.word as usize).zip(arch.words(&bytes)).collect()
}
