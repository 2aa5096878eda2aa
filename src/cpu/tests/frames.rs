use super::{Listing, STACK, START, address_of, program};
use crate::cpu::{Convention, frames};
use crate::debuggee::{Cpu, Registers};
use crate::testing::{AARCH64, X86_64};

/// What a damaged slot holds. Nothing is mapped there.
const WILD: u64 = 0xdead_0000;

#[test]
fn after_a_wild_jump_on_x86_64_the_caller_is_on_top_of_the_stack() {
    let code: Listing = &[
        &[0x48, 0x8b, 0x07], // mov rax, [rdi]
        &[0xff, 0x50, 0x08], // call [rax + 8]
        &[0xc3],             // ret
    ];
    let after_call = address_of(code, 2);
    let space = program(X86_64, code).write_word(STACK, after_call).build();
    let registers = Registers::from_named(Cpu::X86_64, [("pc", WILD), ("rsp", STACK), ("rdi", 7)]);

    let caller = &frames(&space, &registers)[1];
    let expected = Registers::from_named(Cpu::X86_64, [("rsp", STACK + 8), ("rdi", 7)]);
    assert_eq!(caller.registers.general, expected.general, "only the return address is popped");
    assert_eq!(caller.registers.pc, after_call);
    assert_eq!(caller.inside(), after_call - 1, "the caller is still in its call");
}

#[test]
fn after_a_wild_jump_on_aarch64_the_caller_is_in_the_link_register() {
    let code: Listing = &[
        &[0x00, 0x01, 0x3f, 0xd6], // blr x8
        &[0xc0, 0x03, 0x5f, 0xd6], // ret
    ];
    let after_call = address_of(code, 1);
    let registers =
        Registers::from_named(Cpu::Aarch64, [("pc", WILD), ("sp", STACK), ("x30", after_call)]);

    let caller = &frames(&program(AARCH64, code).build(), &registers)[1];
    assert_eq!(caller.registers.pc, after_call);
    assert_eq!(caller.registers.general, registers.general, "the call pushed nothing");
}

#[test]
fn a_wild_jump_with_a_wild_stack_has_no_caller() {
    let code: Listing = &[
        &[0xc3], // ret
    ];
    let registers = Registers::from_named(Cpu::X86_64, [("pc", WILD), ("rsp", WILD)]);
    assert_eq!(frames(&program(X86_64, code).build(), &registers).len(), 1);
}

#[test]
fn a_signal_frame_on_aarch64_gives_the_interrupted_registers() {
    // The offset of `uc_mcontext.pc` in the kernel's `rt_sigframe`.
    const SAVED_PC: u64 = 568;
    let code: Listing = &[
        &[0x68, 0x11, 0x80, 0xd2], // mov x8, #139
        &[0x01, 0x00, 0x00, 0xd4], // svc #0
    ];
    let space = program(AARCH64, code).write_word(STACK + SAVED_PC, WILD).build();
    let registers = Registers::from_named(Cpu::Aarch64, [("pc", START), ("sp", STACK)]);

    let interrupted = &frames(&space, &registers)[1];
    assert!(interrupted.is_interrupted);
    assert_eq!(interrupted.registers.pc, WILD);
}

#[test]
fn the_conventions_number_registers_as_the_debuggee_does() {
    let names = |cpu| {
        let convention = Convention::of(cpu).unwrap();
        let name = |register: &usize| Registers::names(cpu)[*register];
        let arguments = Vec::from_iter(convention.arguments.iter().map(name)).join(" ");
        let preserved = Vec::from_iter(convention.preserved.iter().map(name)).join(" ");
        format!("({arguments}) -> {}, keeps {preserved}", name(&convention.result))
    };
    assert_eq!(
        names(Cpu::X86_64),
        "(rdi rsi rdx rcx r8 r9) -> rax, keeps rbx rbp rsp r12 r13 r14 r15"
    );
    assert_eq!(names(Cpu::X86), "() -> eax, keeps ebx esp ebp esi edi");
    assert_eq!(
        names(Cpu::Aarch64),
        "(x0 x1 x2 x3 x4 x5 x6 x7) -> x0, keeps x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 x29 sp"
    );
}
