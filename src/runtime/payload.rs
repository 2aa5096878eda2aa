//! The members by which debug info shows what a `std::optional` or a `std::variant` holds.
//!
//! Each list has libstdc++'s name and then libc++'s. An optional is a union and a flag. A variant
//! is an index and a chain of unions, each of one alternative and of a union of the rest.

use super::library::is_standard_class;
use crate::names::stem;

pub const ENGAGED_FLAG: [&str; 2] = ["_M_engaged", "__engaged_"];

pub const VARIANT_INDEX: [&str; 2] = ["_M_index", "__index"];
pub const VARIANT_UNION: [&str; 2] = ["_M_u", "__data"];
pub const FIRST_ALTERNATIVE: [&str; 2] = ["_M_first", "__head"];
pub const OTHER_ALTERNATIVES: [&str; 2] = ["_M_rest", "__tail"];

/// Whether a class is a `std::optional` or a `std::variant`.
pub fn is_optional_or_variant(class: &str) -> bool {
    is_standard_class(class) && matches!(stem(class), "optional" | "variant")
}
