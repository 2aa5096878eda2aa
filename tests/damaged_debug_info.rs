//! Debug info that is damaged or missing gives an unknown and a note, never a wrong answer.

mod support;

use std::fs;

use regex::Regex;
use support::{Lab, Value, each, hex, items, json};

const WIDGET: &str = "
    struct Base { long inherited = 0; };
    struct Widget : Base { virtual ~Widget() {} long first = 1, second = 2, third = 3; } widget;
    int main() { __builtin_trap(); }
";

/// An abbreviation code that no small unit defines.
const UNDEFINED_CODE: &[u8] = &[0xff, 0xff, 0x7f];

fn built(flags: &str) -> Lab {
    let lab = Lab::new();
    lab.write("widget.cpp", WIDGET);
    lab.run(&format!("g++ {flags} -c widget.cpp"));
    lab.run("g++ widget.o -o program");
    lab
}

/// Overwrites bytes of the program's `.debug_info`. The group in `place` captures their offset
/// from readelf's dump.
fn overwrite(lab: &Lab, place: &str, bytes: &[u8]) {
    let captured = |pattern: &str, command: &str| {
        let output = lab.run(command);
        let found = Regex::new(pattern).unwrap().captures(&output);
        hex(&found.unwrap_or_else(|| panic!("no {pattern} in:\n{output}"))[1]) as usize
    };
    let section = captured(r"\.debug_info +\w+ +\w+ (\w+)", "readelf -SW program");
    let start = section + captured(place, "readelf --debug-dump=info program");

    let mut program = fs::read(lab.path("program")).unwrap();
    program[start..start + bytes.len()].copy_from_slice(bytes);
    lab.write("program", program);
}

#[track_caller]
fn assert_tells_of_damage(report: &Value) {
    let notes = report["notes"].to_string();
    assert!(notes.contains("program cannot be read"), "no note of the damage in {report}");
}

#[test]
fn members_behind_a_damaged_entry_are_unknown_and_not_padding() {
    // A zero byte is how a list of entries ends, so no parser trips over that one.
    for damage in [UNDEFINED_CODE, &[0]] {
        let lab = built("-g");
        let dump = lab.dump("./program");
        overwrite(&lab, r"<(\w+)>: Abbrev.*\n.*DW_AT_name.*: second\n", damage);

        let layout = dump.vtbl("layout widget --json").report();

        assert_tells_of_damage(&layout);
        assert_eq!(layout["totals"]["padding_bits"], 0, "{layout}");
        let last = items(&layout["entries"]).last().unwrap();
        assert_eq!(last["kind"], "unknown", "{layout}");
        assert_eq!(last["offset"], 24, "`second` and `third` are lost: {layout}");
        assert_eq!(last["size"], 16, "{layout}");
    }
}

#[test]
fn a_member_whose_type_is_damaged_keeps_its_place() {
    let lab = built("-g");
    let dump = lab.dump("./program");
    overwrite(&lab, r": second\n(?:.*DW_AT_decl.*\n)* *<(\w+)> +DW_AT_type", &[0xff; 4]);

    let layout = dump.vtbl("layout widget --json").report();

    assert_tells_of_damage(&layout);
    assert_eq!(
        each(&layout["entries"], "name"),
        json!([null, null, "inherited", "first", "second", null, "third"])
    );
    assert_eq!(layout["entries"][4]["type"], "?");
    assert_eq!(layout["totals"]["unknown_bits"], 64, "{layout}");
}

#[test]
fn a_class_whose_bases_are_damaged_is_not_taken_to_have_none() {
    let lab = built("-g -fno-rtti");
    let dump = lab.dump("./program");
    overwrite(&lab, r"<(\w+)>: Abbrev.*DW_TAG_inheritance", UNDEFINED_CODE);

    let layout = dump.vtbl("layout widget --json").report();

    assert_tells_of_damage(&layout);
    assert_eq!(each(&layout["entries"], "kind"), json!(["vptr", "unknown"]), "{layout}");
}

#[test]
fn a_debugger_finds_a_split_unit_that_is_supplied_between_commands() {
    let lab = built("-g -gsplit-dwarf");
    let dump = lab.dump("./program");
    let address = dump.vtbl("layout widget --json").report()["address"].take();
    let layout = format!("vtbl layout --json {}", address.as_str().unwrap());
    lab.run("mv widget.dwo aside");

    let commands = [&layout, "shell mv aside widget.dwo", &layout];
    let session = lab.gdb(&format!("--readnever program {}", dump.core), &commands);

    let [before, after] = &session.reports()[..] else { panic!("{}", session.all()) };
    assert!(before["notes"].to_string().contains("widget.dwo is missing"), "{before}");
    assert_eq!(before["size"], json!(null));
    assert!(!after.to_string().contains("widget.dwo"), "an old problem is told again: {after}");
    assert_eq!(after["size"], 40, "a vptr and four longs");
}

#[test]
fn a_package_with_location_lists_and_macros_is_not_taken_for_damaged() {
    let lab = Lab::new();
    let with_moving_local = "int sum(int (*f)(int), int n) { n = f(n); return n + f(n); }";
    lab.write("widget.cpp", format!("{WIDGET}{with_moving_local}"));
    lab.run("g++ -O2 -g3 -gdwarf-4 -gsplit-dwarf -c widget.cpp");
    lab.run("g++ widget.o -o program");
    lab.run("dwp widget.dwo -o program.dwp");
    lab.run("rm widget.dwo");
    assert!(lab.run("readelf -SW program.dwp").contains(".debug_loc.dwo"));

    let layout = lab.dump("./program").vtbl("layout widget --json").report();

    assert_eq!(layout["notes"], json!([]));
    assert_eq!(layout["size"], 40, "a vptr and four longs");
}
