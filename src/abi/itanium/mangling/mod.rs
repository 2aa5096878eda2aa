//! Mangled names (Itanium ABI 5.1).

mod demangle;
mod respell;
mod symbol;
mod thunk;

pub use demangle::{construction_vtable, demangle, demangle_type, readable};
pub use symbol::{
    class_of_metadata, identifier_as_mangled, is_compiler_data, is_mangled, is_type_metadata,
    is_vtable, member_name,
};
pub use thunk::{CallOffset, ThunkName};
