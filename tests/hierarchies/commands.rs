//! What `show`, `layout`, `call` and `class` must say of one object.

use crate::case::Case;
use crate::model::Body;
use crate::observed::{Field, Object};
use crate::support::*;
use crate::tables;

fn address(value: u64) -> String {
    format!("{value:#x}")
}

pub fn show_through_each_vptr(case: &Case, object: &Object) -> Vec<Value> {
    let vptrs: Vec<String> =
        object.tables.keys().map(|offset| address(object.address + *offset as u64)).collect();
    case.dump.show_all(&vptrs.iter().map(String::as_str).collect::<Vec<_>>())
}

/// Each vptr of an object must lead to the same answer, and that to what the compiler laid out.
pub fn check_show(case: &Case, object: &Object, reports: &[Value]) {
    let shown = &reports[0]["object"];
    let verdict = if case.hierarchy.is_abstract(object.class) { "in_transition" } else { "valid" };
    for report in reports {
        assert_fields(report, json!({"verdict": verdict, "object": shown}));
    }

    let size = case.build.has_debug_info().then_some(object.size);
    let name = &case.names[&object.class];
    assert_fields(shown, json!({"type": name, "address": address(object.address), "size": size}));
    check_subobjects(case, object, shown);
    tables::check(case, object, shown);
}

/// Without RTTI, clang gives equal vtables to internal classes that add no function, and keeps one
/// symbol. The class of such an object must be unknown.
pub fn shares_vtable_with_others(case: &Case, object: &Object, report: &Value) -> bool {
    if !report["object"]["vtable_of"].is_string() {
        return false;
    }
    let own = &case.hierarchy.classes[object.class];
    assert!(
        case.build.is_clang() && case.build.is_optimised() && !case.build.has_rtti(),
        "{report}"
    );
    assert!(case.hierarchy.has_internal_linkage(object.class), "{report}");
    assert!(own.methods.values().all(|body| *body == Body::Pure), "{report}");
    assert_fields(&report["object"], json!({"type": null}));
    true
}

fn check_subobjects(case: &Case, object: &Object, shown: &Value) {
    assert_fields(shown, json!({"bases_known": case.build.knows_bases()}));
    let found = items(&shown["subobjects"]);
    if !case.build.knows_bases() {
        // A symbol names the class itself, and each further vptr is a base with no name.
        assert_fields(&found[0], json!({"class": shown["type"], "offset": 0}));
        for base in &found[1..] {
            assert_fields(base, json!({"class": null}));
            let has_vptr = object.tables.contains_key(&number(&base["offset"]));
            assert!(has_vptr, "no vptr lies at {base}");
        }
        return;
    }

    assert_eq!(found.len(), object.parts.len(), "the number of subobjects in {shown}");
    for part in &object.parts {
        let name = &case.names[&part.class];
        let wanted = json!({"class": name, "offset": part.offset, "virtual": part.is_virtual});
        let is_listed = found.iter().any(|subobject| has_fields(subobject, &wanted));
        assert!(is_listed, "wanted {name} as {part:?} in {shown}");
    }
}

pub fn check_layout(case: &Case, object: &Object) {
    let layout = case.dump.vtbl(&format!("layout --json {}", address(object.address))).report();
    let entries = items(&layout["entries"]);

    let members = entries.iter().filter(|entry| entry["kind"] == "member");
    let found: Vec<Field> = members
        .map(|member| Field {
            offset: number(&member["offset"]),
            size: number(&member["size"]),
            name: text(&member["name"]).into(),
        })
        .collect();
    let mut wanted: Vec<&Field> = object.fields.iter().collect();
    wanted.sort();
    assert_eq!(found.iter().collect::<Vec<_>>(), wanted, "the members in {layout}");

    let mut end = 0;
    for entry in entries.iter().filter(|entry| entry["kind"] != "base") {
        assert_eq!(entry["offset"], end, "every byte comes once in {layout}");
        assert_ne!(entry["kind"], "unknown", "debug info covers every byte of {layout}");
        end += number(&entry["size"]);
    }
    assert_eq!(end as u64, object.size, "where the entries end in {layout}");
}

pub fn check_calls(case: &Case, object: &Object) {
    // Each call takes a run of `vtbl`, so only a sample is tried.
    for call in object.calls.iter().step_by(3) {
        let method = format!("{}::{}", case.names[&call.pointer_class], call.method);
        let report = case.dump.vtbl(&format!("call --json {} '{method}'", call.pointer)).report();
        let function = case.function_name(call.reached_class, &call.reached_method);
        assert_fields(&report, json!({"function": function, "this": call.this}));
    }
}

/// The file alone must tell all that `show` did, except for addresses.
pub fn check_class(case: &Case, object: &Object, shown: &Value) {
    let name = &case.names[&object.class];
    let report = case.dump.lab.vtbl(&format!("class '{name}' --json --exe program")).report();
    assert_fields(&report, json!({"abstract": case.hierarchy.is_abstract(object.class)}));
    assert_fields(&outline(&report["object"]), outline(shown));
}

/// What a report on a class and one on its object have in common.
fn outline(object: &Value) -> Value {
    let slot = |slot: &Value| {
        // The handler of pure calls is in a library, which the file alone does not place.
        let place = if slot["kind"] == "pure" { &Value::Null } else { &slot["place"] };
        json!({
            "kind": slot["kind"],
            "function": slot["function"],
            "place": place,
            "this_total": slot["thunk"]["this_total"],
            "origin": slot["origin"],
        })
    };
    let table = |table: &Value| {
        json!({
            "offset": table["offset"],
            "classes": table["classes"],
            "offsets": table["offsets"],
            "slots": items(&table["slots"]).iter().map(slot).collect::<Value>(),
        })
    };
    json!({
        "type": object["type"],
        "size": object["size"],
        "subobjects": object["subobjects"],
        "vtables": items(&object["vtables"]).iter().map(table).collect::<Value>(),
    })
}
