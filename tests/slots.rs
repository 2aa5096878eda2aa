//! The names of slots, and what they override, where one kind of evidence alone would mislead.
//!
//! The expected names are those that the test programs' sources declare.

mod support;

use support::*;

const FOLDING: &str = "-O2 -ffunction-sections -Wl,--icf=all";

/// The slots of a class's first table. `options` are further words of the command.
fn slots(lab: &Lab, class: &str, options: &str) -> Value {
    let report = lab.vtbl(&format!("class {class} --exe program --json {options}")).report();
    report["object"]["vtables"][0]["slots"].clone()
}

/// Each slot must have its right name, or none.
#[track_caller]
fn assert_right_or_nameless(slots: &Value, wanted: &[&str]) {
    assert_eq!(items(slots).len(), wanted.len(), "in {slots}");
    for (slot, wanted) in items(slots).iter().zip(wanted) {
        let function = &slot["function"];
        assert!(function.is_null() || function == wanted, "wanted {wanted} or none in {slot}");
    }
}

#[test]
fn without_debug_info_only_a_class_that_declares_a_method_is_named_for_it() {
    let lab = Lab::built("g++", "slots.cpp");

    let leaf = slots(&lab, "Leaf", "");
    assert_fields(&leaf[0], json!({"origin": "override", "overrides": "Root::get"}));
    assert_fields(&leaf[5], json!({"function": "Leaf::leaf()", "origin": "new"}));
    assert_fields(&slots(&lab, "File", "")[0], json!({"overrides": "Reader::read"}));

    let root = slots(&lab, "Root", "");
    assert_fields(&root[0], json!({"kind": "pure", "function": "Root::get()", "origin": "new"}));
    assert_fields(&root[1], json!({"kind": "pure", "function": "Root::size() const"}));
    // One of these declares it again, and their tables do not show which.
    for class in ["Left", "Again"] {
        let wanted = json!({"kind": "pure", "function": "get()", "origin": null});
        assert_fields(&slots(&lab, class, "")[0], wanted);
    }
}

#[test]
fn folded_functions_are_told_apart_by_their_bases_and_covariant_thunks_by_their_place() {
    let lab = Lab::built(&format!("clang++-19 {FOLDING} -fuse-ld=lld"), "slots.cpp");

    let cat = each(&slots(&lab, "Cat", ""), "function");
    assert_eq!(cat, json!(["Cat::ears()", "Cat::eyes()", "Cat::legs()"]));
    assert_fields(&slots(&lab, "Dog", "")[1], json!({"function": "Dog::eyes()"}));

    let thunk = json!({"kind": "thunk", "thunk": {"return": {"fixed": 8}}});
    let function = json!({"kind": "function", "function": "Empty::next()"});
    assert_fields(&slots(&lab, "Empty", ""), json!([thunk, function]));
}

/// Leaves one name for each piece of folded code, as some linkers do.
#[test]
fn the_one_name_that_folding_leaves_is_not_given_to_another_function() {
    let lab = Lab::built(&format!("clang++-19 -g {FOLDING} -fuse-ld=lld"), "slots.cpp");
    let dropped = ["_ZN3Cat4eyesEv", "_ZN3Dog4eyesEv", "_ZTch0_h8_N5Empty4nextEv"];
    lab.run(&format!("objcopy -N {} program", dropped.join(" -N ")));

    let cat = ["Cat::ears()", "Cat::eyes()", "Cat::legs()"];
    let dog = ["Animal::ears()", "Dog::eyes()", "Animal::legs()"];
    assert_right_or_nameless(&slots(&lab, "Cat", "--no-dwarf"), &cat);
    assert_right_or_nameless(&slots(&lab, "Dog", "--no-dwarf"), &dog);
    for options in ["", "--no-dwarf"] {
        assert_fields(&slots(&lab, "Empty", options)[0], json!({"kind": "unknown"}));
    }

    lab.run("objcopy -N _ZN3Cat4legsEv program");
    assert_eq!(each(&slots(&lab, "Cat", ""), "function"), json!(cat));
    assert_eq!(each(&slots(&lab, "Dog", ""), "function"), json!(dog));
}

#[test]
fn a_function_that_is_left_with_the_name_of_its_thunk_is_not_taken_for_one() {
    let lab = Lab::built(&format!("clang++-19 -g {FOLDING} -fuse-ld=lld"), "slots.cpp");
    lab.run("objcopy -N _ZN5Empty4nextEv program");

    assert_eq!(each(&slots(&lab, "Empty", ""), "kind"), json!(["thunk", "function"]));
    assert_fields(&slots(&lab, "Empty", "--no-dwarf")[1], json!({"kind": "unknown"}));
}

#[test]
fn a_base_that_only_debug_info_names_is_spelt_as_its_symbols_are() {
    let lab = Lab::built("g++ -O1 -g -fno-rtti", "slots.cpp");
    let base = "(anonymous namespace)::Spelt<unsigned long, (char)120>";

    let runner = lab.vtbl("class Runner --exe program --json").report();
    assert_eq!(each(&runner["object"]["subobjects"], "class"), json!(["Runner", base]));
    assert_eq!(functions(&runner, 0), json!([format!("{base}::run()")]));
}

#[test]
fn a_base_without_rtti_is_found_in_the_debug_info_of_its_own_library() {
    let lab = Lab::with(&["slots_library.cpp"]);
    lab.run("g++ -g -fno-rtti -shared -fPIC -DLIBRARY slots_library.cpp -o libbases.so");
    lab.run("g++ -g -fno-rtti slots_library.cpp -L. -lbases -Wl,-rpath,$ORIGIN -o program");

    let leaf = lab.dump("./program").show("leaf");
    let bases = json!([{"class": "Leaf"}, {"class": "app::Middle"}, {"class": "app::Root"}]);
    assert_fields(&leaf["object"], json!({"bases_known": true, "subobjects": bases}));
    assert_fields(
        &leaf["object"]["vtables"][0]["slots"][0],
        json!({"overrides": "app::Root::get"}),
    );
}

#[test]
fn names_are_doubted_where_a_slot_shows_that_folding_has_dropped_some() {
    let lab = Lab::built(&format!("clang++-19 -g {FOLDING} -fuse-ld=lld"), "slots_lost_names.cpp");
    let assert_doubted = |options: &str, wanted: Value| {
        let report = lab.vtbl(&format!("class Derived --exe program --json {options}")).report();
        assert_fields(&report["object"], json!({"has_lost_names": wanted}));
    };
    assert_doubted("--no-dwarf", json!(false));

    lab.run("objcopy -N _ZN7Derived4sameEv -N _ZN7Derived5otherEv program");
    assert_doubted("", json!(false));
    assert_doubted("--no-dwarf", json!(true));
    lab.vtbl("class Derived --exe program --no-dwarf").assert_prints("kept only one name");
}
