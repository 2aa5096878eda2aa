//! Making core dumps, and asking `vtbl` about them.

use std::fs;

use super::{Lab, Output, Printed, Value, cross_target, require};

pub struct Dump<'a> {
    pub lab: &'a Lab,
    /// The core's name in the lab: `dump0` for the first, then `dump1`.
    pub core: String,
    pub printed: Printed,
    /// The options that tell `vtbl` where the files of a dump from another machine are.
    file_options: String,
}

impl Dump<'_> {
    /// Runs `vtbl LINE --core CORE`.
    #[track_caller]
    pub fn vtbl(&self, line: &str) -> Output {
        self.lab.vtbl(&format!("{line} --core {} {}", self.core, self.file_options))
    }

    /// The report on the address that the program printed under this label.
    #[track_caller]
    pub fn show(&self, label: &str) -> Value {
        self.vtbl(&format!("show --json {}", self.printed.get(label))).report()
    }

    /// The reports on these addresses, from one run.
    #[track_caller]
    pub fn show_all(&self, addresses: &[&str]) -> Vec<Value> {
        self.vtbl(&format!("show --json {}", addresses.join(" "))).exactly(addresses.len())
    }
}

impl Lab {
    /// Runs a program that crashes, such as "./program null". The kernel writes the core, unless
    /// this machine sends cores elsewhere; then gdb does.
    #[track_caller]
    pub fn dump(&self, line: &str) -> Dump<'_> {
        let pattern = fs::read_to_string("/proc/sys/kernel/core_pattern").unwrap();
        if !pattern.starts_with("core") || pattern.contains('/') {
            return self.gcore(line);
        }
        self.dump_by(&format!("exec {line}"), "core")
    }

    /// Runs a program that crashes, and has gdb write the core.
    #[track_caller]
    pub fn gcore(&self, line: &str) -> Dump<'_> {
        require("gdb");
        let (program, arguments) = line.split_once(' ').unwrap_or((line, ""));
        let gdb = "gdb -nx -batch --readnever -ex 'set disable-randomization off'";
        let script =
            format!("{gdb} -ex 'run {arguments} >printed' -ex gcore {program} >&2; cat printed");
        self.dump_by(&script, "core")
    }

    /// Like `dump`, but a cross-compiled program runs under qemu-user, which writes the core.
    #[track_caller]
    pub fn dump_built_by(&self, compiler: &str, line: &str) -> Dump<'_> {
        let Some(target) = cross_target(compiler) else { return self.dump(line) };
        // The filter keeps the emulator's own core small; the guest's is unaffected.
        let script =
            format!("echo 0 >/proc/self/coredump_filter; exec {} {line}", emulator_for(target));
        let program = line.split(' ').next().unwrap();
        let file_options = format!("--exe {program} --sysroot /usr/{target}");
        Dump { file_options, ..self.dump_by(&script, "qemu_") }
    }

    /// Like `run`, but a cross-compiled program runs under qemu-user.
    #[track_caller]
    pub fn run_built_by(&self, compiler: &str, line: &str) -> String {
        let emulator = cross_target(compiler).map(emulator_for).unwrap_or_default();
        let output = self.shell(&format!("exec {emulator} {line}")).finish();
        output.assert_status(0);
        output.stdout
    }

    /// Runs a script that leaves a core whose name has this prefix.
    #[track_caller]
    fn dump_by(&self, script: &str, core_prefix: &str) -> Dump<'_> {
        let output = self.shell(&format!("ulimit -c unlimited; {script}")).finish();
        let names: Vec<String> = fs::read_dir(self.dir())
            .unwrap()
            .map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned())
            .collect();
        let Some(written) = names.iter().find(|name| name.starts_with(core_prefix)) else {
            panic!("no core was written by {output}");
        };

        let mut candidates = (0..).map(|number| format!("dump{number}"));
        let core = candidates.find(|name| !names.contains(name)).unwrap();
        fs::rename(self.path(written), self.path(&core)).unwrap();
        Dump { lab: self, core, printed: Printed(output.stdout), file_options: String::new() }
    }
}

/// The command that runs a program of this target.
fn emulator_for(target: &str) -> String {
    let processor = target.split('-').next().unwrap().replace("i686", "i386");
    require(&format!("qemu-{processor}"));
    format!("qemu-{processor} -L /usr/{target}")
}
