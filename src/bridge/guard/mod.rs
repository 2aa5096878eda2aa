//! Keeping from the debugger every expression that could change the program.
//!
//! Both debuggers are told to call no function of the program, and gdb to write no memory. But gdb
//! can still write a register, and lldb's interpreter can store anywhere, so the text is checked.

mod tokens;

use self::tokens::{Dialect, Kind, Token, tokens};
use crate::report::operand::Hazard;

const ASSIGNMENTS: [&str; 16] = [
    "=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--", "and_eq",
    "or_eq", "xor_eq",
];
const ALLOCATIONS: [&str; 2] = ["new", "delete"];
/// Whatever begins a statement, a directive, an escaped character or lldb's own substitution.
const NOT_IN_EXPRESSIONS: [&str; 13] =
    [";", "<%", "%>", "#", "%:", "\\", "`", "asm", "__asm", "__asm__", "while", "throw", "_Pragma"];
/// With these trigraphs, a compiler may take a literal to end somewhere else.
const TRIGRAPHS: [&str; 2] = ["??/", "??'"];
/// Clang turns the functions that have these in their names into instructions, not into calls.
const BUILT_IN_PREFIXES: [&str; 7] = [
    "__builtin_",
    "__sync_",
    "__atomic_",
    "__c11_atomic_",
    "__opencl_atomic_",
    "__hip_atomic_",
    "__scoped_atomic_",
];

/// The expression as the debugger is to get it, if that is harmless.
pub(super) fn harmless(expression: &str) -> Result<String, Hazard> {
    // A new line would end a comment, or the debugger's command.
    if expression.contains(|character: char| character.is_control() && character != '\t')
        || TRIGRAPHS.iter().any(|trigraph| expression.contains(trigraph))
    {
        return Err(Hazard::NoExpression);
    }
    let code = in_plain_spelling(expression);
    for dialect in [Dialect::Cxx, Dialect::Gdb] {
        let mut tokens = tokens(&code, dialect);
        tokens.retain(|token| token.kind != Kind::Space);
        check(&tokens)?;
    }
    Ok(code.trim().to_owned())
}

/// Without comments, which gdb takes for code, or digit separators, which lldb's C++11 lacks too.
fn in_plain_spelling(expression: &str) -> String {
    let mut code = String::new();
    for token in tokens(expression, Dialect::Cxx) {
        match token.kind {
            Kind::Comment => code.push(' '),
            Kind::Number => code.push_str(&token.text.replace('\'', "")),
            _ => code.push_str(token.text),
        }
    }
    code
}

fn check(tokens: &[Token]) -> Result<(), Hazard> {
    for (index, token) in tokens.iter().enumerate() {
        let before = &tokens[..index];
        let next = tokens.get(index + 1).map(|next| next.text);
        if ASSIGNMENTS.contains(&token.text) || (token.text == ">=" && may_be_in_template(before)) {
            return Err(Hazard::Assigns);
        }
        if ALLOCATIONS.contains(&token.text)
            || is_built_in(token.text, next)
            || (token.text == "(" && may_call_debuggers_function(before))
        {
            return Err(Hazard::Calls);
        }
        if NOT_IN_EXPRESSIONS.contains(&token.text) || (token.text == "{" && opens_block(before)) {
            return Err(Hazard::NoExpression);
        }
    }
    Ok(())
}

/// gdb takes `name<...>` for one word, so `count<int>=0` assigns to a variable template.
fn may_be_in_template(before: &[Token]) -> bool {
    let mut is_open = false;
    for pair in before.windows(2) {
        let is_logical_and = pair[0].text == "&&" && pair[1].kind == Kind::Name;
        if pair[0].kind == Kind::Name && pair[1].text == "<" {
            is_open = true;
        } else if is_logical_and || ["?", "||"].contains(&pair[1].text) {
            is_open = false;
        }
    }
    is_open
}

/// A template such as `std::__atomic_base<T>` is a type, and no built-in function.
fn is_built_in(name: &str, next: Option<&str>) -> bool {
    next != Some("<") && BUILT_IN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Any `$name` can hold a function of gdb's, such as `$_shell`, and any expression can pass it on.
/// So once there is one, no parenthesis may follow what could be a value.
fn may_call_debuggers_function(before: &[Token]) -> bool {
    let is_dollar = |token: &Token| token.text.trim_start_matches('\'').starts_with('$');
    let Some(last) = before.last() else { return false };
    is_dollar(last) || ([")", "]", "}"].contains(&last.text) && before.iter().any(is_dollar))
}

/// A brace is harmless only in gdb's `{Type} address`, at the start of an expression.
fn opens_block(before: &[Token]) -> bool {
    !before.iter().all(|token| ["*", "&"].contains(&token.text))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_refused(hazard: Hazard, expressions: &[&str]) {
        for expression in expressions {
            assert_eq!(harmless(expression), Err(hazard), "{expression}");
        }
    }

    #[test]
    fn every_spelling_of_an_assignment_is_refused() {
        let plain = ["p++", "--p", "p = 0", "n >>= 1", "n and_eq 0", "$rdi=0", "a.operator=(b)"];
        assert_refused(Hazard::Assigns, &plain);
        assert_refused(Hazard::Assigns, &["p := 0", "a<:0:>=0", "count<int>=0", "a <=>= b"]);
    }

    #[test]
    fn no_literal_or_comment_hides_an_assignment_from_either_debugger() {
        let hidden = [
            r#"('"', p = 0)"#,
            r#"("'", p = 0, "'")"#,
            r#"('\'', p = 0, '\'')"#,
            r#"("\\", p = 0, "")"#,
            r#"(R"(")", p = 0, "")"#,
            r#"(R"(", p = 0, ")")"#,
            "(1'0, p = 0, 1'0)",
            "(1.e+'0, p = 0, 1'0)",
            "(/* ' */ p = 0 /* ' */)",
            "p =/**/= q",
        ];
        assert_refused(Hazard::Assigns, &hidden);
    }

    #[test]
    fn calls_that_need_no_code_of_the_program_are_refused() {
        let of_gdb = ["$_shell(\"id\")", "($_shell)(\"id\")", "(1 ? $f : 0) (1)", "$1 (2)"];
        assert_refused(Hazard::Calls, &of_gdb);
        let of_clang = ["new (p) int", "delete p", "(::__atomic_store_n)(&p, 0, 0)"];
        assert_refused(Hazard::Calls, &of_clang);
    }

    #[test]
    fn statements_are_refused() {
        let statements = ["({ p; })", "p; q", "[&]<%%>()", "`p`", "p\nq", "while (1) p", "\"??/\""];
        assert_refused(Hazard::NoExpression, &statements);
    }

    #[test]
    fn harmless_expressions_pass_unchanged() {
        let expressions = [
            "a == b ? p : q",
            "i < n && j >= 0 ? p : q",
            "(a <=> b) != 0 ? p : q",
            r#"m["x=y"]"#,
            "table['=']",
            "p - -1",
            "(Base *) $rdi",
            "(Base *) ($rsp + 8)",
            "{Widget} 0x4010",
            "'file.cpp'::global",
            "static_cast<Box<int>*>(p)",
            "(std::__atomic_base<int> *) p",
            "renewed->deleted",
        ];
        for expression in expressions {
            assert_eq!(harmless(expression).as_deref(), Ok(expression));
        }
    }

    #[test]
    fn comments_and_digit_separators_never_reach_the_debugger() {
        assert_eq!(harmless("p /* q = 0 */ // q++").as_deref(), Ok("p"));
        assert_eq!(harmless("p + 1'000").as_deref(), Ok("p + 1000"));
    }
}
