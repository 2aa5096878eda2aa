//! `vtbl break` and `vtbl watch` in real gdb and real lldb: where the program stops, and where not.

mod support;

use support::*;

const LIBCXX: &str = "clang++-19 -stdlib=libc++";
/// The value of `step` when the program calls `ready` for the last time.
const LAST_STEP: u64 = 99;

/// Python that continues to the last step, and prints the step and the arguments at each stop.
const GDB_DRIVER: &str = r#"
def go():
    for _ in range(40):
        gdb.execute("continue")
        step = int(gdb.parse_and_eval("*(int *) &step"))
        print("stop", step, gdb.execute("frame", to_string=True).splitlines()[0])
        if step == 99:
            break
"#;
const LLDB_DRIVER: &str = r#"
def go():
    target = lldb.debugger.GetSelectedTarget()
    place = target.FindSymbols("step")[0].GetSymbol().GetStartAddress().GetLoadAddress(target)
    for _ in range(40):
        target.process.Continue()
        step = target.process.ReadUnsignedFromMemory(place, 4, lldb.SBError())
        print("stop", step, target.process.GetSelectedThread().GetFrameAtIndex(0), flush=True)
        if step == 99:
            break
"#;

fn built(compiler: &str) -> Lab {
    Lab::built(&format!("{compiler} -rdynamic"), "stops.cpp")
}

/// Only the C names and the globals stay exported.
fn stripped(compiler: &str) -> Lab {
    let names = ["ready", "step", "mine", "other", "file"];
    let exports = names.map(|name| format!("-Wl,--export-dynamic-symbol={name}")).join(" ");
    Lab::built(&format!("{compiler} -s {exports}"), "stops.cpp")
}

/// In `commands`, "START" runs to the first `ready`, and "GO" from there to the last.
fn drive(debugger: Debugger, lab: &Lab, commands: &[&str]) -> Output {
    let (driver, stop_when_ready) = match debugger {
        Debugger::Gdb => (GDB_DRIVER, "break ready"),
        Debugger::Lldb => (LLDB_DRIVER, "breakpoint set -n ready"),
    };
    lab.write("driver.py", driver);
    let load = debugger.python("exec(open('driver.py').read())");
    let go = debugger.python("go()");
    let mut all = vec![load.as_str(), stop_when_ready];
    all.extend(commands.iter().map(|command| match *command {
        "START" => "run",
        "GO" => go.as_str(),
        other => other,
    }));
    debugger.run(lab, &all)
}

/// The steps at which each run stopped.
fn runs(output: &Output) -> Vec<Vec<u64>> {
    let stops = output.stdout.lines().filter_map(|line| line.strip_prefix("stop "));
    let steps: Vec<u64> =
        stops.map(|rest| rest.split(' ').next().unwrap().parse().unwrap()).collect();
    assert_eq!(steps.last(), Some(&LAST_STEP), "{output}");
    let runs = steps.split_inclusive(|step| *step == LAST_STEP);
    runs.map(|run| run[..run.len() - 1].to_vec()).collect()
}

fn stop_at(output: &Output, step: u64) -> &str {
    output.stdout.lines().find(|line| line.starts_with(&format!("stop {step} "))).unwrap()
}

const BY_NAME: [&str; 6] = [
    "START",
    "vtbl break mine write",
    "vtbl break mine status",
    "vtbl break mine equals",
    "vtbl break mine self",
    "GO",
];
const CALLS_ON_MINE: [u64; 5] = [2, 3, 7, 9, 10];

#[test]
fn a_method_stops_once_for_each_call_on_its_object() {
    for compiler in ["g++ -g", "g++ -g -O2", "g++", &format!("{LIBCXX} -g -O2")] {
        let lab = built(compiler);
        for debugger in Debugger::BOTH {
            let output = drive(debugger, &lab, &BY_NAME);
            assert_eq!(runs(&output), [CALLS_ON_MINE], "{compiler}: {output}");
        }
    }
}

/// `return *this` looks like the return of a class, and the object is another call's argument too.
#[test]
fn a_virtual_thunk_stops_for_its_object_alone() {
    for compiler in ["g++ -g", "g++ -g -O2", &format!("{LIBCXX} -g -O2")] {
        let lab = built(compiler);
        for debugger in Debugger::BOTH {
            let output = drive(debugger, &lab, &["START", "vtbl break joined take", "GO"]);
            assert_eq!(runs(&output), [[16]], "{compiler}: {output}");
        }
    }
}

#[test]
fn unoptimised_arguments_read_right_at_the_stop() {
    for compiler in ["g++ -g", &format!("{LIBCXX} -g")] {
        let lab = built(compiler);
        for debugger in Debugger::BOTH {
            let commands = [
                "START",
                "vtbl break --json (Writer *) mine write",
                "vtbl break mine status",
                "vtbl break mine read",
                "GO",
            ];
            let output = drive(debugger, &lab, &commands);
            let this = format!("{}, ", &text(&output.report()["only_for"]["address"])[2..]);
            assert_contains(stop_at(&output, 2), &format!("{this}count=42"));
            assert_contains(stop_at(&output, 7), &format!("{this}seed=44"));
            assert_contains(stop_at(&output, 11), &format!("{this}count=45"));
        }
    }
}

#[test]
fn a_stripped_object_stops_in_each_of_its_functions() {
    for compiler in ["g++", "g++ -O2", &format!("{LIBCXX} -O2")] {
        let lab = stripped(compiler);
        for debugger in Debugger::BOTH {
            let output = drive(debugger, &lab, &["START", "vtbl break mine", "GO"]);
            let mut steps = runs(&output).remove(0);
            // With no name, a covariant thunk passes for a function of its own.
            steps.dedup_by(|one, other| one == other && *one == 10);
            assert_eq!(steps, [2, 3, 7, 9, 10, 11], "{compiler}: {output}");
        }
    }
}

#[test]
fn a_class_stops_in_every_override_from_before_the_first_run() {
    for compiler in ["g++ -g", "g++ -g -O2", "g++ -O2", &format!("{LIBCXX} -g -O2")] {
        let lab = built(compiler);
        for debugger in Debugger::BOTH {
            let output = drive(debugger, &lab, &["vtbl break Writer::write", "START", "GO"]);
            assert_eq!(runs(&output), [[1, 2, 3, 4]], "{compiler}: {output}");
        }
    }
}

#[test]
fn a_run_at_other_addresses_keeps_only_what_still_applies() {
    let lab = built("g++ -g");
    for debugger in Debugger::BOTH {
        let randomise = match debugger {
            Debugger::Gdb => "set disable-randomization off",
            Debugger::Lldb => "settings set target.disable-aslr false",
        };
        let set = ["vtbl break mine read", "vtbl break File::write", "vtbl watch other"];
        let commands = [&[randomise, "START"], &set[..], &["GO", "START", "GO"]].concat();
        let output = drive(debugger, &lab, &commands);
        assert_eq!(runs(&output), [vec![4, 11, 13], vec![4]], "{output}");
    }
}

#[test]
fn a_watch_says_what_happens_to_the_object_and_by_whom() {
    for compiler in ["g++ -g", &format!("{LIBCXX} -g -O2")] {
        let lab = built(compiler);
        for debugger in Debugger::BOTH {
            let commands = ["START", "vtbl watch --json file", "vtbl watch --json other", "GO"];
            let output = drive(debugger, &lab, &commands);
            assert_eq!(runs(&output), [[12, 12, 13]], "{compiler}: {output}");
            let expected = [("destroyed", "~Writer"), ("freed", ""), ("overwritten", "scribble")];
            for (write, (change, writer)) in output.exactly(5)[2..].iter().zip(expected) {
                assert_eq!(write["change"], change, "{compiler}: {output}");
                assert_contains(text(&write["writer"]["function"]), writer);
            }
        }
    }
}

#[test]
fn a_stripped_watch_tells_as_much_as_the_vptr_does() {
    let lab = stripped("g++");
    for debugger in Debugger::BOTH {
        let output = drive(debugger, &lab, &["START", "vtbl watch file", "vtbl watch mine", "GO"]);
        for words in ["has become its base", "is being freed", "is being constructed anew"] {
            output.assert_prints(words);
        }
    }
}

#[test]
fn what_cannot_be_done_is_said_and_the_program_goes_on() {
    let lab = built("g++ -g");
    for debugger in Debugger::BOTH {
        let commands = [
            "START",
            "vtbl watch wide",
            "vtbl watch mine",
            "vtbl break gone write",
            "vtbl break Writer::wirte",
            "vtbl break Reader::write",
            "GO",
        ];
        let output = drive(debugger, &lab, &commands);
        output.assert_prints("No hardware watchpoint is left for +32, +40.");
        output.assert_prints("Freed");
        assert_contains(&output.all(), "no hardware watchpoint is free");
        assert_contains(&output.all(), "has code named `wirte`");
        assert_contains(&output.all(), "has code named `write`");
        assert_eq!(runs(&output), [[0; 0]], "{output}");
    }
}

#[test]
fn a_core_and_a_shell_are_refused() {
    let refusal = "only a program that runs in gdb or lldb can be stopped";
    let lab = built("g++ -g");
    lab.gdb("program", &["break ready", "run", "gcore core"]);
    lab.vtbl("break --core core mine").assert_refused(refusal);
    let commands = ["vtbl break mine", "vtbl break Writer::write", "vtbl watch mine"];
    for output in [lab.gdb("program core", &commands), lab.lldb("-c core program", &commands)] {
        assert_eq!(output.all().matches(refusal).count(), commands.len(), "{output}");
    }
}

#[test]
fn i386_passes_this_on_the_stack() {
    for options in ["-g", "-g -O2", "-O2"] {
        let lab = built(&format!("i686-linux-gnu-g++ -static {options}"));
        for debugger in Debugger::BOTH {
            let output = drive(debugger, &lab, &BY_NAME);
            assert_eq!(runs(&output), [CALLS_ON_MINE], "{options}: {output}");
        }
    }
}

#[test]
fn aarch64_passes_this_first_whatever_is_returned() {
    require("gdb-multiarch");
    for options in ["-g", "-O2"] {
        let lab = built(&format!("aarch64-linux-gnu-g++ {options}"));
        let mut emulator = tool("qemu-aarch64");
        emulator.args(["-L", "/usr/aarch64-linux-gnu", "-g", "./socket", "./program"]);
        let mut qemu = Process::start(emulator.current_dir(lab.dir()));
        qemu.wait_until("it listens for a debugger", |_| lab.path("socket").exists());

        lab.write("driver.py", GDB_DRIVER);
        let sysroot = "set sysroot /usr/aarch64-linux-gnu";
        let setup = [sysroot, "source driver.py", "target remote ./socket", "break ready"];
        let mut gdb = vtbl_command();
        gdb.env("VTBL_GDB", "gdb-multiarch").args(["gdb", "-nx", "-batch", "program"]);
        for command in [&setup[..], &["continue"], &BY_NAME[1..5], &["python go()"]].concat() {
            gdb.args(["-ex", command]);
        }
        let output = Output::of(gdb.current_dir(lab.dir()));
        assert_eq!(runs(&output), [CALLS_ON_MINE], "{options}: {output}");
    }
}

/// Where the executable is at a fixed address, a slot may hold a PLT stub.
#[test]
fn a_library_function_is_found_behind_its_stub_and_a_pure_one_is_refused() {
    let lab = Lab::built("g++ -g -fno-pie -no-pie", "stops_library.cpp");
    for debugger in Debugger::BOTH {
        let commands = ["START", "vtbl break failure what", "vtbl break early pure", "GO"];
        let output = drive(debugger, &lab, &commands);
        assert_eq!(runs(&output), [[2, 3]], "{output}");
        assert_contains(&output.all(), "has no code to stop in");

        let output = drive(debugger, &lab, &["START", "vtbl break std::exception::what", "GO"]);
        assert_eq!(runs(&output), [[1, 2, 3, 4]], "{output}");
    }
}

#[test]
fn gdb_completes_commands_methods_and_expressions() {
    let lab = built("g++ -g");
    let cases = [
        ("vtbl wa", "vtbl watch"),
        ("vtbl wi", "vtbl wide"),
        ("vtbl w", "vtbl wide"),
        ("vtbl pipe->posi", "vtbl pipe->position"),
        ("vtbl break unrel", "vtbl break unrelated"),
        ("vtbl break mine st", "vtbl break mine status"),
        ("vtbl call (Writer *) mine eq", "vtbl call (Writer *) mine equals"),
        ("vtbl call mine ~P", "vtbl call mine ~Pipe"),
        ("vtbl call file ", "vtbl call file self"),
    ];
    let asked = cases.map(|(typed, _)| format!("complete {typed}"));
    let mut commands = vec!["START", "up"];
    commands.extend(asked.iter().map(String::as_str));
    let output = drive(Debugger::Gdb, &lab, &commands);
    for (_, completed) in cases {
        output.assert_prints(&format!("\n{completed}\n"));
    }
}
