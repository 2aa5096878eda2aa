//! METHOD, as people type it or paste it from a disassembly.

use crate::analysis::operand::plain_address;
use crate::names::components;
use crate::report::refusal::CallRefusal;

const OPERATOR: &str = "operator";
/// Parts of a name whose parentheses are no parameter list.
const CALL_OPERATOR: &str = "operator()";
const END_OF_ANONYMOUS_NAMESPACE: &str = "namespace)";

#[derive(Debug, PartialEq, Eq)]
pub enum Wanted<'a> {
    Slot(u64),
    ByteOffset(u64),
    Name(WantedName<'a>),
}

#[derive(Debug, PartialEq, Eq)]
pub struct WantedName<'a> {
    pub class: Option<String>,
    pub name: &'a str,
    /// With their parentheses, and any qualifiers after those.
    pub parameters: Option<&'a str>,
}

impl<'a> Wanted<'a> {
    pub fn parse(text: &'a str) -> Result<Self, CallRefusal> {
        let text = text.trim();
        if let Ok(index) = text.trim_matches(['[', ']']).parse() {
            return Ok(Self::Slot(index));
        }
        if is_memory_operand(text) {
            let offset = displacement(text).ok_or(CallRefusal::Malformed { typed: text.into() })?;
            return Ok(Self::ByteOffset(offset));
        }
        Ok(Self::Name(WantedName::parse(text)))
    }
}

impl<'a> WantedName<'a> {
    fn parse(text: &'a str) -> Self {
        let (path, parameters) = text.split_at(start_of_parameters(text));
        let mut path = components(path.trim());
        let name = path.pop().unwrap_or_default();
        Self {
            class: Some(path.join("::")).filter(|class| !class.is_empty()),
            name,
            parameters: Some(parameters).filter(|parameters| !parameters.is_empty()),
        }
    }
}

/// Such as `0x18`, `call *0x18(%rax)`, `call QWORD PTR [rax+0x18]`, `*24(%rax)` or `[x1, #24]`.
fn is_memory_operand(text: &str) -> bool {
    let starts_like_one =
        text.starts_with(|first: char| first.is_ascii_digit() || "*+#[".contains(first));
    // `operator%` and `operator[]` have these characters too.
    let has_register_or_bracket = text.contains('%') || text.ends_with(']');
    starts_like_one || (has_register_or_bracket && !text.contains("operator"))
}

/// The last number in a memory operand. One that has none reads the first slot.
fn displacement(operand: &str) -> Option<u64> {
    let mut words = operand.split(|character: char| !character.is_ascii_alphanumeric());
    match words.rfind(|word| word.starts_with(|first: char| first.is_ascii_digit())) {
        Some(number) => plain_address(number).or(number.parse().ok()),
        None => Some(0),
    }
}

/// The length of the text if it has no parameters.
fn start_of_parameters(text: &str) -> usize {
    let past_operator = text.find(CALL_OPERATOR).map(|start| start + CALL_OPERATOR.len());
    let past_namespace = text
        .rfind(END_OF_ANONYMOUS_NAMESPACE)
        .map(|start| start + END_OF_ANONYMOUS_NAMESPACE.len());
    let from = past_operator.or(past_namespace).unwrap_or(0);
    // A template's arguments can have parentheses too, as in `Box<(char)120>`. The brackets in the
    // name of an operator are no such list.
    let end_of_arguments = text.find(OPERATOR).unwrap_or(text.len());
    let mut depth = 0;
    for (position, character) in text.char_indices() {
        match character {
            '<' if position < end_of_arguments => depth += 1,
            '>' if position < end_of_arguments => depth -= 1,
            '(' if depth <= 0 && position >= from => return position,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operands_of_each_disassembler_are_byte_offsets() {
        for text in
            ["0x18", "call *0x18(%rax)", "call QWORD PTR [rax+0x18]", "*24(%rax)", "[x1, #24]"]
        {
            assert_eq!(Wanted::parse(text), Ok(Wanted::ByteOffset(24)), "{text}");
        }
        assert_eq!(Wanted::parse("*(%rax)"), Ok(Wanted::ByteOffset(0)));
        assert_eq!(Wanted::parse("[2]"), Ok(Wanted::Slot(2)));
    }

    #[test]
    fn a_parenthesis_in_template_arguments_starts_no_parameters() {
        let wanted = WantedName {
            class: Some("Box<(char)120>".into()),
            name: "operator<<",
            parameters: Some("(int)"),
        };
        assert_eq!(Wanted::parse("Box<(char)120>::operator<<(int)"), Ok(Wanted::Name(wanted)));
    }

    #[test]
    fn an_operator_keeps_its_own_brackets() {
        let wanted = WantedName {
            class: Some("Task".into()),
            name: "operator()",
            parameters: Some("(int) const"),
        };
        assert_eq!(Wanted::parse("Task::operator()(int) const"), Ok(Wanted::Name(wanted)));
        let wanted = WantedName { class: None, name: "operator[]", parameters: None };
        assert_eq!(Wanted::parse("operator[]"), Ok(Wanted::Name(wanted)));
    }
}
