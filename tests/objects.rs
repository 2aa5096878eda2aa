//! Sound objects: of the standard library, of libraries, and in the corners of the ABI.

mod support;

use support::*;

/// Builds with clang, and has the linker fold functions whose code is the same.
const CLANG_FOLDING: &str = "clang++-19 -O2 -ffunction-sections -fuse-ld=lld -Wl,--icf=all";

fn objects(compiler: &str) -> Lab {
    let lab = Lab::with(&["objects.cpp", "twin.cpp"]);
    lab.run(&format!("{compiler} -w objects.cpp twin.cpp -o program"));
    lab
}

fn has_flag(compiler: &str, flag: &str) -> bool {
    compiler.split(' ').any(|word| word == flag)
}

/// The slots of an object's first table.
fn first_slots(report: &Value) -> &Value {
    &report["object"]["vtables"][0]["slots"]
}

/// A stringstream is found from each of its three vptrs.
fn check_stream(dump: &Dump, compiler: &str) {
    let top = dump.printed.get("stringstream");
    // libc++ exports no names for these.
    let destructors = if has_flag(compiler, "-stdlib=libc++") {
        json!([{"destructor": null}, {"destructor": null}])
    } else {
        json!([{"destructor": "complete"}, {"destructor": "deleting"}])
    };

    for (table, label) in ["stringstream", "ostream", "ios"].into_iter().enumerate() {
        let report = dump.show(label);
        let object = &report["object"];
        assert_contains(text(&object["type"]), "basic_stringstream<char");
        assert_fields(object, json!({"address": top}));
        // Only the library's own debug info defines the class, and few machines have that.
        if !object["size"].is_null() || !first_slots(&report)[0]["source"].is_null() {
            assert_eq!(object["size"].to_string(), dump.printed.get("stream-size"), "in {object}");
        }
        let offset = hex(dump.printed.get(label)) - hex(top);
        assert_fields(&object["vtables"][table], json!({"offset": offset, "slots": destructors}));
    }
}

fn check_exceptions(dump: &Dump) {
    let caught = dump.show("exception");
    let classes = json!(["std::out_of_range", "std::logic_error", "std::exception"]);
    assert_eq!(each(&caught["object"]["subobjects"], "class"), classes, "in {caught}");
    assert_fields(&first_slots(&caught)[2], json!({"function": "std::logic_error::what() const"}));
    assert_contains(text(&dump.show("failure")["object"]["type"]), "failure");
}

/// Two files each have a class of one name in an anonymous namespace.
fn check_twins(dump: &Dump, compiler: &str) {
    let class = "(anonymous namespace)::Twin";
    let check = |label: &str, size: u64, methods: &[&str]| {
        let report = dump.show(label);
        let size = if has_flag(compiler, "-g") { Some(size) } else { None };
        assert_fields(&report, json!({"object": {"type": class, "size": size}}));

        let name = |method: &&str| {
            if has_flag(compiler, "-s") { json!(null) } else { json!(format!("{class}::{method}")) }
        };
        assert_eq!(functions(&report, 0), Value::from_iter(methods.iter().map(name)), "{report}");
    };
    check("twin", 16, &["first()"]);
    check("other-twin", 40, &["one()", "two()"]);
    dump.lab.vtbl("class Twin --json --exe program").exactly(2);
}

#[test]
fn standard_classes_and_twins_are_right() {
    for compiler in ["g++ -g", "g++ -O2 -s", "g++ -O2 -static", "clang++-19 -g -O1 -stdlib=libc++"]
    {
        let lab = objects(compiler);
        let dump = lab.dump("./program");
        check_stream(&dump, compiler);
        check_exceptions(&dump);
        check_twins(&dump, compiler);
    }
}

#[test]
fn pure_deleted_and_absent_slots_are_told() {
    for compiler in ["g++ -g", "clang++-19 -g", "g++ -s -static-libstdc++", "g++ -g -static"] {
        let lab = objects(compiler);
        let dump = lab.dump("./program");
        let without_slots = dump.show("no-slots");
        assert_fields(&without_slots, json!({"object": {"vtables": [{"slots": []}]}}));
        assert_fields(&first_slots(&dump.show("sealed"))[0], json!({"kind": "deleted"}));

        let dying = dump.show("abstract");
        let pure_slot = &first_slots(&dying)[0];
        assert_fields(&dying, json!({"verdict": "in_transition"}));
        // Every pure slot holds the same handler, so only debug info tells which method it is.
        if has_flag(compiler, "-g") {
            let pure_calls = ["Abstract::perimeter() const"];
            assert_fields(&dying, json!({"transition": {"pure_calls": pure_calls}}));
            assert_fields(pure_slot, json!({"kind": "pure", "source": {"line": 19}}));
            assert_fields(&without_slots["object"]["vtables"][0], json!({"classes": ["NoSlots"]}));
        } else {
            assert_fields(pure_slot, json!({"kind": "pure", "function": null, "source": null}));
        }
    }
}

#[test]
fn objects_are_taken_as_people_paste_them() {
    let lab = objects("g++");
    let dump = lab.dump("./program");
    let address = dump.printed.get("sealed");
    let digits = address.trim_start_matches("0x");
    for form in [
        &address.to_uppercase(),
        digits,
        &format!("{address},"),
        &format!("0x0000{digits}"),
        &hex(address).to_string(),
        &format!("$1 = (Sealed *) {address} <shapes::global>"),
        &format!("this={address}"),
        "shapes::global",
        "global",
        "&global",
        "pointer",
        "*pointer",
    ] {
        let report = dump.vtbl(&format!("--json '{form}'")).report();
        assert_fields(&report, json!({"object": {"address": address}}));
    }

    dump.vtbl("1234").assert_refused("decimal or hexadecimal");
    dump.vtbl("nothing").assert_refused("neither an address nor a global");
    dump.vtbl("0x12g").assert_refused("not a hexadecimal address");
    dump.vtbl(&format!("{address}+8")).assert_refused("address");
}

#[test]
fn folded_functions_are_named_by_class_and_slot_with_debug_info() {
    let mold_folding = "g++ -O2 -ffunction-sections -fuse-ld=mold -Wl,--icf=all";
    for compiler in [CLANG_FOLDING, "g++ -O2 -fwhole-program", mold_folding] {
        let lab = Lab::built(&format!("{compiler} -g"), "folded.cpp");
        let dump = lab.dump("./program");
        let cat = dump.show("cat");
        assert_eq!(
            functions(&cat, 0),
            json!(["Cat::legs()", "Cat::ears()", "Cat::eyes()"]),
            "{cat}"
        );
        let table = dump.show("table");
        assert_eq!(functions(&table, 0), json!(["Table::corners()"]), "{table}");
    }
}

#[test]
fn folded_functions_of_one_class_are_only_listed_without_debug_info() {
    let lab = Lab::built(CLANG_FOLDING, "folded.cpp");
    let cat = lab.dump("./program").show("cat");
    let legs = json!({"function": "Cat::legs()", "other_names": ["Table::corners()"]});
    let undecided = json!({"function": null, "other_names": ["Cat::ears()", "Cat::eyes()"]});
    assert_fields(first_slots(&cat), json!([legs, undecided, undecided]));
}

#[test]
fn a_construction_vtable_folded_with_the_complete_one_tells_nothing() {
    for flags in ["", "-s", "-fno-rtti"] {
        let compiler = format!("{CLANG} -O1 {flags} -fdata-sections -fuse-ld=lld -Wl,--icf=all");
        let lab = Lab::built(&compiler, "folded_tables.cpp");
        assert_fields(&lab.dump("./program").show("middle"), json!({"verdict": "valid"}));
    }
}

#[test]
fn copy_relocations_and_stubs_lead_into_the_library() {
    for flags in [
        "",
        "-fno-pie -no-pie",
        "-fno-pie -no-pie -fuse-ld=mold",
        "-s -fno-pie -no-pie -Wl,-z,norelro",
    ] {
        let lab = Lab::gallery(&format!("g++ {flags}"));
        let dump = lab.dump("./program");
        for label in ["circle", "built-here"] {
            let circle = dump.show(label);
            assert_fields(&circle, json!({"object": {"size": 40}}));
            let wanted = json!(["Circle::~Circle()", "Circle::~Circle()", "Circle::sides() const"]);
            assert_eq!(functions(&circle, 1), wanted, "in {circle}");
        }

        let from_library = json!({
            "function": "Shape::sides() const",
            "function_place": {"module": "libshapes.so"},
            "origin": "inherited",
            "source": {"line": 5},
        });
        assert_fields(&first_slots(&dump.show("blob"))[2], from_library);
    }
}

#[test]
fn overrides_are_known_without_debug_info() {
    let lab = Lab::built("g++", DEMO);
    let pipe = lab.vtbl("class Pipe --json --exe program").report();
    let wanted = json!([
        {"origin": "override"},
        {"origin": "override"},
        {"origin": "inherited"},
        {"origin": "override", "overrides": "Writer::write"},
    ]);
    assert_fields(first_slots(&pipe), wanted);
}

#[test]
fn a_stripped_slot_is_a_place_and_never_a_neighbour() {
    let lab = Lab::built("g++ -O1 -fvisibility=hidden -rdynamic", "folded.cpp");
    let symbols = lab.run("nm program");
    let Some(line) = symbols.lines().find(|line| line.ends_with("_ZN5Table7cornersEv")) else {
        panic!("wanted Table::corners in:\n{symbols}");
    };
    let offset = format!("{:#x}", hex(line.split(' ').next().unwrap()));

    lab.run("strip program");
    let table = lab.dump("./program").show("table");
    assert_fields(first_slots(&table), json!([{"function": null, "place": {"offset": offset}}]));
}

#[test]
fn a_table_with_neither_rtti_nor_a_symbol_is_unknown() {
    let lab = Lab::built("g++ -s -fno-rtti", "folded.cpp");
    let cat = lab.dump("./program").show("cat");
    assert_fields(&cat, json!({"verdict": "unknown", "object": null}));
}

#[test]
fn layout_places_bit_fields_and_marks_members_with_vptrs() {
    for compiler in ["g++ -g", "clang++-19 -gdwarf-4", "g++ -gdwarf-3"] {
        let lab = Lab::built(compiler, "members.cpp");
        let dump = lab.dump("./program");
        let layout = dump.vtbl(&format!("layout --json {}", dump.printed.get("packed"))).report();
        let members = items(&layout["entries"]).iter().filter(|entry| entry["kind"] == "member");
        let wanted = json!([
            {"name": "low", "offset": 8, "bits": {"first": 0, "count": 3}, "has_vptr": false},
            {"name": "high", "offset": 8, "bits": {"first": 3, "count": 9}, "has_vptr": false},
            {"name": "inner", "offset": 16, "bits": null, "has_vptr": true},
            {"name": "out", "offset": 32, "bits": null, "has_vptr": true},
        ]);
        assert_fields(&members.cloned().collect(), wanted);
    }
}
