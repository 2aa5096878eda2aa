//! `vtbl call` alone, and with a call as the source has it, in gdb and lldb.

mod support;

use support::*;

const CALL: &str = "vtbl call --json";

fn line_in_loop(lab: &Lab) -> usize {
    let source = lab.read_text("line_calls.cpp");
    1 + source.lines().position(|line| line.contains("in the loop")).unwrap()
}

fn reaching(function: &str) -> Value {
    json!({"method": "Shape::area() const", "slot": 2, "call": {"function": function}})
}

fn check_build(compiler: &str) {
    let lab = Lab::built(compiler, "line_calls.cpp");
    let (square, circle) = (reaching("Square::area() const"), reaching("Circle::area() const"));
    let stops = [
        ("two", json!([square, circle])),
        ("owned", json!([circle])),
        ("checked", json!([square])),
        (
            "chained",
            json!([{"call": {"function": "Shape::next()"}, "timing": "next"}, {"slot": 2, "call": null}]),
        ),
        ("replaced", json!([circle])),
        ("", json!([square])),
        ("", json!([circle])),
        ("broken", json!([{"call": null, "report": {"verdict": "freed"}}])),
        ("plain", json!([])),
    ];

    let mut commands = vec![format!("b line_calls.cpp:{}", line_in_loop(&lab))];
    let functions = stops.iter().map(|(function, _)| function).filter(|name| !name.is_empty());
    commands.extend(functions.map(|function| format!("b {function}")));
    commands.push("run".into());
    commands.extend(stops.iter().flat_map(|_| [CALL.into(), "continue".into()]));
    let commands: Vec<&str> = commands.iter().map(String::as_str).collect();

    for debugger in Debugger::BOTH {
        let reports = debugger.run(&lab, &commands).exactly(stops.len());
        for (report, (_, calls)) in reports.iter().zip(&stops) {
            assert_fields(report, json!({"calls": calls}));
        }
        assert_eq!(reports[0]["calls"][1]["timing"], "after_other_code");
    }
}

#[test]
fn gcc() {
    check_build("g++ -g");
}

#[test]
fn clang_libcxx() {
    check_build("clang++-19 -g -stdlib=libc++");
}

#[test]
fn gcc_optimised() {
    check_build("g++ -g -O1");
}

#[test]
fn a_callers_frame_has_the_call_that_is_running() {
    let lab = Lab::built("g++ -g", "line_calls.cpp");
    for debugger in Debugger::BOTH {
        let report = debugger.run(&lab, &["b Square::area", "run", "up", CALL]).report();
        let calls = json!([reaching("Square::area() const"), reaching("Circle::area() const")]);
        assert_fields(&report, json!({"calls": calls}));
    }
}

#[test]
fn a_call_is_taken_as_the_source_has_it() {
    let lab = Lab::built("g++ -g", "line_calls.cpp");
    let commands = [
        "b two",
        "run",
        "vtbl call --json left->area()",
        "vtbl call --json right.area();",
        "vtbl call --json left->scale(long)",
        "vtbl call left->scale(2)",
        "vtbl call left->Shape::next()",
        "vtbl call left",
    ];
    for debugger in Debugger::BOTH {
        let output = debugger.run(&lab, &commands);
        let reached = each(&output.exactly(3).into(), "function");
        assert_eq!(
            reached,
            json!(["Square::area() const", "Circle::area() const", "Shape::scale(long)"])
        );
        for refusal in ["Shape::scale(char const*)", "is not virtual", "say which method"] {
            assert_contains(&output.to_string(), refusal);
        }
    }
}

#[test]
fn the_shell_has_no_current_line() {
    Lab::new().vtbl("call").assert_refused("only a debugger has a current line");
}
