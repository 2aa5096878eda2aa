use super::{CALLEE, Listing, STACK, START, address_of, program};
use crate::cpu::calls::NotVirtual;
use crate::cpu::function::Function;
use crate::cpu::numbers::Lost;
use crate::cpu::registers::{Register, aarch64, x86_64};
use crate::cpu::value::Cell;
use crate::cpu::{Frame, Functions, GaveUp, Origin, Purpose, Value, VirtualCall};
use crate::debuggee::{Arch, Cpu, Fault, Registers};
use crate::image::AddressSpace;
use crate::testing::{AARCH64, X86, X86_64};

const OBJECT: u64 = 0x5000_0010;

fn function(arch: Arch, code: Listing) -> Function {
    Function::read(&program(arch, code).build(), START..address_of(code, code.len())).unwrap()
}

/// What a register held when the function was entered.
fn on_entry(function: &Function, register: Register) -> Value {
    function.machine.unknown(Origin::Entry(register))
}

/// The only virtual call that the instruction with this index makes.
fn call_at(function: &Function, code: Listing, index: usize) -> VirtualCall {
    let calls = function.virtual_calls_at(address_of(code, index)).unwrap();
    assert_eq!(calls.len(), 1, "{calls:?}");
    calls[0]
}

fn slot(call: VirtualCall) -> Option<i64> {
    Some(call.distance.as_constant()? / call.entry_size as i64)
}

/// What the instruction with this index reads a table for.
fn purposes(function: &Function, code: Listing, index: usize) -> Vec<Purpose> {
    function.table_reads_at(address_of(code, index)).iter().map(|read| read.purpose).collect()
}

/// The first argument of the call with this index, in an x86-64 function that has these registers.
fn passed_this(
    space: &AddressSpace,
    code: Listing,
    index: usize,
    registers: &[(&str, u64)],
) -> Result<u64, Lost> {
    let mut registers = Registers::from_named(Cpu::X86_64, registers.iter().copied());
    registers.pc = address_of(code, index + 1);
    let frames = [Frame { registers, is_interrupted: false }];
    Functions::new(space).activation(&frames).unwrap().passed(0).number()
}

#[test]
fn a_virtual_call_on_x86_64_has_its_this_and_slot() {
    let code: Listing = &[
        &[0x48, 0x83, 0xc7, 0x08], // add rdi, 8
        &[0x48, 0x8b, 0x07],       // mov rax, [rdi]
        &[0xff, 0x50, 0x10],       // call [rax + 16]
    ];
    let function = function(X86_64, code);
    let call = call_at(&function, code, 2);
    assert_eq!(call.this, on_entry(&function, x86_64::RDI).plus(8));
    assert_eq!(slot(call), Some(2));
}

#[test]
fn a_virtual_call_on_x86_pushes_its_this() {
    let code: Listing = &[
        &[0x8b, 0x44, 0x24, 0x04], // mov eax, [esp + 4]
        &[0x8b, 0x10],             // mov edx, [eax]
        &[0x50],                   // push eax
        &[0xff, 0x52, 0x0c],       // call [edx + 12]
    ];
    let function = function(X86, code);
    let call = call_at(&function, code, 3);
    let argument = function.machine.loaded(call.this).expect("`this` is loaded");
    assert_eq!(function.machine.frame_offset(argument.from), Some(4));
    assert_eq!(slot(call), Some(3));
}

#[test]
fn a_virtual_call_on_aarch64_has_an_instruction_for_each_stage() {
    let code: Listing = &[
        &[0xe0, 0x03, 0x01, 0xaa], // mov x0, x1
        &[0x08, 0x00, 0x40, 0xf9], // ldr x8, [x0]
        &[0x08, 0x0d, 0x40, 0xf9], // ldr x8, [x8, #24]
        &[0x00, 0x01, 0x3f, 0xd6], // blr x8
    ];
    let function = function(AARCH64, code);
    let call = call_at(&function, code, 3);
    assert_eq!(call.this, on_entry(&function, aarch64::X1));
    assert_eq!(slot(call), Some(3));

    assert!(purposes(&function, code, 0).is_empty());
    assert_eq!([call.vptr_load, call.slot_load], [address_of(code, 1), address_of(code, 2)]);
}

#[test]
fn a_relative_slot_has_four_bytes_and_counts_from_the_vptr() {
    let code: Listing = &[
        &[0x48, 0x8b, 0x07],       // mov rax, [rdi]
        &[0x48, 0x63, 0x48, 0x08], // movsxd rcx, dword ptr [rax + 8]
        &[0x48, 0x01, 0xc1],       // add rcx, rax
        &[0xff, 0xd1],             // call rcx
    ];
    let call = call_at(&function(X86_64, code), code, 3);
    assert_eq!(call.entry_size, 4);
    assert_eq!(slot(call), Some(2));
}

#[test]
fn the_way_to_a_virtual_base_works_on_the_derived_object() {
    let code: Listing = &[
        &[0x48, 0x8b, 0x07],       // mov rax, [rdi]
        &[0x48, 0x03, 0x78, 0xe8], // add rdi, [rax - 24]
        &[0x48, 0x8b, 0x07],       // mov rax, [rdi]
        &[0xff, 0x10],             // call [rax]
    ];
    let function = function(X86_64, code);
    for index in [0, 1] {
        assert!(matches!(
            purposes(&function, code, index)[..],
            [Purpose::Offset { for_call: Some(_) }]
        ));
    }
    assert!(matches!(purposes(&function, code, 2)[..], [Purpose::Call(_)]));
    assert_eq!(function.table_reads_at(START)[0].object, on_entry(&function, x86_64::RDI));
}

#[test]
fn other_calls_are_refused_each_for_its_reason() {
    let refusal = |code: Listing| {
        let last = address_of(code, code.len() - 1);
        function(X86_64, code).virtual_calls_at(last).unwrap_err()
    };
    let direct: Listing = &[
        &[0xe8, 0xfb, 0x07, 0x00, 0x00], // call CALLEE
    ];
    assert_eq!(refusal(direct), NotVirtual::TargetNotLoaded);

    let callback: Listing = &[
        &[0xff, 0x57, 0x08], // call [rdi + 8]
    ];
    assert_eq!(refusal(callback), NotVirtual::NoVptr);

    let misaligned: Listing = &[
        &[0x48, 0x8b, 0x07], // mov rax, [rdi]
        &[0xff, 0x50, 0x03], // call [rax + 3]
    ];
    assert_eq!(refusal(misaligned), NotVirtual::NotASlot);

    let on_another: Listing = &[
        &[0x48, 0x8b, 0x02], // mov rax, [rdx]
        &[0xff, 0x50, 0x08], // call [rax + 8]
    ];
    assert_eq!(refusal(on_another), NotVirtual::ObjectNotPassed);
}

#[test]
fn a_jump_out_of_the_function_is_a_tail_call_and_may_be_virtual() {
    let code: Listing = &[
        &[0xeb, 0x00],       // jmp inside
        &[0x48, 0x8b, 0x07], // inside: mov rax, [rdi]
        &[0xff, 0x60, 0x08], // jmp [rax + 8]
    ];
    let function = function(X86_64, code);
    let tail_call = address_of(code, 2);
    assert_eq!(Vec::from_iter(function.tail_calls()), [tail_call]);
    assert_eq!(slot(call_at(&function, code, 2)), Some(1));
}

#[test]
fn a_value_that_differs_between_two_paths_is_unknown_where_they_join() {
    let code: Listing = &[
        &[0x85, 0xd2],       // test edx, edx
        &[0x74, 0x03],       // je joined
        &[0x48, 0x89, 0xf7], // mov rdi, rsi
        &[0x48, 0x8b, 0x07], // joined: mov rax, [rdi]
        &[0xff, 0x10],       // call [rax]
    ];
    let function = function(X86_64, code);
    let this = call_at(&function, code, 4).this;
    let joined = Origin::Joined { at: address_of(code, 3), cell: Cell::Register(x86_64::RDI) };
    assert_eq!(function.origin_of(this), Some(joined));
}

#[test]
fn a_conversion_to_a_base_survives_its_join_with_null() {
    let code: Listing = &[
        &[0x31, 0xff],             // xor edi, edi
        &[0x48, 0x85, 0xf6],       // test rsi, rsi
        &[0x74, 0x04],             // je joined
        &[0x48, 0x8d, 0x7e, 0x10], // lea rdi, [rsi + 16]
        &[0x48, 0x8b, 0x07],       // joined: mov rax, [rdi]
        &[0xff, 0x10],             // call [rax]
    ];
    let function = function(X86_64, code);
    let call = call_at(&function, code, 5);
    assert_eq!(call.this, on_entry(&function, x86_64::RSI).plus(16));
}

#[test]
fn a_loop_keeps_what_it_leaves_alone_and_loses_what_it_advances() {
    let code: Listing = &[
        &[0x48, 0x89, 0xfb],       // mov rbx, rdi
        &[0x49, 0x89, 0xf4],       // mov r12, rsi
        &[0x48, 0x89, 0xdf],       // again: mov rdi, rbx
        &[0x48, 0x8b, 0x07],       // mov rax, [rdi]
        &[0xff, 0x10],             // call [rax]
        &[0x49, 0x83, 0xc4, 0x08], // add r12, 8
        &[0x4d, 0x39, 0xec],       // cmp r12, r13
        &[0x75, 0xef],             // jne again
        &[0xc3],                   // ret
    ];
    let function = function(X86_64, code);
    let at_call = address_of(code, 4);
    assert_eq!(call_at(&function, code, 4).this, on_entry(&function, x86_64::RDI));

    let cursor = function.facts.states[&at_call].registers[x86_64::R12];
    let joined = Origin::Joined { at: address_of(code, 2), cell: Cell::Register(x86_64::R12) };
    assert_eq!(function.origin_of(cursor), Some(joined));
}

#[test]
fn this_is_recovered_from_a_preserved_register_or_from_the_stack() {
    let code: Listing = &[
        &[0x57],                   // push rdi
        &[0x48, 0x8d, 0x5f, 0x20], // lea rbx, [rdi + 32]
        &[0x48, 0x8b, 0x07],       // mov rax, [rdi]
        &[0xff, 0x10],             // call [rax]
    ];
    let space = program(X86_64, code).write_word(STACK, OBJECT).build();
    let this_with = |registers| passed_this(&space, code, 3, registers);

    assert_eq!(this_with(&[("rbx", OBJECT + 32)]), Ok(OBJECT));
    assert_eq!(this_with(&[("rsp", STACK)]), Ok(OBJECT));
    assert_eq!(this_with(&[]), Err(Lost::NoCaller));
}

#[test]
fn a_lost_value_says_why_it_is_lost() {
    let returned: Listing = &[
        &[0xe8, 0xfb, 0x07, 0x00, 0x00], // call CALLEE
        &[0x48, 0x89, 0xc7],             // mov rdi, rax
        &[0xe8, 0xf3, 0x07, 0x00, 0x00], // call CALLEE
    ];
    let space = program(X86_64, returned).build();
    assert_eq!(passed_this(&space, returned, 2, &[]), Err(Lost::Overwritten));

    let loaded: Listing = &[
        &[0x48, 0x8b, 0x3b],             // mov rdi, [rbx]
        &[0xe8, 0xf8, 0x07, 0x00, 0x00], // call CALLEE
    ];
    let space = program(X86_64, loaded).build();
    let unmapped = passed_this(&space, loaded, 1, &[("rbx", OBJECT)]);
    assert_eq!(unmapped, Err(Lost::Unreadable(Fault::Unmapped)));
}

#[test]
fn a_function_with_no_unwind_information_or_symbol_is_given_up_on() {
    let code: Listing = &[
        &[0xc3], // ret
    ];
    let function = Functions::new(&program(X86_64, code).build()).around(CALLEE);
    assert_eq!(function.err(), Some(GaveUp::UnknownBounds));
}

#[test]
fn a_pointer_to_a_member_gives_the_slot() {
    let code: Listing = &[
        &[0x48, 0x01, 0xd7],             // add rdi, rdx
        &[0x40, 0xf6, 0xc6, 0x01],       // test sil, 1
        &[0x74, 0x08],                   // je plain
        &[0x48, 0x8b, 0x07],             // mov rax, [rdi]
        &[0x48, 0x8b, 0x74, 0x30, 0xff], // mov rsi, [rax + rsi - 1]
        &[0xff, 0xd6],                   // plain: call rsi
    ];
    let function = function(X86_64, code);
    assert_eq!(call_at(&function, code, 5).distance, on_entry(&function, x86_64::RSI).plus(-1));
}

#[test]
fn the_cases_of_a_switch_keep_what_was_known_before_it() {
    let code: Listing = &[
        &[0x48, 0x89, 0xfb],                         // mov rbx, rdi
        &[0xff, 0x24, 0xf5, 0x00, 0x20, 0x40, 0x00], // jmp [GOT + rsi * 8]
        &[0x48, 0x89, 0xdf],                         // mov rdi, rbx
        &[0x48, 0x8b, 0x07],                         // mov rax, [rdi]
        &[0xff, 0x20],                               // jmp [rax]
    ];
    let function = function(X86_64, code);
    assert_eq!(call_at(&function, code, 4).this, on_entry(&function, x86_64::RDI));
    assert_eq!(Vec::from_iter(function.tail_calls()), [address_of(code, 4)]);
}

#[test]
fn a_cursor_that_has_moved_on_still_gives_the_element_that_it_was_at() {
    const CURSOR: u64 = STACK;
    const ELEMENTS: u64 = STACK + 0x100;
    let code: Listing = &[
        &[0x48, 0x8b, 0x03],             // mov rax, [rbx]
        &[0x48, 0x8d, 0x48, 0x08],       // lea rcx, [rax + 8]
        &[0x48, 0x89, 0x0b],             // mov [rbx], rcx
        &[0x48, 0x8b, 0x38],             // mov rdi, [rax]
        &[0xe8, 0xee, 0x07, 0x00, 0x00], // call CALLEE
    ];
    let mut program = program(X86_64, code);
    program.write_word(CURSOR, ELEMENTS + 8).write_word(ELEMENTS, OBJECT);
    assert_eq!(passed_this(&program.build(), code, 4, &[("rbx", CURSOR)]), Ok(OBJECT));
}
