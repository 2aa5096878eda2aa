use super::{GOT, Listing, MODULE, START, program};
use crate::cpu::plt_slot;
use crate::debuggee::Arch;
use crate::testing::{AARCH64, X86, X86_64};

const X86_64_STUB: Listing = &[
    &[0xf3, 0x0f, 0x1e, 0xfa],             // endbr64
    &[0xff, 0x25, 0xf6, 0x0f, 0x00, 0x00], // jmp [rip + GOT]
];

/// With no file to say where the PLT is, the code alone decides.
fn slot_by_code(arch: Arch, code: Listing) -> Option<u64> {
    let mut program = program(arch, code);
    program.module(MODULE).without_file();
    plt_slot(&program.build(), START)
}

#[test]
fn a_stub_on_x86_64_jumps_through_the_got() {
    assert_eq!(slot_by_code(X86_64, X86_64_STUB), Some(GOT));
}

#[test]
fn a_stub_on_x86_jumps_through_the_got() {
    let code: Listing = &[
        &[0xff, 0x25, 0x00, 0x20, 0x40, 0x00], // jmp [GOT]
    ];
    assert_eq!(slot_by_code(X86, code), Some(GOT));
}

#[test]
fn a_stub_on_aarch64_forms_the_address_from_its_page() {
    let code: Listing = &[
        &[0x10, 0x00, 0x00, 0xb0], // adrp x16, GOT
        &[0x11, 0x0e, 0x40, 0xf9], // ldr x17, [x16, #24]
        &[0x10, 0x62, 0x00, 0x91], // add x16, x16, #24
        &[0x20, 0x02, 0x1f, 0xd6], // br x17
    ];
    assert_eq!(slot_by_code(AARCH64, code), Some(GOT + 24));
}

#[test]
fn code_that_changes_an_argument_is_no_stub() {
    let code: Listing = &[
        &[0x48, 0x83, 0xef, 0x10],             // sub rdi, 16
        &[0xff, 0x25, 0xf6, 0x0f, 0x00, 0x00], // jmp [rip + GOT]
    ];
    assert_eq!(slot_by_code(X86_64, code), None);
}

#[test]
fn the_code_of_a_stub_is_an_ordinary_function_outside_the_plt() {
    assert_eq!(plt_slot(&program(X86_64, X86_64_STUB).build(), START), None);
}
