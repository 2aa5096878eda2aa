//! Where `vtbl` is known to be wrong or to fall short. Each function picks out one fault as
//! narrowly as it can, and the checks make room for that alone. Delete it with its fault.

use crate::case::Case;
use crate::layout_dump::Slot;
use crate::model::{Body, Hierarchy};
use crate::support::Value;

/// `call` takes a parenthesis among a class's template arguments for the start of the method's
/// parameters, and so finds no such method.
pub fn call_misreads_name(case: &Case, class: usize) -> bool {
    case.names[&class].split_once('<').is_some_and(|(_, arguments)| arguments.contains('('))
}

/// clang's optimiser drops the vtable of a class with internal linkage if a construction vtable
/// holds the same. A complete object then points at that, and is said to be in transition.
pub fn passes_for_unfinished(case: &Case, class: usize, report: &Value) -> bool {
    let hierarchy = &case.hierarchy;
    let mut all_bases = hierarchy.classes.iter().flat_map(|derived| &derived.bases);
    let may_share_tables = case.build.is_clang()
        && case.build.is_optimised()
        && hierarchy.has_internal_linkage(class)
        && hierarchy.has_virtual_bases(class)
        && all_bases.any(|base| base.class == class);
    may_share_tables
        && report["verdict"] == "in_transition"
        && report["transition"]["in_charge"] == case.names[&class]
}

/// In the same way, without RTTI, a class that overrides nothing may share the vtable of another
/// class, and is then given that one's name.
pub fn passes_for_another_class(case: &Case, class: usize, report: &Value) -> bool {
    let own = &case.hierarchy.classes[class];
    let may_share_tables = case.build.is_clang()
        && case.build.is_optimised()
        && !case.build.has_rtti()
        && case.hierarchy.has_internal_linkage(class)
        && own.methods.values().all(|body| *body == Body::Pure)
        && !own.has_destructor;
    let shown = &report["object"]["type"];
    may_share_tables && shown.is_string() && *shown != case.names[&class]
}

/// In a relative vtable clang leaves a pure slot null, and the class is then taken to be concrete.
/// Such a slot at the end of a table is taken for a vcall offset of the next.
pub fn misses_pure_slots(case: &Case) -> bool {
    case.build.has_relative_vtables()
}

/// `class` has no object to show where the vptrs point, and three layouts mislead it.
pub fn class_misreads_tables(case: &Case, class: usize) -> bool {
    let tables = &case.layouts[&class];

    // With nothing else to go by, it takes a zero offset for the offset to top.
    let has_zero_offset =
        tables.iter().flat_map(|table| &table.offsets).any(|offset| offset.value == 0);
    let starts_too_early = !case.build.knows_bases() && has_zero_offset;

    // Without RTTI it overlooks a secondary table in which no slot is filled. g++ leaves the
    // destructors of an abstract class null.
    let has_null_destructors = !case.build.is_clang() && case.hierarchy.is_abstract(class);
    let is_left_null = |slot: &Slot| has_null_destructors && slot.destructor.is_some();
    let has_empty_table = tables[1..].iter().any(|table| table.slots.iter().all(is_left_null));
    let loses_a_table = !case.build.has_rtti() && has_empty_table;

    // An offset that equals the distance from its own middle to the typeinfo pointer looks like a
    // relative vtable's reference to that. The distance is 12 for the nearest offset.
    let distances = (12..).step_by(8);
    let looks_relative = case.build.entry_size() == 8
        && tables[0]
            .offsets
            .iter()
            .zip(distances)
            .any(|(offset, distance)| offset.value == distance);

    starts_too_early || loses_a_table || looks_relative
}

/// A name that only g++'s debug info gives keeps g++'s spelling of template arguments: that of a
/// base without RTTI, or of a pure method with internal linkage, which has no mangled name.
pub fn spelling_from_debug_info(case: &Case, demangled_name: &str) -> String {
    let mut spelt = demangled_name.to_owned();
    if case.build.is_clang() {
        return spelt;
    }
    for (demangled, recorded) in [
        ("unsigned long", "long unsigned int"),
        ("char const*", "const char*"),
        ("4ul>", "4>"),
        ("(char)120", "'x'"),
    ] {
        spelt = spelt.replace(demangled, recorded);
    }
    spelt
}

/// Where a base has only that spelling, the symbols of its functions are not seen to be its own.
pub fn base_is_not_recognised(case: &Case, class: usize) -> bool {
    let name = &case.names[&class];
    !case.build.has_rtti()
        && case.hierarchy.has_internal_linkage(class)
        && spelling_from_debug_info(case, name) != *name
}

/// A class whose methods have no mangled names is looked for in the debug info by its own name.
/// That fails where one says `'x'` and the other `(char)120`. The generator makes no such class.
pub fn may_miss_debug_info(hierarchy: &Hierarchy, class: usize) -> bool {
    let classes = hierarchy.classes_in_name(class);
    let mut templates = classes.iter().filter_map(|named| named.template.as_ref());
    let has_no_mangled_names =
        hierarchy.has_internal_linkage(class) || hierarchy.classes[class].methods.is_empty();
    has_no_mangled_names && templates.any(|template| template.value_argument.kind == "char")
}

/// A thunk is not decoded if its function makes a call and then jumps to a PLT stub, as an
/// optimised deleting destructor does to reach `operator delete`.
pub fn thunk_is_not_decoded(case: &Case, slot: &Slot) -> bool {
    case.build.is_optimised() && slot.destructor.as_deref() == Some("deleting")
}
