//! Telling the stacks that glibc has made for threads by their shape. No register points into
//! those of threads that have ended.

use std::ops::{Range, RangeInclusive};

use crate::debuggee::headers::PAGE;
use crate::debuggee::{Cpu, Mapping};
use crate::heap::Heap;
use crate::image::AddressSpace;

/// A guard is one page by default, and the largest pages have this size.
const MAX_GUARD: u64 = 64 << 10;
/// The usual `ulimit -s`, which is also the default size of a thread's stack.
const USUAL_SIZE: u64 = 8 << 20;
/// The sizes that a stack is likely to have: the powers of two from 16 KiB to 1 GiB.
const SIZE_EXPONENTS: RangeInclusive<u32> = 14..=30;

/// A thread's stack starts after a guard page, and ends in its control block.
pub fn guarded_stacks(space: &AddressSpace, heap: &Heap) -> Vec<Range<u64>> {
    let mut stacks = Vec::new();
    for [guard, mapping] in space.debuggee().mappings().array_windows() {
        let may_be_stack = is_guard_of(guard, mapping)
            && mapping.writable
            && mapping.file.is_none()
            && !heap.manages(mapping.range.start.saturating_add(PAGE));
        if may_be_stack && let Some(end) = end_of_stack(space, &mapping.range) {
            stacks.push(mapping.range.start..end);
        }
    }
    stacks
}

fn is_guard_of(guard: &Mapping, mapping: &Mapping) -> bool {
    !guard.readable
        && guard.range.end == mapping.range.start
        && guard.range.end - guard.range.start <= MAX_GUARD
}

/// Where the stack that starts a mapping ends. The kernel may have joined more to it.
fn end_of_stack(space: &AddressSpace, mapping: &Range<u64>) -> Option<u64> {
    // Only x86's control block can be recognised.
    if !matches!(space.arch().cpu, Cpu::X86 | Cpu::X86_64) {
        return (mapping.end - mapping.start == USUAL_SIZE).then_some(mapping.end);
    }

    let earlier_ends = SIZE_EXPONENTS
        .rev()
        .map(|exponent| mapping.start.saturating_add(1 << exponent))
        .filter(|end| *end < mapping.end);
    std::iter::once(mapping.end).chain(earlier_ends).find(|end| has_control_block(space, *end))
}

/// Whether the page before `end` holds an x86 `tcbhead_t`. Its first and third words, `tcb` and
/// `self`, are its own address.
fn has_control_block(space: &AddressSpace, end: u64) -> bool {
    let arch = space.arch();
    let page = end.wrapping_sub(PAGE);
    let words: Vec<_> = arch.words(&space.bytes(page..end)).collect();

    (0..).zip(words.array_windows()).any(|(index, &[tcb, _dtv, own])| {
        let address = page + index * arch.word;
        tcb == address && own == address
    })
}
