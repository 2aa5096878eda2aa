//! The docs stay true: their transcripts, picture and schema come from real runs.
//! VTBL_UPDATE=1 rewrites them.

mod support;

use std::fs;
use std::path::{Path, PathBuf};

use regex::{Captures, Regex};
use support::*;

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Addresses and thread ids differ from run to run, and with their length so does the wrapping.
fn comparable(text: &str) -> String {
    let numbers = Regex::new(r"0x[0-9a-f]{4,}|(thread,? )\d+").unwrap();
    numbers.replace_all(text, "$1#").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn keep_true(path: &str, true_text: &str) {
    let written = fs::read_to_string(in_project(path)).unwrap_or_default();
    if std::env::var_os("VTBL_UPDATE").is_some() && comparable(&written) != comparable(true_text) {
        return fs::write(in_project(path), true_text).unwrap();
    }
    assert!(
        comparable(&written) == comparable(true_text),
        "{path} is out of date (VTBL_UPDATE=1):\n{true_text}"
    );
}

struct Examples(Lab);

impl Examples {
    fn build() -> Self {
        let lab =
            Lab::with(&["../../scripts/demo.cpp", "crashes.cpp", "plugin.cpp", "pitfalls.cpp"]);
        lab.run("g++ -g demo.cpp -o demo");
        lab.run("g++ -g -O2 -w -pthread crashes.cpp -o crashes");
        lab.run("g++ -g -w -c pitfalls.cpp");
        lab.run("g++ -shared -fPIC plugin.cpp -o old.so");
        lab.run("g++ -shared -fPIC -DNEWER plugin.cpp -o new.so");
        Self(lab)
    }

    /// `scene` is "main" or "constructor" for the demo in gdb, or else a mode of `crashes`.
    fn run(&self, scene: &str, typed: &str) -> String {
        let Some(command) = typed.strip_prefix("(gdb) ") else {
            if scene != "files" {
                let dump = self.0.dump(&format!("./crashes {scene} ./old.so"));
                fs::rename(self.0.path(&dump.core), self.0.path("crashes.core")).unwrap();
            }
            return self.0.vtbl(typed.strip_prefix("$ vtbl ").unwrap()).stdout;
        };
        let source = fs::read_to_string(self.0.path("demo.cpp")).unwrap();
        let line =
            source.lines().position(|line| line.contains("the demo stops here")).unwrap() + 1;
        let (stop, frame) = if scene == "main" {
            (format!("break {line}"), "frame 0")
        } else {
            ("break look".into(), "up")
        };
        let output = self.0.gdb("demo", &[&stop, "run", frame, "echo <here>", command]);
        output.stdout.split_once("<here>").unwrap().1.to_owned()
    }
}

#[test]
fn transcripts_are_real() {
    let examples = Examples::build();
    let block = Regex::new(r"(?s)(<!-- transcript: ([\w-]+) -->\n```text\n)(.*?)```").unwrap();
    for page in ["README.md", "docs/vtables.md", "docs/post-mortem.md", "docs/commands.md"] {
        let written = fs::read_to_string(in_project(page)).unwrap();
        assert!(block.is_match(&written), "{page} has no transcript");
        let rerun = |found: &Captures| {
            let typed = found[3]
                .lines()
                .filter(|line| line.starts_with("(gdb) ") || line.starts_with("$ "));
            let shown: Vec<_> =
                typed.map(|line| format!("{line}\n{}", examples.run(&found[2], line))).collect();
            format!("{}{}```", &found[1], shown.join("\n"))
        };
        keep_true(page, &block.replace_all(&written, rerun));
    }
    for (name, command) in [
        ("verbose", "vtbl class Join --verbose"),
        ("smart_pointer", "vtbl layout pipe"),
        ("hidden_call", "vtbl call pipe close"),
    ] {
        assert_view!(
            name,
            examples
                .run("main", &format!("(gdb) {command}"))
                .replace(&*examples.0.dir().to_string_lossy(), ".")
        );
    }
}

#[test]
fn the_picture_is_of_the_real_graph() {
    let lab = Lab::built("g++ -g", "../../scripts/demo.cpp");
    lab.write("join.dot", lab.vtbl("class Join --dot --exe program").stdout);
    let (picture, labels) =
        (lab.run("dot -Tsvg join.dot"), Regex::new("<text.*>(.*)</text>").unwrap());
    if std::env::var_os("VTBL_UPDATE").is_some() {
        fs::write(in_project("docs/join.svg"), &picture).unwrap();
    }
    // Where the labels go depends on the fonts.
    let texts = |svg: &str| Vec::from_iter(labels.captures_iter(svg).map(|it| it[1].to_owned()));
    assert_eq!(texts(&fs::read_to_string(in_project("docs/join.svg")).unwrap()), texts(&picture));
}

#[test]
fn the_schema_is_generated_from_the_types() {
    let generator = schemars::generate::SchemaSettings::default().for_serialize().into_generator();
    let schema = generator.into_root_schema_for::<vtbl::report::Report>();
    keep_true("docs/schema.json", &(serde_json::to_string_pretty(&schema).unwrap() + "\n"));
}

#[test]
fn every_command_has_an_example_and_completions() {
    let (manual, completions) = (
        fs::read_to_string(in_project("docs/commands.md")).unwrap(),
        vtbl(["completions", "bash"]).stdout,
    );
    let help = vtbl(["--help"]).stdout;
    let listed = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let commands = listed
        .lines()
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next());
    for command in commands.filter(|command| *command != "help") {
        assert!(vtbl(["help", command]).stdout.contains("Example"), "{command}");
        assert!(
            manual.contains(&format!("`vtbl {command}"))
                && completions.contains(&format!("vtbl,{command})")),
            "{command}"
        );
    }
}
