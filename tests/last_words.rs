//! What a dying program leaves: its signal, its threads, and the text that overran a vptr.

mod support;

use support::*;

const SOURCE: &str = "last_words.cpp";

#[test]
fn a_trap_that_killed_the_program_is_fatal() {
    let compiler = "aarch64-linux-gnu-g++";
    let lab = Lab::built(compiler, SOURCE);
    let crash = lab.dump_built_by(compiler, "./program trap").vtbl("crash --json").report();
    assert_fields(&crash, json!({"signal": "SIGTRAP"}));
}

#[test]
fn a_breakpoint_in_a_dump_is_not_fatal() {
    let lab = Lab::built("g++", SOURCE);
    lab.gdb("program", &["break main", "run wild", "gcore stopped"]);
    assert_fields(&lab.vtbl("crash --json stopped").report(), json!({"signal": null}));
}

#[test]
fn a_damaged_thread_does_not_cost_a_minidump_the_others() {
    const THREAD_LIST: usize = 3;
    const EXCEPTION: usize = 6;
    const THREAD_SIZE: usize = 48;
    const CONTEXT_OFFSET: usize = 44;
    let lab = Lab::built("g++", SOURCE);
    let save = "process save-core --plugin-name=minidump --style=stack minidump";
    lab.lldb("program", &["process launch -- thread", save]);

    let mut bytes = lab.read("minidump");
    let integer =
        |offset: usize| u32::from_le_bytes(*bytes[offset..].first_chunk().unwrap()) as usize;
    let stream = |kind| {
        let mut entries = (0..integer(8)).map(|index| integer(12) + 12 * index);
        integer(entries.find(|entry| integer(*entry) == kind).unwrap() + 8)
    };
    let first = stream(THREAD_LIST) + 4;
    let has_crashed = integer(first) == integer(stream(EXCEPTION));
    let bystander = if has_crashed { first + THREAD_SIZE } else { first };
    let id = integer(bystander);
    bytes[bystander + CONTEXT_OFFSET..bystander + THREAD_SIZE].fill(0xff);
    lab.write("damaged", bytes);

    assert_fields(&lab.vtbl("crash --json damaged").report(), json!({"signal": "SIGSEGV"}));
    lab.vtbl("crash damaged").assert_prints(&format!("registers of thread {id} are unknown"));
}

#[test]
fn text_over_a_vptr_is_traced_to_its_start() {
    let lab = Lab::built("g++ -g", SOURCE);
    let dump = lab.dump("./program overrun");
    let report = dump.show("victim").to_string();
    assert_contains(&report, "a name far too long");
    let start = format!("8 bytes earlier, at {}, in the member name", dump.printed.get("name"));
    assert_contains(&report, &start);
}
