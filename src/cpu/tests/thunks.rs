use super::{CALLEE, Listing, START, program};
use crate::cpu::thunk::{DecodedThunk, NotAThunk, adjusts_result, read_thunk};
use crate::cpu::{GaveUp, cannot_adjust_result};
use crate::debuggee::Arch;
use crate::testing::{AARCH64, S390X, X86, X86_64};

fn read(arch: Arch, code: Listing) -> Result<DecodedThunk, NotAThunk> {
    read_thunk(&program(arch, code).build(), START)
}

fn adjusts(arch: Arch, code: Listing) -> Result<bool, GaveUp> {
    adjusts_result(&program(arch, code).build(), START)
}

fn plain(fixed: i64) -> DecodedThunk {
    DecodedThunk { fixed, vcall_at: None, target: CALLEE }
}

#[test]
fn a_plain_thunk_on_x86_64_adjusts_rdi() {
    let code: Listing = &[
        &[0xf3, 0x0f, 0x1e, 0xfa],       // endbr64
        &[0x48, 0x83, 0xef, 0x10],       // sub rdi, 16
        &[0xe9, 0xf3, 0x07, 0x00, 0x00], // jmp CALLEE
    ];
    assert_eq!(read(X86_64, code), Ok(plain(-16)));
}

#[test]
fn a_plain_thunk_on_x86_adjusts_its_stack_argument() {
    let code: Listing = &[
        &[0x83, 0x6c, 0x24, 0x04, 0x08], // sub dword ptr [esp + 4], 8
        &[0xe9, 0xf6, 0x07, 0x00, 0x00], // jmp CALLEE
    ];
    assert_eq!(read(X86, code), Ok(plain(-8)));
}

#[test]
fn a_plain_thunk_on_aarch64_adjusts_x0() {
    let code: Listing = &[
        &[0x5f, 0x24, 0x03, 0xd5], // bti c
        &[0x00, 0x40, 0x00, 0xd1], // sub x0, x0, #16
        &[0xfe, 0x01, 0x00, 0x14], // b CALLEE
    ];
    assert_eq!(read(AARCH64, code), Ok(plain(-16)));
}

#[test]
fn a_virtual_thunk_on_x86_64_adds_a_fixed_offset_and_then_a_vcall_offset() {
    let code: Listing = &[
        &[0x48, 0x83, 0xef, 0x08],       // sub rdi, 8
        &[0x4c, 0x8b, 0x17],             // mov r10, [rdi]
        &[0x49, 0x03, 0x7a, 0xe8],       // add rdi, [r10 - 24]
        &[0xe9, 0xf0, 0x07, 0x00, 0x00], // jmp CALLEE
    ];
    assert_eq!(read(X86_64, code), Ok(DecodedThunk { vcall_at: Some(-24), ..plain(-8) }));
}

#[test]
fn a_virtual_thunk_on_x86_adds_a_vcall_offset() {
    let code: Listing = &[
        &[0x8b, 0x44, 0x24, 0x04],       // mov eax, [esp + 4]
        &[0x8b, 0x08],                   // mov ecx, [eax]
        &[0x03, 0x41, 0xf4],             // add eax, [ecx - 12]
        &[0x89, 0x44, 0x24, 0x04],       // mov [esp + 4], eax
        &[0xe9, 0xee, 0x07, 0x00, 0x00], // jmp CALLEE
    ];
    assert_eq!(read(X86, code), Ok(DecodedThunk { vcall_at: Some(-12), ..plain(0) }));
}

#[test]
fn a_virtual_thunk_on_aarch64_adds_a_vcall_offset() {
    let code: Listing = &[
        &[0x10, 0x00, 0x40, 0xf9], // ldr x16, [x0]
        &[0x11, 0x82, 0x5e, 0xf8], // ldur x17, [x16, #-24]
        &[0x00, 0x00, 0x11, 0x8b], // add x0, x0, x17
        &[0xfd, 0x01, 0x00, 0x14], // b CALLEE
    ];
    assert_eq!(read(AARCH64, code), Ok(DecodedThunk { vcall_at: Some(-24), ..plain(0) }));
}

#[test]
fn this_comes_second_where_a_class_is_returned_and_the_jump_may_go_through_the_got() {
    let code: Listing = &[
        &[0x48, 0x83, 0xee, 0x10],             // sub rsi, 16
        &[0xff, 0x25, 0xf6, 0x0f, 0x00, 0x00], // jmp [rip + GOT]
    ];
    assert_eq!(read(X86_64, code), Ok(plain(-16)));
}

#[test]
fn an_unoptimised_thunk_may_spill_this_and_call_its_function() {
    let code: Listing = &[
        &[0x55],                         // push rbp
        &[0x48, 0x89, 0xe5],             // mov rbp, rsp
        &[0x48, 0x83, 0xec, 0x10],       // sub rsp, 16
        &[0x48, 0x89, 0x7d, 0xf8],       // mov [rbp - 8], rdi
        &[0x48, 0x8b, 0x7d, 0xf8],       // mov rdi, [rbp - 8]
        &[0x48, 0x83, 0xc7, 0xf0],       // add rdi, -16
        &[0xe8, 0xe7, 0x07, 0x00, 0x00], // call CALLEE
        &[0xc9],                         // leave
        &[0xc3],                         // ret
    ];
    assert_eq!(read(X86_64, code), Ok(plain(-16)));
}

#[test]
fn a_function_that_forwards_to_a_member_pointer_is_no_thunk() {
    let code: Listing = &[
        &[0x48, 0x8b, 0x7f, 0x08],       // mov rdi, [rdi + 8]
        &[0xe9, 0xf7, 0x07, 0x00, 0x00], // jmp CALLEE
    ];
    assert_eq!(read(X86_64, code), Err(NotAThunk::ReplacesThis));
}

#[test]
fn a_function_that_also_passes_an_argument_is_no_thunk() {
    let code: Listing = &[
        &[0x48, 0x83, 0xef, 0x10],       // sub rdi, 16
        &[0xbe, 0x01, 0x00, 0x00, 0x00], // mov esi, 1
        &[0xe9, 0xf2, 0x07, 0x00, 0x00], // jmp CALLEE
    ];
    assert_eq!(read(X86_64, code), Err(NotAThunk::ChangesArguments));
}

#[test]
fn a_function_that_also_writes_its_object_is_no_thunk() {
    let code: Listing = &[
        &[0x1f, 0x04, 0x00, 0xf9], // str xzr, [x0, #8]
        &[0x00, 0x40, 0x00, 0xd1], // sub x0, x0, #16
        &[0xfe, 0x01, 0x00, 0x14], // b CALLEE
    ];
    assert_eq!(read(AARCH64, code), Err(NotAThunk::HasEffects));
}

#[test]
fn a_covariant_thunk_adjusts_its_result_unless_that_is_null() {
    let code: Listing = &[
        &[0x50],                         // push rax
        &[0x48, 0x83, 0xef, 0x10],       // sub rdi, 16
        &[0xe8, 0xf6, 0x07, 0x00, 0x00], // call CALLEE
        &[0x48, 0x85, 0xc0],             // test rax, rax
        &[0x74, 0x04],                   // je done
        &[0x48, 0x83, 0xc0, 0x10],       // add rax, 16
        &[0x59],                         // done: pop rcx
        &[0xc3],                         // ret
    ];
    assert_eq!(adjusts(X86_64, code), Ok(true));
    assert_eq!(read(X86_64, code), Err(NotAThunk::ChangesResult));
}

#[test]
fn a_covariant_thunk_may_choose_its_result_with_no_branch() {
    let code: Listing = &[
        &[0xfd, 0x7b, 0xbf, 0xa9], // stp x29, x30, [sp, #-16]!
        &[0xff, 0x01, 0x00, 0x94], // bl CALLEE
        &[0x01, 0x40, 0x00, 0x91], // add x1, x0, #16
        &[0x1f, 0x00, 0x00, 0xf1], // cmp x0, #0
        &[0x20, 0x10, 0x80, 0x9a], // csel x0, x1, x0, ne
        &[0xfd, 0x7b, 0xc1, 0xa8], // ldp x29, x30, [sp], #16
        &[0xc0, 0x03, 0x5f, 0xd6], // ret
    ];
    assert_eq!(adjusts(AARCH64, code), Ok(true));
}

#[test]
fn a_function_that_returns_what_it_got_is_no_covariant_thunk() {
    let code: Listing = &[
        &[0x50],                         // push rax
        &[0xe8, 0xfa, 0x07, 0x00, 0x00], // call CALLEE
        &[0x59],                         // pop rcx
        &[0xc3],                         // ret
    ];
    assert_eq!(adjusts(X86_64, code), Ok(false));
}

#[test]
fn code_that_is_not_read_is_not_ruled_out_as_a_covariant_thunk() {
    // This is not an instruction in 64-bit mode.
    let code: Listing = &[
        &[0x06], // push es
    ];
    let space = program(X86_64, code).build();
    assert!(!cannot_adjust_result(&space, START));
    assert_eq!(adjusts_result(&space, START), Err(GaveUp::Undecodable));
    assert_eq!(adjusts_result(&space, 0), Err(GaveUp::Unreadable));
    assert_eq!(adjusts(S390X, code), Err(GaveUp::UnsupportedCpu));
}
