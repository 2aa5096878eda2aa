//! Wrong, hostile and damaged input gets a quick, clear result. VTBL_ROUNDS=N damages N files.

mod support;

use std::time::Duration;

use fastrand::Rng;
use support::*;

#[test]
fn wrong_files_are_told_apart() {
    let lab = Lab::built("g++", "folded.cpp");
    lab.dump("./program");
    lab.write("empty", "");
    lab.run("mkfifo pipe");
    lab.run("gzip -k folded.cpp");
    for (arguments, words) in [
        ("--core missing 0x10", "No such file"),
        ("--core folded.cpp 0x10", "neither an ELF core nor a minidump"),
        ("--core folded.cpp.gz 0x10", "holds no core dump"),
        ("--core empty 0x10", "it is empty"),
        ("--core . 0x10", "directory"),
        ("--core pipe 0x10", "not a regular file"),
        ("--core program --exe dump0 0x10", "not a core dump"),
        ("--core dump0 --exe dump0 0x10", "pass it with --core"),
        ("--core dump0 program", "is a file, not an object"),
        ("--core dump0 --sysroot missing 0x10", "not a directory"),
        ("--exe program 0x10", "no process"),
        ("0x10", "say what to read"),
        ("check dump0", "pass it with --core"),
        ("check folded.cpp", "not an ELF file"),
        ("diff program dump0", "core dump"),
    ] {
        lab.vtbl(arguments).assert_refused(words);
    }
}

#[test]
fn a_path_in_the_core_that_is_no_file_is_not_opened() {
    let lab = Lab::built("g++", "folded.cpp");
    let dump = lab.dump("./program");
    for replace_program in ["mkfifo program", "ln -s /dev/zero program"] {
        lab.run("rm program");
        lab.run(replace_program);
        let report = dump.show("cat");
        assert_contains(text(&report["missing_files"][0]["problem"]), "not a regular file");
    }
}

#[test]
fn hostile_type_information_is_refused() {
    let lab = Lab::built("g++ -s", "hostile.cpp");
    let dump = lab.dump("./program");
    // With no type information that could be real, what is left is a table of one function.
    for label in ["cyclic", "enormous"] {
        assert_fields(&dump.show(label), json!({"verdict": "foreign_table", "object": null}));
    }
    // This class could be real, but is past the limit on bases.
    assert_fields(&dump.show("doubling"), json!({"verdict": "unknown", "object": null}));
}

#[test]
fn a_hostile_class_name_stays_text() {
    let lab = Lab::built("g++ -s", "hostile.cpp");
    let dump = lab.dump("./program");
    let address = dump.printed.get("escaping");
    assert_contains(text(&dump.show("escaping")["object"]["type"]), "\x1b[2J");

    for command in [
        address.to_owned(),
        format!("{address} --json"),
        format!("{address} --dot"),
        format!("layout {address}"),
        "census".into(),
        "class".into(),
    ] {
        let shown = dump.vtbl(&command).all();
        assert_contains(&shown, "[2J");
        // Either of these starts a terminal's control sequence.
        assert_lacks(&shown, "\x1b");
        assert_lacks(&shown, "\u{9b}");
    }

    lab.write("graph", dump.vtbl(&format!("{address} --dot")).stdout);
    assert_contains(&lab.run("dot -Tsvg graph"), "&lt;b&gt;");
}

const WORD: usize = 8;
/// About how many filled words a file's headers have, and those with its notes.
const HEADER_WORDS: usize = 40;
const HEADER_AND_NOTE_WORDS: usize = 600;

/// A sound file, and the commands that read a damaged copy of it named `bad`.
struct Victim {
    name: &'static str,
    bytes: Vec<u8>,
    /// The offsets of the words that are not zero, which is where the structure is.
    filled: Vec<usize>,
    commands: Vec<String>,
}

impl Victim {
    fn new(lab: &Lab, name: &'static str, commands: Vec<String>) -> Self {
        let bytes = lab.read(name);
        let offsets = (0..bytes.len() / WORD).map(|index| index * WORD);
        let filled = offsets.filter(|offset| bytes[*offset..offset + WORD] != [0; WORD]).collect();
        Self { name, bytes, filled, commands }
    }

    /// A copy that is cut short, or has some words overwritten.
    fn damaged(&self, random: &mut Rng) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        if random.u8(0..6) == 0 {
            bytes.truncate(random.usize(0..bytes.len()));
            return bytes;
        }

        let all = self.filled.len();
        let plans = [(HEADER_WORDS, 2), (HEADER_AND_NOTE_WORDS, 6), (all, 60), (all, 600)];
        let (within_first, count) = plans[random.usize(0..plans.len())];
        for _ in 0..count {
            let offset = self.filled[random.usize(0..within_first.min(all))];
            let value = self.wrong_word(offset, random);
            bytes[offset..offset + WORD].copy_from_slice(&value.to_le_bytes());
        }
        bytes
    }

    /// An extreme, a near miss, or a word that belongs elsewhere.
    fn wrong_word(&self, offset: usize, random: &mut Rng) -> u64 {
        let own = self.word_at(offset);
        let another = self.word_at(self.filled[random.usize(0..self.filled.len())]);
        let values = [
            0,
            u64::MAX,
            i64::MIN as u64,
            i64::MAX as u64,
            random.u64(..),
            own ^ (1 << random.u8(0..64)),
            own.wrapping_add(WORD as u64),
            another,
        ];
        values[random.usize(0..values.len())]
    }

    fn word_at(&self, offset: usize) -> u64 {
        u64::from_le_bytes(self.bytes[offset..offset + WORD].try_into().unwrap())
    }
}

/// Every command that reads a core, with these options.
fn commands_on_core(object: &str, options: &str) -> Vec<String> {
    let commands = [
        "crash".into(),
        format!("show {object}"),
        format!("layout {object}"),
        format!("refs {object}"),
        "census".into(),
        format!("call {object} 3"),
    ];
    commands.iter().map(|command| format!("{command} {options}")).collect()
}

#[test]
fn damaged_cores_and_binaries_cause_no_panic_or_hang() {
    let lab = Lab::with(&["crashes.cpp"]);
    lab.run("g++ -g -O1 -w -c crashes.cpp");
    lab.run("g++ -pthread crashes.o -o program");
    lab.run("strip program -o stripped");
    let dump = lab.dump("./program pure-in-destructor");
    let object = dump.printed.get("pure_virtual_call");

    let mut on_program = commands_on_core(object, "--core dump0 --exe bad");
    let without_core =
        ["class --exe bad", "class Upload -v --exe bad", "check bad", "diff program bad"];
    on_program.extend(without_core.map(String::from));
    let core = Victim::new(&lab, "dump0", commands_on_core(object, "--core bad"));
    let program = Victim::new(&lab, "program", on_program.clone());
    let stripped = Victim::new(&lab, "stripped", on_program);
    let object_file = Victim::new(&lab, "crashes.o", vec!["check bad".into()]);
    let by_weight = [&core, &core, &core, &program, &program, &stripped, &stripped, &object_file];

    for seed in 0..repetitions("VTBL_ROUNDS", 200) {
        let mut random = Rng::with_seed(seed);
        let victim = by_weight[random.usize(0..by_weight.len())];
        println!("seed {seed} damages {}", victim.name);
        lab.write("bad", victim.damaged(&mut random));

        let command = &victim.commands[random.usize(0..victim.commands.len())];
        let limited = format!("ulimit -d 1000000; ulimit -c 0; exec {VTBL} {command}");
        let output = lab.shell(&limited).with_deadline(Duration::from_secs(30)).finish();
        let is_orderly = matches!(output.status, Some(0..=2));
        assert!(is_orderly, "seed {seed}: wanted an answer or a refusal from {output}");
    }
}
