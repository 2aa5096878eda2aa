//! `vtbl` of what is no object: a class's name, a pointer to a member, and a vptr's value.

mod support;

use support::*;

const BUILDS: [&str; 2] = ["g++ -g", "clang++-19 -g -stdlib=libc++"];
/// After two destructors and `flush`, in the order of their declarations.
const SLOT_OF_WRITE: u64 = 3;

fn number(printed: &Printed, label: &str) -> u64 {
    printed.get(label).parse().unwrap()
}

#[test]
fn a_class_is_shown_by_its_name_even_before_the_program_runs() {
    for compiler in BUILDS {
        let lab = Lab::built(compiler, "subjects.cpp");
        let size = number(&lab.dump("./program").printed, "size");
        let commands =
            ["vtbl --json io::Pipe", "vtbl --json struct Pipe", "vtbl layout --json io::Pipe"];
        for debugger in Debugger::BOTH {
            let reports = debugger.run(&lab, &commands).exactly(commands.len());
            let class = json!({"object": {"type": "io::Pipe", "size": size}});
            let layout = json!({"type": "io::Pipe", "size": size, "address": null});
            assert_fields(&reports.into(), json!([class, class, layout]));
        }
        assert_fields(
            &lab.vtbl("layout Pipe --json --exe program").report(),
            json!({"size": size}),
        );
    }
}

#[test]
fn a_name_that_is_nothing_keeps_the_complaint_about_it() {
    let lab = Lab::built(BUILDS[0], "subjects.cpp");
    for debugger in Debugger::BOTH {
        let output = debugger.run(&lab, &["vtbl writer", "run", "vtbl missing"]).to_string();
        assert_contains(&output, "there is no process to look at");
        assert_contains(&output, "missing");
        assert_lacks(&output, "no class");
    }
}

#[test]
fn a_pointer_to_a_member_gives_its_slot() {
    for compiler in BUILDS {
        let lab = Lab::built(compiler, "subjects.cpp");
        let offset = number(&lab.dump("./program").printed, "writer_offset");
        let of_writer =
            json!({"slot": SLOT_OF_WRITE, "adjustment": 0, "function": "Writer::write()"});
        let plain = json!({"slot": null, "is_null": false, "function": "Writer::count()"});
        let cases = [
            ("&Writer::write", of_writer.clone()),
            ("virtual_member", of_writer),
            ("&Writer::count", plain.clone()),
            ("plain_member", plain),
            ("null_member", json!({"slot": null, "is_null": true})),
            (
                "converted",
                json!({"slot": SLOT_OF_WRITE, "adjustment": offset, "function": "io::Pipe::write()"}),
            ),
            // This is spelt like one, and is an object.
            ("&io::Pipe::spare", json!({"object": {"type": "Writer"}})),
        ];

        let mut commands = vec!["run".to_owned()];
        commands.extend(cases.iter().map(|(text, _)| format!("vtbl --json {text}")));
        commands.push("vtbl data_member".into());
        let commands: Vec<&str> = commands.iter().map(String::as_str).collect();
        for debugger in Debugger::BOTH {
            let output = debugger.run(&lab, &commands);
            let wanted = cases.iter().map(|(_, fields)| fields.clone()).collect();
            assert_fields(&output.exactly(cases.len()).into(), wanted);
            assert_contains(&output.to_string(), "points at a member, and at no object");
        }
    }
}

#[test]
fn a_vptr_gives_its_table() {
    let lab = Lab::built(BUILDS[0], "subjects.cpp");
    let dump = lab.dump("./program");
    let vptr = dump.printed.get("second_vptr");
    let offset = number(&dump.printed, "writer_offset");
    let wanted = json!({"object": {"type": "io::Pipe"}, "asked_vptr": {"offset": offset}});

    let output = dump.vtbl(&format!("--json {vptr}"));
    output.assert_status(0);
    assert_fields(&output.report(), wanted.clone());
    for debugger in Debugger::BOTH {
        let commands = ["run", "vtbl --json second_vptr", "vtbl --json (Writer *) second_vptr"];
        let reports = debugger.run(&lab, &commands).exactly(2);
        assert_fields(&reports[0], wanted.clone());
        // Code that takes it for an object is wrong.
        assert_ne!(reports[1]["verdict"], "valid");
        assert!(reports[1]["verdict"].is_string());
    }
}
