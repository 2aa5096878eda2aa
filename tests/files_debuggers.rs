//! The command in gdb and lldb: harmful expressions, wrappers, odd paths and their own settings.

mod support;

use support::*;

const STOP_IN_MAIN: [&str; 3] = ["b stop", "run", "up"];

/// Stops in `main`, shows each expression, and then runs the other commands.
fn show_each(debugger: Debugger, lab: &Lab, expressions: &[&str], afterwards: &[&str]) -> Output {
    let shows: Vec<_> = expressions.iter().map(|typed| format!("vtbl --json {typed}")).collect();
    let shows: Vec<_> = shows.iter().map(String::as_str).collect();
    debugger.run(lab, &[&STOP_IN_MAIN, &shows[..], afterwards].concat())
}

#[test]
fn no_expression_changes_the_program() {
    let harmful = [
        r#"('"', kept = 0)"#,
        r#"(R"(")", kept = 0, "")"#,
        "(1'0, kept = 0, 1'0)",
        "(all<:0:>=0)",
        "(seven and_eq 0)",
        "count<int>=0",
        "CLEARED",
        "CLEAR(kept)",
        "(OUT_OF_BRACKETS)",
        "(__atomic_store_n)(&kept,0,0)",
        "__builtin_add_overflow(0,0,&seven)",
        "(({kept=0;}))",
        "($_shell)(\"true\")",
    ];
    let harmless =
        ["kept", "all[0]", "CURRENT", "(seven == 7 ? kept : 0)", "all['=']", "all[1/*=*/]"];

    let lab = Lab::built("g++ -g3", "assignments.cpp");
    for debugger in Debugger::BOTH {
        let output = show_each(debugger, &lab, &[&harmful[..], &harmless].concat(), &[]);
        assert_eq!(output.stderr.matches("vtbl never does").count(), harmful.len(), "{output}");
        for report in output.exactly(harmless.len()) {
            assert_fields(&report, json!({"verdict": "valid"}));
        }
    }
}

#[test]
fn gdb_reads_an_expression_as_cxx_whatever_its_language() {
    let lab = Lab::built("g++ -g", "assignments.cpp");
    let commands = [
        "set language modula-2",
        "vtbl INC(seven)",
        "vtbl --json all[1]",
        "show language",
        "show may-write-memory",
        "print seven",
    ];
    let output = show_each(Debugger::Gdb, &lab, &[], &commands);
    assert_fields(&output.report(), json!({"verdict": "valid"}));
    for unchanged in ["language is \"modula-2\"", "memory is on", "= 7\n"] {
        output.assert_prints(unchanged);
    }
}

#[test]
fn a_wrapper_shows_only_what_it_holds_now() {
    let full = [
        ("full", "Widget"),
        ("*full", "Widget"),
        ("owner", "Widget"),
        ("widget", "Widget"),
        ("gadget", "Gadget"),
        ("panel", "Widget"),
    ];
    let empty = [
        "emptied",
        "emptied_trivial",
        "to_emptied",
        "inner_emptied",
        "outer_emptied",
        "changed",
        "letter",
    ];
    let expressions = [&full.map(|(typed, _)| typed)[..], &empty].concat();

    for compiler in ["g++", "clang++-19 -stdlib=libc++"] {
        let lab = Lab::built(&format!("{compiler} -g -std=c++17"), "wrappers.cpp");
        for debugger in Debugger::BOTH {
            let reports = show_each(debugger, &lab, &expressions, &[]).exactly(expressions.len());
            for (report, (_, class)) in reports.iter().zip(full) {
                assert_fields(report, json!({"verdict": "valid", "object": {"type": class}}));
            }
            for report in &reports[full.len()..] {
                assert_fields(report, json!({"verdict": "freed"}));
            }
        }
    }
}

#[test]
fn non_stop_mode_names_the_running_thread_and_reads_the_stopped_one() {
    let lab = Lab::built("g++ -g", "non_stop.cpp");
    let commands =
        ["set non-stop on", "b stop", "run", "vtbl --json job", "continue", "vtbl crash --json"];
    let reports = lab.gdb("program", &commands).exactly(2);
    assert_contains(&reports[0]["notes"].to_string(), "is running");
    assert_fields(&reports[1], json!({"cause": "virtual_call", "this": "0x0"}));
}

#[test]
fn paths_need_not_be_utf8_nor_names_ascii_in_the_c_locale() {
    require("lldb-19");
    let lab = Lab::built("g++ -g", "door.cpp");
    let script = format!(
        r#"folder=$(printf 'caf\351'); mkdir $folder; mv program $folder
        export LC_ALL=C; show='vtbl --json tür'
        {VTBL} gdb -nx -batch -ex run -ex "$show" -ex "gcore $folder/core" $folder/program
        {VTBL} gdb -nx -batch -ex "$show" $folder/program $folder/core
        {VTBL} lldb -x -b -o 'b abort' -o run -o "$show" $folder/program
        {VTBL} lldb -x -b -o "$show" $folder/program -c $folder/core"#
    );
    let quietly = format!("unset DEBUGINFOD_URLS; ({script}) | grep -a schema");
    for report in lab.shell(&quietly).finish().exactly(4) {
        let wanted = json!({"verdict": "valid", "object": {"type": "Tür"}, "missing_files": []});
        assert_fields(&report, wanted);
    }
}

/// Stands for a debuginfod client. It records the servers that it was to ask, and finds nothing.
const RECORDING_CLIENT: &str = "#!/bin/sh\necho $DEBUGINFOD_URLS >>asked\nexit 1\n";

#[test]
fn downloads_obey_the_debuggers_settings() {
    let lab = Lab::built("g++ -s", "door.cpp");
    lab.write("debuginfod-find", RECORDING_CLIENT);
    lab.run("chmod +x debuginfod-find");
    let question = "vtbl class Door --exe program";

    for debugger in Debugger::BOTH {
        let environment = debugger.python(
            "import os; \
             os.environ.update(DEBUGINFOD_URLS='file:///unwanted', PATH='.:' + os.environ['PATH'])",
        );
        let settings: &[&str] = match debugger {
            Debugger::Gdb => &[
                "set debuginfod urls file:///unwanted",
                "set debuginfod enabled off",
                "set debuginfod enabled ask",
                "set debuginfod urls file:///chosen",
                "set debuginfod enabled on",
            ],
            Debugger::Lldb => &[
                "settings set plugin.symbol-locator.debuginfod.server-urls file:///chosen",
                "settings set symbols.enable-external-lookup true",
            ],
        };
        let mut commands = vec![environment.as_str()];
        for setting in settings {
            commands.extend([setting, question]);
        }
        lab.write("asked", "");
        let output = debugger.run(&lab, &commands);
        assert_eq!(lab.read_text("asked"), "file:///chosen\n", "{output}");
    }
}

#[test]
fn an_old_debugger_or_python_gets_one_line_and_the_init_file_goes_on() {
    let lab = Lab::new();
    lab.write("loader.py", lab.vtbl("script gdb").stdout);
    for (pretence, message) in [
        ("gdb.VERSION = 'Fedora 8.3-7.fc30'", "vtbl needs gdb 10 or later, and this is gdb 8.\n"),
        ("sys.version_info = (3, 6)", "vtbl needs Python 3.7 or later, and this gdb has 3.6.\n"),
    ] {
        let load = "python exec(open('loader.py').read())";
        lab.write("init", format!("python import sys; {pretence}\n{load}\necho went on\n"));
        let output = lab.gdb("-x init", &[]);
        assert_eq!(output.stderr, message);
        output.assert_prints("went on");
    }
}
