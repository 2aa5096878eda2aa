//! A scratch directory in which programs are built and run.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Output, Printed, Process, Value, succeed, tool, vtbl, vtbl_command};

/// The program of the README, as a path from `tests/programs`.
pub const DEMO: &str = "../../scripts/demo.cpp";
const SHARED_HEADERS: [&str; 3] = ["report.h", "plugin.h", "accident.h"];

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub struct Lab(TempDir);

/// A test program that waits to be inspected.
pub struct Running {
    pub process: Process,
    pub printed: Printed,
}

impl Lab {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("vtbl-test").tempdir().unwrap())
    }

    /// A lab with copies of these files from `tests/programs`, and of the shared headers.
    pub fn with(sources: &[&str]) -> Self {
        let lab = Self::new();
        let programs = in_project("tests/programs");
        for source in sources.iter().chain(&SHARED_HEADERS).map(Path::new) {
            let copy = lab.dir().join(source.file_name().unwrap());
            fs::copy(programs.join(source), copy)
                .unwrap_or_else(|error| panic!("cannot copy {source:?}: {error}"));
        }
        lab
    }

    /// A lab with `program`, built from one source file by a command such as "g++ -g".
    #[track_caller]
    pub fn built(compiler: &str, source: &str) -> Self {
        let lab = Self::with(&[source]);
        let name = Path::new(source).file_name().unwrap().display();
        lab.run(&format!("{compiler} -w -pthread {name} -o program"));
        lab
    }

    /// A lab with `program`, built from gallery.cpp by `compiler`, and the `libshapes.so` that it
    /// uses. The library always has debug info.
    #[track_caller]
    pub fn gallery(compiler: &str) -> Self {
        let lab = Self::with(&["shapes.h", "shapes.cpp", "gallery.cpp"]);
        lab.run("g++ -g -shared -fPIC shapes.cpp -o libshapes.so");
        lab.run(&format!("{compiler} -w gallery.cpp -L. -lshapes -Wl,-rpath,$ORIGIN -o program"));
        lab
    }

    /// A lab with `program`, whose malloc is in a library with the name of one that is not read.
    #[track_caller]
    pub fn on_unknown_malloc(compiler: &str, source: &str) -> Self {
        let lab = Self::with(&["bump_malloc.c", source]);
        lab.run("gcc -shared -fPIC bump_malloc.c -o libhoard.so");
        let library = "-L. -Wl,--no-as-needed,-rpath,$ORIGIN -lhoard";
        lab.run(&format!("{compiler} -w {source} {library} -o program"));
        lab
    }

    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir().join(name)
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        match fs::read(self.path(name)) {
            Ok(bytes) => bytes,
            Err(error) => panic!("cannot read {name}: {error}"),
        }
    }

    #[track_caller]
    pub fn read_text(&self, name: &str) -> String {
        String::from_utf8_lossy(&self.read(name)).into_owned()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// Runs a system tool here, such as "g++ -g main.cpp -o program". Words are split at spaces.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        let mut words = line.split_whitespace();
        succeed(tool(words.next().unwrap()).args(words).current_dir(self.dir()))
    }

    /// Runs `vtbl` here. Words are split as a shell would.
    #[track_caller]
    pub fn vtbl(&self, line: &str) -> Output {
        Output::of(vtbl_command().args(shlex::split(line).unwrap()).current_dir(self.dir()))
    }

    /// Starts a shell script here.
    #[track_caller]
    pub fn shell(&self, script: &str) -> Process {
        Process::start(tool("sh").args(["-c", script]).current_dir(self.dir()))
    }

    /// Starts a program and waits until it prints "ready".
    #[track_caller]
    pub fn start(&self, line: &str) -> Running {
        let mut shell = tool("sh");
        shell.args(["-c", &format!("exec {line}")]).current_dir(self.dir());
        let mut process = Process::start_with_input(&mut shell);
        let printed = Printed(process.read_until("ready\n"));
        Running { process, printed }
    }

    /// The build id of a file here, in hexadecimal.
    #[track_caller]
    pub fn build_id(&self, name: &str) -> String {
        let notes = self.run(&format!("readelf -n {name}"));
        let Some((_, rest)) = notes.split_once("Build ID: ") else {
            panic!("{name} has no build id:\n{notes}");
        };
        rest.lines().next().unwrap().to_owned()
    }
}

impl Running {
    /// Runs `vtbl LINE --pid PID`.
    #[track_caller]
    pub fn vtbl(&self, line: &str) -> Output {
        vtbl(shlex::split(&format!("{line} --pid {}", self.process.pid())).unwrap())
    }

    /// The report on the address that the program printed under this label.
    #[track_caller]
    pub fn show(&self, label: &str) -> Value {
        self.vtbl(&format!("--json {}", self.printed.get(label))).report()
    }
}
