//! Mangled names (Itanium ABI 5.1). No other module spells one.

mod demangle;
mod respell;
mod symbol;
mod thunk;

pub use demangle::{construction_vtable, demangle, demangle_type, readable};
pub(super) use symbol::{
    CLASS_TYPE_INFO_VTABLE, RUNTIME_VTABLE_PREFIX, SI_CLASS_TYPE_INFO_VTABLE,
    VMI_CLASS_TYPE_INFO_VTABLE, is_vtable_group, mangled_class_of_group, mangled_class_of_typeinfo,
    vtable_symbol_of, vtt_symbol_of,
};
pub use symbol::{
    class_of_metadata, identifier_as_mangled, is_compiler_data, is_mangled, is_type_metadata,
    is_vtable, member_name,
};
pub use thunk::ThunkName;
