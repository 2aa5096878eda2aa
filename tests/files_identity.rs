//! Telling a module's own file from another build, after BOLT and patchelf or with no build id.

mod support;

use support::*;

const NO_BUILD_ID: &str = "g++ -g -Wl,--build-id=none";
const FOR_BOLT: &str = "clang++-19 -O1 -Wl,--emit-relocs";

#[track_caller]
fn assert_is_named_door(report: &Value) {
    let slots = json!([{"function": "Door::open()"}, {"function": "Door::lock()"}]);
    let object = json!({"type": "Door", "vtables": [{"slots": slots}]});
    assert_fields(report, json!({"verdict": "valid", "object": object, "missing_files": []}));
}

#[track_caller]
fn assert_is_refused(report: &Value, reason: &str) {
    assert_contains(&report["missing_files"].to_string(), reason);
    assert_lacks(&report["object"].to_string(), "Door::");
}

fn rebuild(lab: &Lab, compiler: &str) {
    lab.run(&format!("{compiler} -w -pthread door.cpp -o program"));
}

#[test]
fn a_program_is_read_after_bolt_has_moved_its_headers() {
    for (linking, bolting) in [("", ""), ("-no-pie", "-split-functions -split-strategy=all")] {
        let lab = Lab::built(&format!("{FOR_BOLT} {linking}"), "door.cpp");
        lab.run("mv program linked");
        lab.run(&format!("llvm-bolt-19 linked -o program {bolting}"));
        assert_is_named_door(&lab.dump("./program").show("door"));
        assert_is_named_door(
            &lab.gdb("program", &["run", "vtbl --json *(void **) &door"]).report(),
        );
    }
}

#[test]
fn another_output_of_bolt_is_refused_although_it_has_the_build_id() {
    let lab = Lab::built(FOR_BOLT, "door.cpp");
    lab.run("mv program linked");
    lab.run("llvm-bolt-19 linked -o program");
    let build_id = lab.build_id("program");
    let dump = lab.dump("./program");

    lab.run("llvm-bolt-19 linked -o program -align-functions=256");
    assert_eq!(lab.build_id("program"), build_id);
    assert_is_refused(&dump.show("door"), "another build");
}

#[test]
fn a_program_is_read_after_patchelf_has_moved_its_notes() {
    for linking in ["", "-no-pie"] {
        let lab = Lab::built(&format!("g++ {linking}"), "door.cpp");
        lab.run(&format!("patchelf --set-rpath {} program", "/none".repeat(1000)));
        assert_is_named_door(&lab.dump("./program").show("door"));
    }
}

#[test]
fn without_a_build_id_a_file_must_agree_with_the_dump() {
    let lab = Lab::built(NO_BUILD_ID, "door.cpp");
    let with_code = lab.dump("sh -c 'echo 0x3f >/proc/self/coredump_filter; exec ./program'");
    assert_is_named_door(&with_code.show("door"));
    assert_fields(&with_code.show("door"), json!({"notes": []}));

    rebuild(&lab, &format!("{NO_BUILD_ID} -DRESULT=3"));
    assert_is_refused(&with_code.show("door"), "its code differs");
    rebuild(&lab, &format!("{NO_BUILD_ID} -DFIRST=open_with_a_much_longer_name"));
    assert_is_refused(&with_code.show("door"), "its headers differ");
}

#[test]
fn neither_a_hook_nor_stripping_makes_another_build() {
    for linking in ["", "-no-pie -fno-pie"] {
        let lab = Lab::built(&format!("{NO_BUILD_ID} {linking}"), "door.cpp");
        lab.run("strip program -o stripped");
        let dump = lab.dump("./stripped hook");
        let report = dump.vtbl("--json door --exe program").report();
        assert_fields(&report, json!({"object": {"type": "Door"}, "missing_files": []}));
    }
}

#[test]
fn an_error_about_a_global_names_the_file_that_was_refused() {
    let lab = Lab::built("g++ -g", "door.cpp");
    let dump = lab.dump("./program");
    assert_lacks(&dump.vtbl("window").stderr, "could not be read");

    rebuild(&lab, "g++ -O1");
    dump.vtbl("door").assert_refused("is another build");
    dump.vtbl("door").assert_refused("--exe");
    lab.run("rm program");
    dump.vtbl("door").assert_refused("was not found");
}

#[test]
fn an_error_about_a_class_says_what_could_not_be_read() {
    let lab = Lab::built("g++ -g", "door.cpp");
    let dump = lab.dump("./program");
    rebuild(&lab, "g++ -O1");
    for question in ["class Door", "find Door", "census --base Door"] {
        dump.vtbl(question).assert_refused("is another build");
    }

    lab.run("truncate --size -8192 dump0");
    dump.vtbl("class Window").assert_refused("cut short");
}

#[test]
fn a_file_that_cannot_be_verified_is_said_to_be_so() {
    let lab = Lab::built(NO_BUILD_ID, "door.cpp");
    let report = lab.dump("./program").show("door");
    assert_is_named_door(&report);
    assert_contains(&report["notes"].to_string(), "program cannot be verified");
}
