//! Where `vtbl` is known to be wrong or to fall short. Each function picks out one fault as
//! narrowly as it can, and the checks make room for that alone. Delete it with its fault.

use crate::case::Case;
use crate::model::Hierarchy;

/// `call` takes a parenthesis among a class's template arguments for the start of the method's
/// parameters, and so finds no such method.
pub fn call_misreads_name(case: &Case, class: usize) -> bool {
    case.names[&class].split_once('<').is_some_and(|(_, arguments)| arguments.contains('('))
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
