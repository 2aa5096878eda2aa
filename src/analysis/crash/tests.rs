//! Which call is blamed, on x86-64. The machine code is the output of GNU `as`.

use super::crash;
use crate::abi::Program;
use crate::debuggee::Signal;
use crate::debuginfo::DebugInfoCache;
use crate::memory::Memory;
use crate::report::Address;
use crate::report::crash::{Cause, CodeNotRead, Crash, GaveUp, Stage};
use crate::testing::{Access, ProgramBuilder, X86_64};

/// The bytes of each instruction.
type Listing<'a> = &'a [&'a [u8]];

const START: u64 = 0x40_1000;
const CALLEE: u64 = 0x40_1800;
const OBJECT: u64 = 0x50_0000;
const VTABLE: u64 = 0x50_0100;
const STACK: u64 = 0x50_0800;
/// Nothing is mapped here.
const WILD: u64 = 0xdead_0000;

const CALL_OF_SLOT_1: Listing = &[
    &[0x48, 0x8b, 0x07], // mov rax, [rdi]
    &[0xff, 0x50, 0x08], // call [rax + 8]
];

/// A program with one function, and an object whose slots are null.
fn program(code: Listing) -> ProgramBuilder {
    let mut program = ProgramBuilder::new(X86_64);
    program.add_executable("program", 0x40_0000).code(START..START + 0x1000);
    program.map(OBJECT..OBJECT + 0x1000, Access::ReadWrite).write_word(OBJECT, VTABLE);
    add_function(&mut program, START, code);
    program
}

fn add_function(program: &mut ProgramBuilder, start: u64, code: Listing) {
    let bytes = code.concat();
    program.module("program").function_range(start..start + bytes.len() as u64);
    program.write_bytes(start, &bytes);
}

/// The address of the instruction with this index.
fn address_of(code: Listing, index: usize) -> u64 {
    START + code[..index].concat().len() as u64
}

/// The report on a thread that got SIGSEGV at `pc`, with `this` as its first argument.
fn report(mut program: ProgramBuilder, pc: u64, this: u64) -> Crash {
    const SIGSEGV: i32 = 11;
    // After the first instruction of each listing, rax holds the vptr.
    let vptr = program.build().word(this).unwrap_or(0);
    let registers = [("pc", pc), ("rsp", STACK), ("rdi", this), ("rax", vptr)];
    program.add_thread(1, &registers, Some(Signal::numbered(SIGSEGV)));
    let program = Program::new(program.build(), DebugInfoCache::default());
    crash(&program, &Memory::new(&program.space)).unwrap()
}

#[test]
fn a_call_on_a_wild_pointer_fails_as_it_loads_the_vptr() {
    let blame = report(program(CALL_OF_SLOT_1), START, WILD);
    assert_eq!(blame.stage, Some(Stage::LoadingVptr));
    assert_eq!(blame.this, Some(Address(WILD)));
    assert_eq!(blame.slot, Some(1));
}

#[test]
fn a_call_through_a_wild_vptr_fails_as_it_loads_the_slot() {
    let mut program = program(CALL_OF_SLOT_1);
    program.write_word(OBJECT, WILD);
    let blame = report(program, address_of(CALL_OF_SLOT_1, 1), OBJECT);
    assert_eq!(blame.stage, Some(Stage::LoadingSlot));
    assert_eq!(blame.this, Some(Address(OBJECT)));
}

#[test]
fn a_sound_call_that_a_signal_interrupts_is_not_blamed() {
    let mut program = program(CALL_OF_SLOT_1);
    program.write_word(VTABLE + 8, CALLEE);
    assert_eq!(report(program, START, OBJECT).cause, Cause::Other);
}

#[test]
fn no_slot_is_named_where_a_branch_chooses_between_two() {
    let code: Listing = &[
        &[0x48, 0x8b, 0x07], // mov rax, [rdi]
        &[0x85, 0xd2],       // test edx, edx
        &[0x74, 0x03],       // je other
        &[0xff, 0x60, 0x08], // jmp [rax + 8]
        &[0xff, 0x60, 0x10], // other: jmp [rax + 16]
    ];
    let blame = report(program(code), START, WILD);
    assert_eq!(blame.this, Some(Address(WILD)));
    assert_eq!(blame.slot, None);
}

#[test]
fn a_function_that_is_not_read_differs_from_one_with_no_virtual_call() {
    let code: Listing = &[
        &[0x48, 0x8b, 0x07], // mov rax, [rdi]
        &[0xc3],             // ret
    ];
    let lost = report(program(code), START, WILD);
    assert_eq!((lost.cause, lost.gave_up), (Cause::Other, Some(GaveUp::PointerLost)));

    let mut unknown = program(code);
    unknown.write_bytes(CALLEE, code[0]);
    assert_eq!(
        report(unknown, CALLEE, WILD).gave_up,
        Some(GaveUp::Code(CodeNotRead::UnknownBounds))
    );
}

#[test]
fn a_wild_jump_is_blamed_on_its_caller_only_if_the_slot_holds_that_address() {
    let with_slot = |content| {
        let mut program = program(CALL_OF_SLOT_1);
        program.write_word(STACK, address_of(CALL_OF_SLOT_1, 2)).write_word(VTABLE + 8, content);
        report(program, WILD, OBJECT)
    };
    assert_eq!(with_slot(0).cause, Cause::Other, "the slot is null, so it led elsewhere");

    let blame = with_slot(WILD);
    assert_eq!(blame.call_site.unwrap().address, Address(address_of(CALL_OF_SLOT_1, 1)));
    assert_eq!(blame.this, Some(Address(OBJECT)));
    assert_eq!(blame.slot, Some(1));
}

#[test]
fn a_wild_jump_is_traced_to_a_tail_call_that_left_no_frame() {
    let caller: Listing = &[
        &[0xe8, 0xfb, 0x07, 0x00, 0x00], // call CALLEE
    ];
    let callee: Listing = &[
        &[0x48, 0x8b, 0x07], // mov rax, [rdi]
        &[0xff, 0x60, 0x10], // jmp [rax + 16]
    ];
    let mut program = program(caller);
    add_function(&mut program, CALLEE, callee);
    program.write_word(STACK, address_of(caller, 1)).write_word(VTABLE + 16, WILD);

    let blame = report(program, WILD, OBJECT);
    assert_eq!(blame.call_site.unwrap().address, Address(CALLEE + callee[0].len() as u64));
    assert_eq!(blame.this, Some(Address(OBJECT)));
    assert_eq!(blame.slot, Some(2));
}
