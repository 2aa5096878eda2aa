//! Sound objects: of the standard library, of libraries, and in the corners of the ABI.

mod support;
use support::*;

fn objects(compiler: &str) -> Lab {
    let lab = Lab::with(&["objects.cpp", "twin.cpp"]);
    lab.run(&format!("{compiler} -w objects.cpp twin.cpp -o program"));
    lab
}

#[test]
fn standard_classes_and_twins_are_right() {
    for compiler in ["g++ -g", "g++ -O2 -s", "g++ -O2 -static", "clang++-19 -g -O1 -stdlib=libc++"]
    {
        let lab = objects(compiler);
        let dump = lab.dump("./program");
        for (label, offset) in [("stringstream", 0), ("ostream", 1), ("ios", 2)] {
            let object = &dump.show(label)["object"];
            assert!(
                text(&object["type"]).contains("basic_stringstream<char"),
                "{compiler}: {object}"
            );
            assert_eq!(object["address"], dump.printed.get("stringstream"));
            let table = &object["vtables"][offset];
            assert_eq!(
                table["offset"],
                hex(dump.printed.get(label)) - hex(text(&object["address"]))
            );
            // libc++ exports no names for these.
            let kinds = if compiler.contains("libc++") {
                json!([null, null])
            } else {
                json!(["complete", "deleting"])
            };
            assert_eq!(each(&table["slots"], "destructor"), kinds, "{compiler}: {table}");
            assert!(
                object["size"].is_null()
                    || object["size"] == dump.printed.get("stream-size").parse::<u64>().unwrap()
            );
        }
        let caught = dump.show("exception");
        assert_eq!(
            each(&caught["object"]["subobjects"], "class"),
            json!(["std::out_of_range", "std::logic_error", "std::exception"])
        );
        assert_eq!(functions(&caught, 0)[2], "std::logic_error::what() const");
        assert!(text(&dump.show("failure")["object"]["type"]).contains("failure"));

        let (twin, other) = (dump.show("twin"), dump.show("other-twin"));
        assert_eq!(twin["object"]["type"], "(anonymous namespace)::Twin");
        assert_eq!(twin["object"]["type"], other["object"]["type"]);
        assert_eq!([&twin, &other].map(|it| items(&functions(it, 0)).len()), [1, 2], "{compiler}");
        if compiler.contains("-g") {
            assert_eq!([&twin, &other].map(|it| &it["object"]["size"]), [16, 40]);
            assert_eq!(functions(&other, 0)[1], "(anonymous namespace)::Twin::two()");
            assert_eq!(lab.vtbl("class Twin --json --exe program").reports().len(), 2);
        }
    }
}

#[test]
fn pure_deleted_and_absent_slots_are_told() {
    for compiler in ["g++ -g", "clang++-19 -g", "g++ -s -static-libstdc++", "g++ -g -static"] {
        let lab = objects(compiler);
        let dump = lab.dump("./program");
        let slots = |label: &str| dump.show(label)["object"]["vtables"][0]["slots"].clone();
        assert_eq!(slots("no-slots"), json!([]));
        assert_eq!(slots("sealed")[0]["kind"], "deleted", "{compiler}");
        assert_eq!(slots("abstract")[0]["kind"], "pure", "{compiler}");
        let dying = dump.show("abstract");
        assert_eq!(dying["verdict"], "in_transition");
        if compiler.contains("-g") {
            assert_eq!(dying["transition"]["pure_calls"], json!(["Abstract::perimeter() const"]));
            assert_eq!(slots("abstract")[0]["source"]["line"], 19);
            assert_eq!(
                dump.show("no-slots")["object"]["vtables"][0]["classes"],
                json!(["NoSlots"])
            );
        }
    }
}

#[test]
fn objects_are_taken_as_people_paste_them() {
    let lab = objects("g++");
    let dump = lab.dump("./program");
    let address = dump.printed.get("sealed");
    let pasted = [
        address.to_uppercase(),
        address[2..].into(),
        format!("{address},"),
        format!("0x0000{}", &address[2..]),
        hex(address).to_string(),
        format!("$1 = (Sealed *) {address} <shapes::global>"),
        format!("this={address}"),
    ];
    for form in pasted.iter().map(String::as_str).chain([
        "shapes::global",
        "global",
        "&global",
        "pointer",
        "*pointer",
    ]) {
        assert_eq!(
            dump.vtbl(&format!("--json '{form}'")).report()["object"]["address"],
            address,
            "{form}"
        );
    }
    dump.vtbl("1234").assert_refused("decimal or hexadecimal");
    dump.vtbl("nothing").assert_refused("neither an address nor a global");
    dump.vtbl("0x12g").assert_refused("not a hexadecimal address");
    dump.vtbl(&format!("{address}+8")).assert_refused("address");
}

#[test]
fn folded_functions_are_named_by_class_and_slot_or_not_at_all() {
    let lld = "clang++-19 -O2 -ffunction-sections -fuse-ld=lld -Wl,--icf=all";
    for compiler in
        [lld, "g++ -O2 -fwhole-program", "g++ -O2 -ffunction-sections -fuse-ld=mold -Wl,--icf=all"]
    {
        let lab = Lab::built(&format!("{compiler} -g"), "folded.cpp");
        let dump = lab.dump("./program");
        assert_eq!(
            functions(&dump.show("cat"), 0),
            json!(["Cat::legs()", "Cat::ears()", "Cat::eyes()"]),
            "{compiler}"
        );
        assert_eq!(functions(&dump.show("table"), 0), json!(["Table::corners()"]));
    }
    let lab = Lab::built(lld, "folded.cpp");
    let cat = lab.dump("./program").show("cat");
    assert_eq!(functions(&cat, 0), json!(["Cat::legs()", null, null]));
    let others = each(&cat["object"]["vtables"][0]["slots"], "other_names");
    assert_eq!(
        [&others[0], &others[1]],
        [&json!(["Table::corners()"]), &json!(["Cat::ears()", "Cat::eyes()"])]
    );
}

#[test]
fn a_construction_vtable_folded_with_the_complete_one_tells_nothing() {
    let lab = Lab::with(&[]);
    lab.write(
        "main.cpp",
        r#"#include "report.h"
        struct Root { virtual int run() { return 1; } };
        struct Middle : virtual Root { [[gnu::noinline]] Middle() {} };
        struct Leaf : Middle { [[gnu::noinline]] Leaf() {} };
        int main() { opaque(new Leaf); print("middle", new Middle); finish(); }"#,
    );
    for flags in ["", "-s", "-fno-rtti"] {
        lab.run(&format!(
            "{CLANG} -O1 {flags} -fdata-sections -fuse-ld=lld -Wl,--icf=all main.cpp -o program"
        ));
        assert_eq!(lab.dump("./program").show("middle")["verdict"], "valid", "{flags}");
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
        let lab = Lab::with(&["shapes.h", "shapes.cpp", "gallery.cpp"]);
        lab.run("g++ -g -shared -fPIC shapes.cpp -o libshapes.so");
        lab.run(&format!("g++ -w {flags} gallery.cpp -L. -lshapes -Wl,-rpath,$ORIGIN -o program"));
        let dump = lab.dump("./program");
        for label in ["circle", "built-here"] {
            let circle = dump.show(label);
            assert_eq!(circle["object"]["size"], 40, "{flags}: {circle}");
            assert_eq!(
                functions(&circle, 1),
                json!(["Circle::~Circle()", "Circle::~Circle()", "Circle::sides() const"])
            );
        }
        let inherited = &dump.show("blob")["object"]["vtables"][0]["slots"][2];
        assert_eq!(
            [&inherited["function"], &inherited["function_place"]["module"], &inherited["origin"]],
            ["Shape::sides() const", "libshapes.so", "inherited"]
        );
        assert_eq!(inherited["source"]["line"], 5);
    }
}

#[test]
fn overrides_are_known_without_debug_info() {
    let lab = Lab::built("g++", "../../scripts/demo.cpp");
    let slots =
        &lab.vtbl("class Pipe --json --exe program").report()["object"]["vtables"][0]["slots"];
    assert_eq!(each(slots, "origin"), json!(["override", "override", "inherited", "override"]));
    assert_eq!(slots[3]["overrides"], "Writer::write");
}

#[test]
fn a_stripped_slot_is_a_place_and_never_a_neighbour() {
    let lab = Lab::built("g++ -O1 -fvisibility=hidden -rdynamic", "folded.cpp");
    let symbols = lab.run("nm program");
    lab.run("strip program");
    let slot = &lab.dump("./program").show("table")["object"]["vtables"][0]["slots"][0];
    let line = symbols.lines().find(|line| line.ends_with("_ZN5Table7cornersEv")).unwrap();
    assert_eq!(
        (&slot["function"], hex(text(&slot["place"]["offset"]))),
        (&json!(null), hex(&line[..16]))
    );
}

#[test]
fn a_table_with_neither_rtti_nor_a_symbol_is_unknown() {
    let lab = Lab::built("g++ -s -fno-rtti", "folded.cpp");
    let cat = lab.dump("./program").show("cat");
    assert_eq!((text(&cat["verdict"]), &cat["object"]), ("unknown", &json!(null)));
}

#[test]
fn layout_places_bit_fields_and_marks_members_with_vptrs() {
    let lab = Lab::with(&[]);
    lab.write("main.cpp", r#"#include <sstream>
        #include "report.h"
        struct Inner { virtual ~Inner() {} };
        struct Packed { virtual void run() {} unsigned low : 3, high : 9; Inner inner[2]; std::ostringstream out; };
        int main() { print("packed", new Packed); finish(); }"#);
    for compiler in ["g++ -g", "clang++-19 -gdwarf-4", "g++ -gdwarf-3"] {
        lab.run(&format!("{compiler} main.cpp -o program"));
        let dump = lab.dump("./program");
        let layout = dump.vtbl(&format!("layout --json {}", dump.printed.get("packed"))).report();
        let members = items(&layout["entries"]).iter().filter(|it| it["kind"] == "member");
        let found: Value = members
            .map(|it| {
                json!([it["offset"], it["bits"]["first"], it["bits"]["count"], it["has_vptr"]])
            })
            .collect();
        assert_eq!(
            found,
            json!([
                [8, 0, 3, false],
                [8, 3, 9, false],
                [16, null, null, true],
                [32, null, null, true]
            ]),
            "{compiler}"
        );
    }
}
