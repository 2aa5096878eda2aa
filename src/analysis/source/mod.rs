//! What the source says of a place in the code, and of the values there.

pub mod c_table;
pub mod declarations;
pub mod site;
pub mod static_type;
pub mod variables;
