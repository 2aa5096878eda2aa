//! Which call is blamed, on x86-64. The machine code is the output of GNU `as`.

use super::blame::{Blame, NotBlamed};
use super::stack::{NoActivation, Stacks};
use super::{faulting_load, wild_jump};
use crate::cpu::{self, GaveUp};
use crate::debuggee::{Cpu, Registers};
use crate::report::crash::Stage;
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

/// The blame for a thread that stopped at `pc`, with `this` as its first argument.
fn blame(program: &ProgramBuilder, pc: u64, this: u64) -> Result<Blame, NotBlamed> {
    let space = program.build();
    let stacks = Stacks::new(&space);
    let registers = Registers::from_named(Cpu::X86_64, [("pc", pc), ("rsp", STACK), ("rdi", this)]);
    let frames = cpu::frames(&space, &registers);
    if pc == WILD {
        wild_jump::blame(&space, &stacks, &frames[0], &frames[1..])
    } else {
        faulting_load::blame(&space, &stacks, &frames, 0)
    }
}

#[test]
fn a_call_on_a_wild_pointer_fails_as_it_loads_the_vptr() {
    let blame = blame(&program(CALL_OF_SLOT_1), START, WILD).unwrap();
    assert_eq!(blame.stage, Some(Stage::LoadingVptr));
    assert_eq!(blame.this, Some(WILD));
    assert_eq!(blame.slot, Some(1));
}

#[test]
fn a_call_through_a_wild_vptr_fails_as_it_loads_the_slot() {
    let mut program = program(CALL_OF_SLOT_1);
    program.write_word(OBJECT, WILD);
    let blame = blame(&program, address_of(CALL_OF_SLOT_1, 1), OBJECT).unwrap();
    assert_eq!(blame.stage, Some(Stage::LoadingSlot));
    assert_eq!(blame.this, Some(OBJECT));
}

#[test]
fn a_sound_call_that_a_signal_interrupts_is_not_blamed() {
    let mut program = program(CALL_OF_SLOT_1);
    program.write_word(VTABLE + 8, CALLEE);
    assert_eq!(blame(&program, START, OBJECT).err(), Some(NotBlamed::CallIsSound));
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
    let blame = blame(&program(code), START, WILD).unwrap();
    assert_eq!(blame.this, Some(WILD));
    assert_eq!(blame.slot, None);
}

#[test]
fn a_function_that_is_not_read_differs_from_one_with_no_virtual_call() {
    let code: Listing = &[
        &[0x48, 0x8b, 0x07], // mov rax, [rdi]
        &[0xc3],             // ret
    ];
    let program = program(code);
    assert_eq!(blame(&program, START, WILD).err(), Some(NotBlamed::NotInVirtualCall));

    let not_read = NotBlamed::NotRead(NoActivation::GaveUp(GaveUp::UnknownBounds));
    assert_eq!(blame(&program, CALLEE, WILD).err(), Some(not_read));
}

#[test]
fn a_wild_jump_is_blamed_on_its_caller_only_if_the_slot_holds_that_address() {
    let mut program = program(CALL_OF_SLOT_1);
    program.write_word(STACK, address_of(CALL_OF_SLOT_1, 2));
    assert!(blame(&program, WILD, OBJECT).is_err(), "the slot is null, so it led elsewhere");

    program.write_word(VTABLE + 8, WILD);
    let blame = blame(&program, WILD, OBJECT).unwrap();
    assert_eq!(blame.activation.at, address_of(CALL_OF_SLOT_1, 1));
    assert_eq!(blame.this, Some(OBJECT));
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

    let blame = blame(&program, WILD, OBJECT).unwrap();
    assert_eq!(blame.activation.function.start(), CALLEE);
    assert_eq!(blame.this, Some(OBJECT));
    assert_eq!(blame.slot, Some(2));
}
