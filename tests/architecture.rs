//! The layering that `docs/architecture.md` describes, held against the source.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// Each may import only from those after it.
const LAYERS: [&str; 16] = [
    "cli",
    "bridge",
    "render",
    "analysis",
    "memory",
    "report",
    "abi",
    "runtime",
    "heap",
    "debuginfo",
    "cpu",
    "image",
    "debuggee",
    "host",
    "names",
    "slices",
];

/// These serve the tests and the fuzzer, and so may use any layer.
const OUTSIDE_THE_LAYERS: [&str; 4] = ["lib", "main", "fuzz", "testing"];

/// One line of the product's code. Comments and unit tests are left out.
struct CodeLine {
    /// Relative to `src`.
    file: PathBuf,
    number: usize,
    text: String,
}

impl CodeLine {
    fn layer(&self) -> &str {
        let first = self.file.iter().next().unwrap();
        Path::new(first).file_stem().unwrap().to_str().unwrap()
    }

    fn is_in(&self, directories: &[&str]) -> bool {
        directories.iter().any(|directory| self.file.starts_with(directory))
    }
}

fn rust_files(directory: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.file_stem().is_some_and(|stem| stem == "tests") {
            continue;
        }
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else {
            files.push(path);
        }
    }
    files
}

fn product_code() -> Vec<CodeLine> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let inline_test_module = Regex::new(r"#\[cfg\(test\)\]\n(pub )?mod \w+ \{").unwrap();
    let mut lines = Vec::new();
    for path in rust_files(&source) {
        let contents = fs::read_to_string(&path).unwrap();
        let before_tests = inline_test_module.split(&contents).next().unwrap();
        for (index, text) in before_tests.lines().enumerate() {
            let file = path.strip_prefix(&source).unwrap().to_owned();
            let line = CodeLine { file, number: index + 1, text: text.trim().to_owned() };
            if !line.text.starts_with("//") && !OUTSIDE_THE_LAYERS.contains(&line.layer()) {
                lines.push(line);
            }
        }
    }
    assert!(lines.len() > 10_000, "only {} lines were found in {}", lines.len(), source.display());
    lines
}

/// Fails with every line that breaks a rule.
#[track_caller]
fn forbid(rule: &str, breaks_rule: impl Fn(&CodeLine) -> bool) {
    let offenders: Vec<_> = product_code()
        .into_iter()
        .filter(breaks_rule)
        .map(|line| format!("src/{}:{}: {}", line.file.display(), line.number, line.text))
        .collect();
    assert!(offenders.is_empty(), "{rule}:\n{}", offenders.join("\n"));
}

/// Text that matches the pattern may stand only in these directories.
#[track_caller]
fn confine(what: &str, pattern: &str, homes: &[&str]) {
    let pattern = Regex::new(pattern).unwrap();
    let is_found_at_home =
        product_code().iter().any(|line| line.is_in(homes) && pattern.is_match(&line.text));
    assert!(is_found_at_home, "the pattern for {what} matches nothing even in {homes:?}");
    forbid(&format!("{what} may stand only in {homes:?}"), |line| {
        !line.is_in(homes) && pattern.is_match(&line.text)
    });
}

fn rank(layer: &str) -> Option<usize> {
    LAYERS.iter().position(|known| *known == layer)
}

#[test]
fn every_module_has_a_place_in_the_order() {
    forbid("add this module to LAYERS", |line| rank(line.layer()).is_none());
}

#[test]
fn imports_point_down_the_layers() {
    let path = Regex::new(r"\bcrate::(\w+)").unwrap();
    forbid("a layer may use only those below it", |line| {
        let mut used = path.captures_iter(&line.text).filter_map(|found| rank(&found[1]));
        used.any(|used| Some(used) < rank(line.layer()))
    });
}

/// Either form could hide a layer's name from the test above.
#[test]
fn other_layers_are_named_from_the_crate_root() {
    let supers = Regex::new(r"(super::)+").unwrap();
    forbid("write `use crate::layer::...`", |line| {
        let is_folder_root = line.file.ends_with("mod.rs");
        let depth = line.file.iter().count() - usize::from(is_folder_root);
        let reaches_root = supers
            .find_iter(&line.text)
            .any(|found| found.as_str().matches("super").count() >= depth);
        reaches_root || line.text.contains("crate::{")
    });
}

#[test]
fn elf_stays_in_images_and_dumps() {
    let pattern = r"\bElf[A-Z0-9]?\w*\b|\belf::|\b(PT|SHT|SHF|DT|NT|ET|STT)_[A-Z]";
    confine("ELF", pattern, &["image", "debuggee", "host/linux"]);
}

#[test]
fn dwarf_stays_behind_debug_info() {
    confine(
        "DWARF",
        r"\bgimli\b|\baddr2line\b|\bDwarf\b|\bDie\b|\bDW_[A-Z]",
        &["debuginfo/dwarf", "debuginfo/mod.rs", "image/elf"],
    );
}

#[test]
fn glibc_stays_behind_the_allocator() {
    let pattern = r"(?i)glibc|tcache|fast_?bin|\barenas?\b";
    // The reports carry an allocator's lists as data, and `render` words them.
    confine("glibc's malloc", pattern, &["heap", "render"]);
}

#[test]
fn mangled_names_stay_in_their_abi() {
    confine("A mangled name", r#""_Z|\bmangling::"#, &["abi"]);
    confine("A mangled prefix", r#""_Z"#, &["abi/itanium"]);
}

#[test]
fn standard_library_layouts_stay_in_runtime() {
    confine(
        "A standard library's internal name",
        r"\b_M_[a-z]|_Sp_counted|__shared_ptr_|__cxa_",
        &["runtime"],
    );
}

#[test]
fn system_calls_stay_in_host() {
    let pattern = r#"\bnix::|\blibc::|std::os::|cfg\(.*(target_os|unix|windows)|"/proc"#;
    confine("A call of the host's system", pattern, &["host"]);
}

#[test]
fn analyses_word_nothing() {
    let prose = Regex::new(r#"\b(ensure|anyhow)!|\bbail!\(("|$)|\.(with_)?context\("#).unwrap();
    forbid("return a typed reason, and word it in render", |line| {
        line.is_in(&["analysis", "memory"]) && prose.is_match(&line.text)
    });
}
