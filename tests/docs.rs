//! The docs stay true: their transcripts, picture and schema come from real runs.
//! VTBL_UPDATE=1 rewrites them.

mod support;

use std::fs;

use regex::{Captures, Regex};
use support::*;

const GDB_PROMPT: &str = "(gdb) ";
const SHELL_PROMPT: &str = "$ ";

fn is_updating() -> bool {
    std::env::var_os("VTBL_UPDATE").is_some()
}

fn read_page(path: &str) -> String {
    fs::read_to_string(in_project(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// Addresses and thread ids differ from run to run, and with their length so does the wrapping.
fn comparable(text: &str) -> String {
    let numbers = Regex::new(r"0x[0-9a-f]{4,}|(thread,? )\d+").unwrap();
    numbers.replace_all(text, "$1#").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Checks that a file of the project says this, or rewrites it if asked to.
#[track_caller]
fn keep_true(path: &str, true_text: &str) {
    if comparable(&read_page(path)) == comparable(true_text) {
        return;
    }
    assert!(is_updating(), "{path} is out of date. VTBL_UPDATE=1 would write:\n{true_text}");
    fs::write(in_project(path), true_text).unwrap();
}

/// The programs that the transcripts are about. A transcript names its scene. In gdb that is where
/// the demo has stopped, "main" or "constructor". In the shell it is a mode of crashes.cpp,
/// "leaks" for a core of leaks.cpp, or "files" for a command that reads no core.
struct Examples {
    lab: Lab,
}

impl Examples {
    fn build() -> Self {
        let lab = Lab::with(&[DEMO, "crashes.cpp", "plugin.cpp", "pitfalls.cpp", "leaks.cpp"]);
        lab.run("g++ -g -std=c++20 -pthread leaks.cpp -o leaks");
        lab.run("g++ -g demo.cpp -o demo");
        lab.run("g++ -g -O2 -w -pthread crashes.cpp -o crashes");
        lab.run("g++ -g -w -c pitfalls.cpp");
        lab.run("g++ -shared -fPIC plugin.cpp -o old.so");
        lab.run("g++ -shared -fPIC -DNEWER plugin.cpp -o new.so");
        Self { lab }
    }

    /// Types a transcript's commands again, and returns the transcript of that.
    fn replay(&self, scene: &str, transcript: &str) -> String {
        let mut exchanges = Vec::new();
        for line in transcript.lines() {
            if let Some(command) = line.strip_prefix(GDB_PROMPT) {
                exchanges.push(format!("{line}\n{}", self.in_gdb(scene, command)));
            } else if let Some(command) = line.strip_prefix(SHELL_PROMPT) {
                exchanges.push(format!("{line}\n{}", self.in_shell(scene, command)));
            }
        }
        exchanges.join("\n")
    }

    fn in_shell(&self, scene: &str, command: &str) -> String {
        if scene == "leaks" {
            let dump = self.lab.dump("./leaks lose");
            fs::rename(self.lab.path(&dump.core), self.lab.path("leaks.core")).unwrap();
        } else if scene != "files" {
            let dump = self.lab.dump(&format!("./crashes {scene} ./old.so"));
            fs::rename(self.lab.path(&dump.core), self.lab.path("crashes.core")).unwrap();
        }
        let arguments = command.strip_prefix("vtbl ").expect("a transcript runs only vtbl");
        self.lab.vtbl(arguments).stdout
    }

    fn in_gdb(&self, scene: &str, command: &str) -> String {
        let stop_in_main = format!("break {}", self.line_where_the_demo_stops());
        let reach_scene = match scene {
            "main" => [&stop_in_main, "run", "frame 0"],
            "constructor" => ["break look", "run", "up"],
            _ => panic!("the demo has no scene `{scene}`"),
        };
        let output = self.lab.gdb("demo", &[&reach_scene[..], &["echo <here>", command]].concat());
        let Some((_, answer)) = output.stdout.split_once("<here>") else {
            panic!("the scene was not reached by {output}");
        };
        answer.to_owned()
    }

    fn line_where_the_demo_stops(&self) -> usize {
        let source = self.lab.read_text("demo.cpp");
        let index = source.lines().position(|line| line.contains("the demo stops here"));
        index.expect("demo.cpp marks where the demo stops") + 1
    }
}

#[test]
fn transcripts_are_real() {
    let examples = Examples::build();
    let pattern =
        r"(?s)(?<opening><!-- transcript: (?<scene>[\w-]+) -->\n```text\n)(?<body>.*?)```";
    let transcript = Regex::new(pattern).unwrap();
    let replay = |found: &Captures| {
        format!("{}{}```", &found["opening"], examples.replay(&found["scene"], &found["body"]))
    };
    let guide = ["debugging", "vtables", "post-mortem", "commands"];
    let pages = guide.iter().map(|name| format!("docs/{name}.md"));
    for page in pages.chain(["README.md".to_owned()]) {
        let page = page.as_str();
        let written = read_page(page);
        assert!(transcript.is_match(&written), "{page} has no transcript");
        keep_true(page, &transcript.replace_all(&written, replay));
    }

    // These views of the demo are in no page, so snapshots keep them.
    let directory = examples.lab.dir().to_string_lossy();
    for (name, command) in [
        ("verbose", "vtbl class Join --verbose"),
        ("smart_pointer", "vtbl layout pipe"),
        ("hidden_call", "vtbl call pipe close"),
    ] {
        assert_view!(name, examples.in_gdb("main", command).replace(&*directory, "."));
    }
}

/// The texts of a picture. Where they go depends on the fonts.
fn labels(svg: &str) -> Vec<String> {
    let label = Regex::new("<text.*>(.*)</text>").unwrap();
    label.captures_iter(svg).map(|found| found[1].to_owned()).collect()
}

#[test]
fn the_picture_is_of_the_real_graph() {
    let lab = Lab::built("g++ -g", DEMO);
    lab.write("join.dot", lab.vtbl("class Join --dot --exe program").stdout);
    let picture = lab.run("dot -Tsvg join.dot");
    if is_updating() {
        fs::write(in_project("docs/join.svg"), &picture).unwrap();
    }
    let written = read_page("docs/join.svg");
    assert_eq!(labels(&written), labels(&picture), "VTBL_UPDATE=1 redraws docs/join.svg");
}

#[test]
fn the_schema_is_generated_from_the_types() {
    let generator = schemars::generate::SchemaSettings::default().for_serialize().into_generator();
    let schema = generator.into_root_schema_for::<vtbl::report::Report>();
    keep_true("docs/schema.json", &(serde_json::to_string_pretty(&schema).unwrap() + "\n"));
}

/// The commands that `vtbl --help` lists, except `help`.
fn commands() -> Vec<String> {
    let help = vtbl(["--help"]).stdout;
    let from_heading = help.lines().skip_while(|line| *line != "Commands:");
    let section = from_heading.skip(1).take_while(|line| !line.is_empty());
    // A description that wraps goes on with a deeper indent.
    let commands: Vec<String> = section
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .filter(|command| *command != "help")
        .map(String::from)
        .collect();
    assert!(!commands.is_empty(), "no commands are listed in:\n{help}");
    commands
}

#[test]
fn every_command_has_an_example_and_completions() {
    let manual = read_page("docs/commands.md");
    let completions = vtbl(["completions", "bash"]).stdout;
    for command in commands() {
        vtbl(["help", &command]).assert_prints("Example");
        assert!(manual.contains(&format!("`vtbl {command}")), "docs/commands.md lacks {command}");
        assert!(
            completions.contains(&format!("vtbl,{command})")),
            "bash cannot complete {command}"
        );
    }
}
