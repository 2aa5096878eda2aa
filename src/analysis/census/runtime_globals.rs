//! The objects that the C++ runtime keeps for itself in every program: facets, streams and so on.

use super::row::class_names;
use crate::abi::ClassLayout;
use crate::analysis::describe;
use crate::image::AddressSpace;

const NAMESPACES: [&str; 3] = ["std::", "__gnu_cxx::", "__cxxabiv1::"];
const LIBRARIES: [&str; 2] = ["libstdc++.", "libc++"];

/// How the names of its variables start. They are in the program if the runtime is linked
/// statically, and so is `std::cout` after a copy relocation.
const VARIABLES: [&str; 2] = ["std::", "__gnu_internal::"];

/// Whether a global object is the runtime's. A program's own `std::ofstream` is not.
pub(super) fn is_runtime_global(space: &AddressSpace, layout: &ClassLayout, address: u64) -> bool {
    let Some(module) = space.module_at(address) else { return false };
    if LIBRARIES.iter().any(|library| module.name().starts_with(library)) {
        return true;
    }
    let starts_with_any =
        |name: &str, starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    // The variables of facets are in an anonymous namespace, like many of the program's own.
    let is_facet = || class_names(layout).any(|name| name.ends_with("::locale::facet"));
    let has_its_name = || starts_with_any(&describe::label(space, address), &VARIABLES);
    layout.class().name.as_deref().is_some_and(|name| starts_with_any(name, &NAMESPACES))
        && (is_facet() || has_its_name())
}
