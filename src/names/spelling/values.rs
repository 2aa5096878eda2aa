//! One spelling for values as template arguments. It is the demangler's: `(char)120` and `true`.

/// The types of character literals, by their prefixes.
const CHARACTER_TYPES: [(&str, &str); 4] =
    [("L", "wchar_t"), ("u8", "char8_t"), ("u", "char16_t"), ("U", "char32_t")];

const ESCAPES: [(&str, u8); 7] =
    [("a", 7), ("b", 8), ("t", b'\t'), ("n", b'\n'), ("v", 11), ("f", 12), ("r", b'\r')];

const INTEGER_SUFFIXES: [char; 4] = ['u', 'U', 'l', 'L'];

/// Appends a number to the canonical text so far, which may end in its cast and its sign.
pub(super) fn push_number(out: &mut String, token: &str) {
    let digits = token.trim_end_matches(INTEGER_SUFFIXES);
    if let Some(before) = out.strip_suffix("(bool)")
        && matches!(digits, "0" | "1")
    {
        out.truncate(before.len());
        *out += if digits == "1" { "true" } else { "false" };
    } else if let Some(before) = out.strip_suffix('-')
        && ends_in_cast_to_byte(before)
        && let Ok(magnitude) = digits.parse::<u8>()
    {
        out.pop();
        *out += &magnitude.wrapping_neg().to_string();
    } else {
        *out += digits;
    }
}

/// Appends a literal such as `'x'` to the canonical text so far, which may end in its cast or in
/// its prefix.
pub(super) fn push_character(out: &mut String, literal: &str) {
    let Some(mut value) = value_of_character(literal) else { return out.push_str(literal) };

    if let Some((prefix, name)) = CHARACTER_TYPES.iter().find(|(prefix, _)| out.ends_with(prefix)) {
        out.truncate(out.len() - prefix.len());
        if !out.ends_with(')') {
            *out += &format!("({name})");
        }
    } else if !out.ends_with(')') {
        *out += "(char)";
    }

    // g++ writes a negative `char` with all the bits of an `int`.
    if ends_in_cast_to_byte(out) {
        value &= u32::from(u8::MAX);
    }
    *out += &value.to_string();
}

/// Whether `char` has a sign depends on the target, so bytes are compared without one.
fn ends_in_cast_to_byte(text: &str) -> bool {
    text.ends_with("(char)") || text.ends_with("signed char)")
}

/// `None` for a literal that does not hold just one character.
fn value_of_character(literal: &str) -> Option<u32> {
    let inside = literal.strip_prefix('\'')?.strip_suffix('\'')?;
    let Some(escape) = inside.strip_prefix('\\') else {
        return inside.parse::<char>().ok().map(u32::from);
    };

    if let Some((_, value)) = ESCAPES.iter().find(|(letter, _)| *letter == escape) {
        Some(u32::from(*value))
    } else if let Some(digits) = escape.strip_prefix(['x', 'u', 'U']) {
        u32::from_str_radix(digits, 16).ok()
    } else if escape.starts_with(|first: char| first.is_ascii_digit()) {
        u32::from_str_radix(escape, 8).ok()
    } else {
        escape.parse::<char>().ok().map(u32::from)
    }
}
