//! What kind of thing a symbol names (Itanium ABI 5.1.4).

use super::demangle_type;

const MANGLED: &str = "_Z";
const VTABLE: &str = "_ZTV";
pub(super) const CONSTRUCTION_VTABLE: &str = "_ZTC";
const VTT: &str = "_ZTT";
const TYPEINFO: &str = "_ZTI";
const TYPEINFO_NAME: &str = "_ZTS";
/// Guard variables, and temporaries that a reference keeps alive.
const GUARD_OR_TEMPORARY: &str = "_ZG";

/// The start of the vtable symbols of the runtime's classes, in the namespace `__cxxabiv1`.
pub const RUNTIME_VTABLE_PREFIX: &str = "_ZTVN10__cxxabiv1";
pub const CLASS_TYPE_INFO_VTABLE: &str = "_ZTVN10__cxxabiv117__class_type_infoE";
pub const SI_CLASS_TYPE_INFO_VTABLE: &str = "_ZTVN10__cxxabiv120__si_class_type_infoE";
pub const VMI_CLASS_TYPE_INFO_VTABLE: &str = "_ZTVN10__cxxabiv121__vmi_class_type_infoE";

/// How the names start that nearly all C++ code links: nested ones, those of `std`, tables, and
/// `operator delete` and `new`. The bare prefix is also found within many a name in C.
pub const COMMON_MANGLED_STARTS: [&str; 5] = ["_ZN", "_ZS", "_ZT", "_Zd", "_Zn"];

/// Whether it is a C++ name, rather than a C one.
pub fn is_mangled(symbol: &str) -> bool {
    symbol.starts_with(MANGLED)
}

/// Whether it is the vtable group of a complete object.
pub fn is_vtable(symbol: &str) -> bool {
    symbol.starts_with(VTABLE)
}

/// Whether it is the vtable group of a complete object, or a construction group.
pub fn is_vtable_group(symbol: &str) -> bool {
    is_vtable(symbol) || symbol.starts_with(CONSTRUCTION_VTABLE)
}

/// What follows the kind in a group's symbol: `4Pipe` for the vtable of `Pipe`.
pub fn mangled_class_of_group(symbol: &str) -> Option<&str> {
    symbol.strip_prefix(VTABLE).or(symbol.strip_prefix(CONSTRUCTION_VTABLE))
}

/// `4Pipe` for the typeinfo of `Pipe`.
pub fn mangled_class_of_typeinfo(symbol: &str) -> Option<&str> {
    symbol.strip_prefix(TYPEINFO)
}

/// The symbol of the vtable group of a class such as `4Pipe`.
pub fn vtable_symbol_of(mangled_class: &str) -> String {
    format!("{VTABLE}{mangled_class}")
}

/// The symbol of the VTT that goes with a complete object's vtable group.
pub fn vtt_symbol_of(vtable: &str) -> Option<String> {
    Some(format!("{VTT}{}", vtable.strip_prefix(VTABLE)?))
}

/// Whether it is data that describes a class: a vtable, a VTT, a typeinfo or its name.
pub fn is_type_metadata(symbol: &str) -> bool {
    [VTABLE, CONSTRUCTION_VTABLE, VTT, TYPEINFO, TYPEINFO_NAME]
        .iter()
        .any(|prefix| symbol.starts_with(prefix))
}

/// Whether it is data that the compiler made, rather than a variable of the program.
pub fn is_compiler_data(symbol: &str) -> bool {
    is_type_metadata(symbol) || symbol.starts_with(GUARD_OR_TEMPORARY)
}

/// The class whose vtable or typeinfo this is.
pub fn class_of_metadata(symbol: &str) -> Option<String> {
    demangle_type(symbol.strip_prefix(VTABLE).or(symbol.strip_prefix(TYPEINFO))?)
}

/// What a symbol must contain if it has this identifier in it. Testing that spares demangling.
pub fn identifier_as_mangled(identifier: &str) -> String {
    format!("{}{identifier}", identifier.len())
}
