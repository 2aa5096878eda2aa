//! What a symbol's name says, for code that must not know how names are mangled.

pub use super::itanium::mangling::{
    COMMON_MANGLED_STARTS, class_of_metadata, demangle_type, identifier_as_mangled,
    is_compiler_data, is_mangled, is_type_metadata, is_vtable, member_name, readable,
};
