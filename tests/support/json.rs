//! Reading JSON reports, and comparing parts of them.

use super::Value;

/// Checks that a report has the fields of `wanted`, at any depth. It may have other fields too, but
/// a list must have exactly the wanted items, and a wanted null must be present as null.
#[track_caller]
pub fn assert_fields(report: &Value, wanted: Value) {
    if let Some(difference) = difference(report, &wanted) {
        panic!("{difference}\nin {report}");
    }
}

/// Why `assert_fields` would fail, if it would.
pub fn difference(report: &Value, wanted: &Value) -> Option<String> {
    first_difference(report, wanted, "")
}

/// Whether `assert_fields` would pass.
pub fn has_fields(report: &Value, wanted: &Value) -> bool {
    difference(report, wanted).is_none()
}

fn first_difference(found: &Value, wanted: &Value, path: &str) -> Option<String> {
    match (found, wanted) {
        (Value::Object(found), Value::Object(wanted)) => wanted.iter().find_map(|(key, wanted)| {
            let path = format!("{path}.{key}");
            match found.get(key) {
                Some(found) => first_difference(found, wanted, &path),
                None => Some(format!("{path}: wanted {wanted}, but there is no such field")),
            }
        }),
        (Value::Array(found), Value::Array(wanted)) if found.len() == wanted.len() => {
            (0..found.len()).find_map(|index| {
                first_difference(&found[index], &wanted[index], &format!("{path}[{index}]"))
            })
        }
        _ if found == wanted => None,
        _ => Some(format!("{path}: wanted {wanted}, got {found}")),
    }
}

/// The value of a hex string in a report or a program's output.
#[track_caller]
pub fn hex(text: &str) -> u64 {
    let Ok(value) = u64::from_str_radix(text.trim_start_matches("0x"), 16) else {
        panic!("wanted a hexadecimal number, got `{text}`");
    };
    value
}

#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    let Some(items) = value.as_array() else { panic!("wanted a list, got {value}") };
    items
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    let Some(text) = value.as_str() else { panic!("wanted a string, got {value}") };
    text
}

#[track_caller]
pub fn number(value: &Value) -> i64 {
    let Some(number) = value.as_i64() else { panic!("wanted a number, got {value}") };
    number
}

/// One field of each item of a list.
#[track_caller]
pub fn each(list: &Value, field: &str) -> Value {
    items(list).iter().map(|item| item[field].clone()).collect()
}

/// The functions in one of a report's tables.
#[track_caller]
pub fn functions(report: &Value, table: usize) -> Value {
    let slots = &report["object"]["vtables"][table]["slots"];
    assert!(slots.is_array(), "wanted a table {table} in {report}");
    each(slots, "function")
}
