//! Snapshots of the views that people read.

use regex::{Captures, Regex};

/// Compares a view with its snapshot, with addresses numbered in order of first appearance.
#[macro_export]
macro_rules! assert_view {
    ($name:expr, $view:expr) => {
        insta::assert_snapshot!($name, $crate::support::without_addresses(&$view), "view")
    };
}

/// Replaces each address by its number, padded with dots so that columns stay aligned.
pub fn without_addresses(view: &str) -> String {
    let mut seen: Vec<String> = Vec::new();
    let numbered = |found: &Captures| {
        let address = found[0].to_owned();
        let width = address.len();
        let position = seen.iter().position(|known| *known == address).unwrap_or_else(|| {
            seen.push(address);
            seen.len() - 1
        });
        format!("{:.<width$}", format!("0x#{}", position + 1))
    };
    Regex::new("0x[0-9a-f]{4,}").unwrap().replace_all(view, numbered).into_owned()
}
