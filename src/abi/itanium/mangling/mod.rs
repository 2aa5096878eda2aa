//! Mangled names (Itanium ABI 5.1). No other module spells one.
//!
//! `parse` reads a name into a `tree`, and `print` writes that as `c++filt` would.

mod demangle;
mod parse;
mod print;
mod symbol;
#[cfg(test)]
mod tests;
mod thunk;
mod tree;

pub use demangle::{construction_vtable, demangle_type, member_name, readable};
pub(super) use symbol::{
    CLASS_TYPE_INFO_VTABLE, RUNTIME_VTABLE_PREFIX, SI_CLASS_TYPE_INFO_VTABLE,
    VMI_CLASS_TYPE_INFO_VTABLE, is_vtable_group, mangled_class_of_group, mangled_class_of_typeinfo,
    vtable_symbol_of, vtt_symbol_of,
};
pub use symbol::{
    COMMON_MANGLED_STARTS, class_of_metadata, identifier_as_mangled, is_compiler_data, is_mangled,
    is_type_metadata, is_vtable,
};
pub use thunk::ThunkName;
