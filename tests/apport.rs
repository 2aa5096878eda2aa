//! Cores within apport's `.crash` reports.

mod support;

use support::*;

const WRITER: &str = "write_apport.py";

fn write_report(lab: &Lab, style: &str, executable: &str) {
    let writer = in_project("tests/programs").join(WRITER);
    lab.write(WRITER, std::fs::read(writer).unwrap());
    lab.run(&format!("python3 {WRITER} {style} dump0 {} report", lab.path(executable).display()));
}

#[test]
fn each_form_of_core_is_read() {
    let lab = Lab::gallery("g++ -g");
    let dump = lab.dump("./program");
    let show = format!("--json report {}", dump.printed.get("circle"));
    for style in ["gzip", "one-line", "zlib", "zstd"] {
        write_report(&lab, style, "program");
        assert_fields(&lab.vtbl(&show).report(), json!({"object": {"type": "Circle"}}));
        assert_fields(&lab.vtbl("crash --json report").report(), json!({"signal": "SIGABRT"}));
    }

    lab.run("mv program moved");
    write_report(&lab, "gzip", "moved");
    let blob = lab.vtbl(&format!("--json report {}", dump.printed.get("blob"))).report();
    assert_fields(&blob, json!({"object": {"type": "Blob"}}));
}

#[test]
fn a_report_without_a_whole_core_says_so() {
    let lab = Lab::gallery("g++");
    let dump = lab.dump("./program");
    write_report(&lab, "gzip", "program");
    let report = lab.read("report");
    let late = report.len() * 9 / 10;
    for end in late..late + 4 {
        lab.write("cut", &report[..end]);
        assert_contains(&lab.vtbl(&format!("cut {}", dump.printed.get("blob"))).all(), "cut short");
    }

    let mut damaged = report.clone();
    damaged[late..late + 4].fill(b'!');
    lab.write("damaged", damaged);
    lab.vtbl("crash damaged").assert_refused("damaged");

    for (fields, message) in [
        ("Traceback:\n CoreDump: base64\n", "no core in it"),
        ("CoreDump: base64\nUname: Linux\n", "is empty"),
        ("CoreDump: /var/core\n", "holds no core"),
        ("CoreDump: base64\n aGVsbG8gd29ybGQ=\n", "holds no core"),
    ] {
        lab.write("other", format!("ProblemType: Crash\n{fields}"));
        lab.vtbl("census other").assert_refused(message);
    }
}
