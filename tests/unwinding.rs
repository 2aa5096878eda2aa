//! Stacks that `.eh_frame` does not describe. The faulting call is at the far end of each.

mod support;

use support::*;

const NO_TABLES: &str = "-fno-exceptions -fno-asynchronous-unwind-tables -fno-unwind-tables";
const HANDLERS: [&str; 2] = ["plain", "detailed"];

#[track_caller]
fn assert_finds_call(dump: &Dump) {
    let call = json!({"cause": "virtual_call", "this": "0x0", "slot": 1});
    assert_fields(&dump.vtbl("crash --json").report(), call);
}

#[test]
fn debug_frame_describes_code_without_unwind_tables() {
    for compiler in ["g++", "g++ -gz", "clang++-19", "aarch64-linux-gnu-g++"] {
        let lab = Lab::built(&format!("{compiler} -g -O2 {NO_TABLES}"), "unwinding.cpp");
        assert_finds_call(&lab.dump_built_by(compiler, "./program plain"));
    }
}

#[test]
fn debug_frame_may_be_in_a_separate_file() {
    let lab = Lab::built(&format!("g++ -g -O2 {NO_TABLES}"), "unwinding.cpp");
    lab.run("objcopy --only-keep-debug --compress-debug-sections program program.debug");
    lab.run("strip program");
    let dump = lab.dump("./program plain");
    assert_finds_call(&dump);

    // With no frame pointer either, there is no way past the handler.
    std::fs::remove_file(lab.path("program.debug")).unwrap();
    assert_fields(&dump.vtbl("crash --json").report(), json!({"this": null}));
}

#[test]
fn frame_pointers_stand_in_for_unwind_tables() {
    for compiler in ["g++", "clang++-19"] {
        let lab = Lab::built(&format!("{compiler} {NO_TABLES}"), "unwinding.cpp");
        assert_finds_call(&lab.dump("./program plain"));
    }
}

#[test]
fn i386_stacks_lead_through_the_vdso() {
    let lab = Lab::built("i686-linux-gnu-g++ -O1 -static", "unwinding.cpp");
    for handler in HANDLERS {
        assert_finds_call(&lab.dump(&format!("./program {handler}")));
    }
}

#[test]
fn i386_stacks_lead_through_the_signal_frames_of_qemu() {
    let compiler = "i686-linux-gnu-g++ -O1";
    let lab = Lab::built(compiler, "unwinding.cpp");
    for handler in HANDLERS {
        assert_finds_call(&lab.dump_built_by(compiler, &format!("./program {handler}")));
    }
}
