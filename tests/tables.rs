//! Finding and bounding tables that an optimiser has split or merged, or that have no symbols.

mod support;

use support::*;

const WHOLE_PROGRAM: &str = "-O2 -fuse-ld=lld -fvisibility=hidden";
const CFI: &str = "-fsanitize=cfi-vcall -fno-sanitize-ignorelist";

/// Each class of tables_split.cpp, and the offsets of its vptrs as clang lays it out.
const SPLIT_CLASSES: [(&str, &[i64]); 4] =
    [("Left", &[0, 16]), ("Right", &[0, 24]), ("Join", &[0, 16, 48]), ("Last", &[0, 16, 56])];

/// `show`, `class`, `census` and `diff` must all find each class, with the same tables.
fn check_split(flags: &str) {
    let lab = Lab::built(&format!("{CLANG} {WHOLE_PROGRAM} {flags}"), "tables_split.cpp");
    let dump = lab.dump("./program");
    let census = dump.vtbl("census --json").report();

    for (row, (class, offsets)) in dump.printed.rows("object").iter().zip(SPLIT_CLASSES) {
        let reports = dump.show_all(&row[1..]);
        let object = &reports[0]["object"];
        assert_fields(object, json!({"type": class, "address": row[1]}));
        assert_eq!(each(&object["vtables"], "offset"), json!(offsets), "in {object}");
        for report in &reports {
            assert_fields(report, json!({"verdict": "valid", "object": object}));
        }

        let by_name = dump.vtbl(&format!("class {class} --json")).report();
        assert_eq!(each(&by_name["object"]["vtables"], "vptr"), each(&object["vtables"], "vptr"));
        let count = json!({"type": class, "live": 1});
        assert!(items(&census["classes"]).iter().any(|row| has_fields(row, &count)), "{census}");
    }

    assert_fields(&dump.show("side"), json!({"verdict": "valid", "object": {"type": "Last"}}));
    assert_fields(
        &dump.show("uncalled"),
        json!({"verdict": "valid", "object": {"type": "Uncalled"}}),
    );
    lab.vtbl("diff program program").assert_status(0);
}

#[test]
fn split_tables_with_constants_between_them_are_gathered() {
    check_split("-g -flto -fwhole-program-vtables");
}

#[test]
fn split_tables_with_emptied_slots_are_gathered() {
    check_split("-flto -fwhole-program-vtables -fvirtual-function-elimination -fno-pie -no-pie");
}

#[test]
fn tables_that_cfi_has_sorted_are_gathered_without_symbols() {
    check_split(&format!("-s -flto {CFI}"));
}

#[test]
fn cfi_symbols_inside_a_group_do_not_hide_it() {
    check_split(&format!("-flto=thin -fno-rtti {CFI}"));
}

#[test]
fn a_split_table_without_rtti_is_unknown_and_not_foreign() {
    let compiler = format!("{CLANG} {WHOLE_PROGRAM} -flto -fno-rtti {CFI}");
    let lab = Lab::built(&compiler, "tables_split.cpp");
    assert_fields(&lab.dump("./program").show("side"), json!({"verdict": "unknown"}));
}

#[test]
fn a_group_merged_into_a_construction_group_is_no_transition() {
    let lab = Lab::built(&format!("{CLANG} -O2 -g"), "tables_merged.cpp");
    let object = json!({
        "type": "(anonymous namespace)::Middle",
        "may_be_base": {"of": "(anonymous namespace)::Leaf"},
    });
    assert_fields(
        &lab.dump("./program").show("middle"),
        json!({"verdict": "valid", "object": object}),
    );
    lab.vtbl("class Middle --exe program").assert_prints("may also, or only, serve");
}

#[test]
fn merged_groups_without_rtti_name_no_class() {
    let lab = Lab::built(&format!("{CLANG} -O2 -fno-rtti"), "tables_merged.cpp");
    let dump = lab.dump("./program");
    for label in ["first", "second"] {
        assert_fields(&dump.show(label), json!({"verdict": "valid", "object": {"type": null}}));
    }

    let lab = Lab::built(&format!("{CLANG} -O0 -fno-rtti"), "tables_merged.cpp");
    let second = json!({"type": "(anonymous namespace)::Second", "vtable_of": null});
    assert_fields(&lab.dump("./program").show("second")["object"], second);
}

#[test]
fn an_abstract_base_in_charge_is_seen_without_a_vtt_or_a_pure_handler() {
    let relative = format!("{CLANG} -O1 -g -fuse-ld=lld -fexperimental-relative-c++-abi-vtables");
    for compiler in ["g++ -O2 -s -flto", &relative] {
        let report = Lab::built(compiler, "tables_unfinished.cpp").dump("./program").show("middle");
        assert_fields(&report, json!({"verdict": "in_transition"}));
        let mut parts = items(&report["object"]["subobjects"]).iter();
        assert!(parts.all(|part| part["has_vptr"] != false), "{compiler}: {report}");
    }
}

fn library(compiler: &str) -> Lab {
    Lab::built(&format!("{compiler} -shared -fPIC"), "tables_files.cpp")
}

#[track_caller]
fn tables_of(lab: &Lab, class: &str) -> Value {
    lab.vtbl(&format!("class {class} --json --exe program")).report()["object"]["vtables"].clone()
}

#[test]
fn a_file_with_rtti_gives_only_what_it_has_evidence_for() {
    let lab = library("g++ -O2 -s");

    let offsets = &tables_of(&lab, "Box")[0]["offsets"];
    assert_eq!(each(offsets, "value"), json!([12, 16]));

    let list = lab.vtbl("class --json --exe program").report();
    assert_fields(&list, json!({"may_lack_classes": true}));
    let listed = each(&list["classes"], "type");
    assert!(items(&listed).contains(&json!("File")), "{listed}");
    assert!(!items(&listed).contains(&json!("Stream")), "{listed}");
    assert_fields(&tables_of(&lab, "File")[0], json!({"classes": ["File", "Stream"]}));

    let sharers = json!({"classes": ["Square", "Shape"], "possible_classes": ["Tag"]});
    assert_fields(&tables_of(&lab, "Square")[0], sharers);
}

#[test]
fn zeros_are_told_from_prefixes_without_rtti() {
    let table = &tables_of(&library(&format!("{CLANG} -O2 -fno-rtti")), "Service")[0];
    assert_eq!(each(&table["slots"], "function"), json!(["Service::run()"]));

    assert_eq!(each(&tables_of(&library("g++ -O1 -fno-rtti"), "Both"), "offset"), json!([0, 8]));
}

#[test]
fn an_array_of_functions_after_a_nameless_table_is_not_more_slots() {
    let lab = Lab::new();
    lab.write(
        "shape.cpp",
        "struct Shape { virtual int area(); virtual int sides(); };
         int Shape::area() { return 1; }
         int Shape::sides() { return 2; }",
    );
    lab.write(
        "array.cpp",
        "static int one() { return 3; }
         static int two() { return 4; }
         static int (*const handlers[])() = {one, two, one};
         int main(int count, char**) { return handlers[count](); }",
    );
    for (compiler, end) in [
        ("i686-linux-gnu-g++", "unknown"),
        ("arm-linux-gnueabihf-g++ -O2 -mthumb", "unknown"),
        ("arm-linux-gnueabihf-g++ -marm", "unknown"),
        ("s390x-linux-gnu-g++", "exact"),
    ] {
        lab.run(&format!("{compiler} -fPIE -pie -s shape.cpp array.cpp -o program"));
        let table = &tables_of(&lab, "Shape")[0];
        assert_eq!(items(&table["slots"]).len(), 2, "{compiler}: {table}");
        assert_fields(table, json!({"end": end}));
    }
}

#[test]
fn a_zero_offset_is_no_null_slot_where_no_primary_base_was_lost() {
    let lab = Lab::built("g++ -s", "tables_virtual_base.cpp");
    let primary = json!({"end": "exact", "slots": [{"index": 0}]});
    let of_base = json!({"end": "exact", "offsets": [{"kind": "vcall", "value": 0}]});
    let report = lab.vtbl("class Derived --exe program --json").report();
    assert_fields(&report["object"]["vtables"], json!([primary, of_base]));
}
