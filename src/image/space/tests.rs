use crate::debuggee::Fault;
use crate::image::{Symbol, SymbolKind};
use crate::testing::{AARCH64, Access, ProgramBuilder, S390X, X86, X86_64};

const EXECUTABLE: &str = "shapes";
const BASE: u64 = 0x40_0000;
const CODE: u64 = 0x40_1000;
const CONSTANTS: u64 = 0x40_2000;
const VARIABLES: u64 = 0x40_4000;
const END: u64 = 0x40_5000;
const HEAP: u64 = 0x50_0000;
const PAGE: u64 = 0x1000;

/// An executable with two pages of constants, and a heap of two pages.
fn program() -> ProgramBuilder {
    let mut program = ProgramBuilder::new(X86_64);
    program
        .add_executable(EXECUTABLE, BASE)
        .code(CODE..CONSTANTS)
        .constants(CONSTANTS..VARIABLES)
        .writable(VARIABLES..END);
    program.map(HEAP..HEAP + 2 * PAGE, Access::ReadWrite);
    program
}

fn names(symbols: Vec<Symbol<'_>>) -> Vec<&str> {
    symbols.iter().map(|symbol| symbol.name).collect()
}

#[test]
fn unmapped_and_not_dumped_are_different_faults() {
    let guard_page = HEAP - PAGE;
    let mut program = program();
    program.map(guard_page..HEAP, Access::None).leave_out_of_dump(HEAP + PAGE..HEAP + 2 * PAGE);
    let space = program.build();

    assert_eq!(space.word(HEAP), Ok(0));
    assert_eq!(space.word(HEAP + PAGE), Err(Fault::NotDumped));
    assert_eq!(space.word(HEAP + PAGE - 4), Err(Fault::NotDumped), "half of the word is absent");
    assert_eq!(space.word(HEAP + 2 * PAGE), Err(Fault::Unmapped));
    assert_eq!(space.word(guard_page), Err(Fault::Unmapped));
    assert_eq!(space.word(u64::MAX - 3), Err(Fault::Unmapped), "the word wraps round");
}

#[test]
fn constants_that_a_dump_leaves_out_come_from_the_file() {
    let second_page = CONSTANTS + PAGE;
    let mut program = program();
    program.write_c_string(second_page - 3, "6Circle").leave_out_of_dump(second_page..VARIABLES);

    let name = program.build().c_string(second_page - 3, 64);
    assert_eq!(name.as_deref(), Some(&b"6Circle"[..]), "it starts in the dump, ends in the file");

    program.module(EXECUTABLE).without_file();
    assert_eq!(program.build().word(second_page), Err(Fault::NotDumped));
}

#[test]
fn variables_that_a_dump_leaves_out_never_come_from_the_file() {
    let mut program = program();
    program.write_word(VARIABLES, 7).leave_out_of_dump(VARIABLES..END);
    assert_eq!(program.build().word(VARIABLES), Err(Fault::NotDumped));
}

#[test]
fn a_partial_read_ends_at_the_last_readable_byte() {
    let last_five = HEAP + 2 * PAGE - 5;
    let space = program().write_bytes(last_five, b"abcde").build();

    assert_eq!(space.read_up_to(last_five, 100), b"abcde");
    assert_eq!(*space.bytes(last_five..last_five + 100), *b"abcde");
    assert_eq!(space.c_string(last_five, 100), None, "the string has no end");
}

#[test]
fn words_have_the_size_and_byte_order_of_the_debuggee() {
    let expected =
        [(X86_64, 0x0807_0605_0403_0201), (X86, 0x0403_0201), (S390X, 0x0102_0304_0506_0708)];
    for (arch, word) in expected {
        let mut program = ProgramBuilder::new(arch);
        program.map(HEAP..HEAP + PAGE, Access::Read).write_bytes(HEAP, &[1, 2, 3, 4, 5, 6, 7, 8]);
        assert_eq!(program.build().word(HEAP), Ok(word), "on {:?}", arch.cpu);
    }
}

#[test]
fn a_tag_is_no_part_of_an_address() {
    let tagged = HEAP | 0x2a << 56;
    let mut program = ProgramBuilder::new(AARCH64);
    let space = program.map(HEAP..HEAP + PAGE, Access::ReadWrite).write_word(HEAP, tagged).build();

    assert_eq!(space.word(tagged), Ok(tagged));
    assert_eq!(space.pointer(tagged), Ok(HEAP));
}

#[test]
fn a_symbol_covers_its_own_extent_and_no_more() {
    let mut program = program();
    program
        .module(EXECUTABLE)
        .data_symbol("table", CONSTANTS..CONSTANTS + 32)
        .data_symbol("label", CONSTANTS + 8..CONSTANTS + 8);
    let space = program.build();

    assert_eq!(names(space.symbols_containing(CONSTANTS + 31)), ["table"], "a label has no extent");
    assert!(space.symbols_containing(CONSTANTS + 32).is_empty(), "that is only a neighbour");
    assert!(space.symbols_at(CONSTANTS + 16).is_empty());
}

#[test]
fn folded_functions_keep_all_their_names_once_each() {
    let mut program = program();
    for name in ["second", "first", "second"] {
        program.module(EXECUTABLE).function_symbol(name, CODE..CODE + 16);
    }
    assert_eq!(names(program.build().symbols_at(CODE)), ["first", "second"]);
}

#[test]
fn a_renamed_function_is_found_by_its_name_but_a_piece_of_one_is_not() {
    let mut program = program();
    program
        .module(EXECUTABLE)
        .function_symbol("area.lto_priv.0", CODE..CODE + 16)
        .function_symbol("area.lto_priv.0.cold", CODE + 16..CODE + 32)
        .function_symbol("area.isra.0", CODE + 32..CODE + 48);
    let space = program.build();

    let module = space.module_at(CODE).unwrap();
    assert_eq!(names(module.symbols_named("area", SymbolKind::Function)), ["area.lto_priv.0"]);
    assert_eq!(space.find_symbol("area", SymbolKind::Data), None);
}

#[test]
fn the_executables_definition_of_a_name_wins_over_a_librarys() {
    let mut program = program();
    for (name, base) in [("libbelow.so", 0x10_0000), ("libabove.so", 0x70_0000)] {
        let library = program.add_library(name, base);
        library.constants(base..base + PAGE).data_symbol("table", base..base + 8);
    }
    program.module(EXECUTABLE).data_symbol("table", CONSTANTS..CONSTANTS + 8);

    let found = program.build().find_symbol("table", SymbolKind::Data).map(|symbol| symbol.address);
    assert_eq!(found, Some(CONSTANTS));
}

#[test]
fn a_nameless_constant_ends_where_something_else_is_known_to_start() {
    let mut program = program();
    program
        .module(EXECUTABLE)
        .used_by_code(CONSTANTS + 0x40)
        .data_symbol("next", CONSTANTS + 0x80..CONSTANTS + 0x88);
    let space = program.build();

    let module = space.module_at(CONSTANTS).unwrap();
    assert_eq!(module.end_of_constant(CONSTANTS + 0x10), CONSTANTS + 0x40, "at a reference");
    assert_eq!(module.end_of_constant(CONSTANTS + 0x48), CONSTANTS + 0x80, "at a symbol");
    assert_eq!(module.end_of_constant(CONSTANTS + 0x90), VARIABLES, "at the end of the section");
}
