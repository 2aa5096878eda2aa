//! `--pid`: the process goes on exactly as before. VTBL_ROUNDS=N attaches N times.

#[path = "../support/mod.rs"]
mod support;

mod memory;
mod pauses;
mod system_calls;

use std::time::Duration;
use std::{fs, thread};

use nix::libc;
use nix::sys::ptrace;
use support::*;

/// Thread states in `/proc`: stopped by a signal, stopped by a tracer, waiting, and ended.
const STOPPED: char = 'T';
const TRACE_STOPPED: char = 't';
const ASLEEP: char = 'S';
const EXITED: char = 'Z';

/// The state of each thread. One that ends meanwhile is left out.
fn thread_states(process: &Process) -> Vec<char> {
    let mut states = Vec::new();
    for thread in fs::read_dir(format!("/proc/{}/task", process.pid())).unwrap().flatten() {
        if let Ok(stat) = fs::read_to_string(thread.path().join("stat"))
            && let Some((_pid_and_name, rest)) = stat.rsplit_once(") ")
        {
            states.extend(rest.chars().next());
        }
    }
    states
}

#[track_caller]
fn wait_until_stopped(process: &mut Process) {
    process.wait_until("every thread is stopped", |process| {
        thread_states(process).iter().all(|state| *state == STOPPED)
    });
}

#[track_caller]
fn wait_until_asleep(process: &mut Process) {
    process.wait_until("every thread sleeps", |process| {
        thread_states(process).iter().all(|state| *state == ASLEEP)
    });
}

#[track_caller]
fn wait_until_running(process: &mut Process) {
    process.wait_until("no thread is stopped", |process| {
        !thread_states(process).iter().any(|state| matches!(*state, STOPPED | TRACE_STOPPED))
    });
}

/// A stop is so short that it can be missed.
fn wait_until_traced_or_done(process: &Process, reader: &Process) {
    let status = format!("/proc/{}/status", process.pid());
    while fs::read_to_string(&status).unwrap().contains("TracerPid:\t0\n")
        && thread_states(reader) != [EXITED]
    {
        thread::sleep(Duration::from_micros(100));
    }
}

#[test]
fn a_busy_process_loses_no_signal_however_vtbl_ends() {
    let lab = Lab::built("g++", "busy.cpp");
    let Running { process: mut busy, printed } = lab.start("./program");
    let show = ["--pid", &busy.pid().to_string(), printed.get("worker")];
    let mut random = fastrand::Rng::with_seed(1);
    let mut sent = 0;

    let endings = [None, Some(libc::SIGKILL), Some(libc::SIGINT)];
    for ending in endings.into_iter().cycle().take(repetitions("VTBL_ROUNDS", 60) as usize) {
        let reader = Process::start(vtbl_command().args(show));
        wait_until_traced_or_done(&busy, &reader);
        // Real-time signals are queued and never merged, so each one must arrive.
        for _ in 0..random.u32(1..30) {
            busy.signal(libc::SIGRTMIN());
            sent += 1;
            thread::sleep(Duration::from_micros(random.u64(0..400)));
        }
        if let Some(signal) = ending {
            reader.signal(signal);
            reader.finish();
        } else {
            reader.finish().assert_status(0);
        }
        wait_until_running(&mut busy);
    }

    busy.wait_until(&format!("it has counted {sent} signals"), |busy| {
        busy.send("\n");
        busy.read_until("\n").trim() == sent.to_string()
    });
}

#[test]
fn a_stopped_process_stays_stopped() {
    let lab = Lab::built("g++", "busy.cpp");
    let mut busy = lab.start("./program");
    busy.process.signal(libc::SIGSTOP);
    wait_until_stopped(&mut busy.process);

    assert_fields(&busy.show("worker"), json!({"object": {"type": "Worker"}}));
    wait_until_stopped(&mut busy.process);

    busy.process.signal(libc::SIGCONT);
    wait_until_running(&mut busy.process);
}

#[test]
fn an_exec_during_the_attach_neither_stalls_nor_is_refused() {
    let lab = Lab::built("g++", "process_exec.cpp");
    let running = lab.start("./program");
    for _ in 0..repetitions("VTBL_ROUNDS", 40) {
        // A stall would end in a refusal.
        assert_fields(&running.vtbl("--json 0").report(), json!({"verdict": "null"}));
    }
}

#[test]
fn a_refusal_names_its_cause() {
    vtbl(["--pid", "4194000", "0x10"]).assert_refused("no such process");

    let lab = Lab::built("g++", "busy.cpp");
    let busy = lab.start("./program");
    let pid = busy.process.pid();
    let worker = busy.printed.get("worker");
    // The process is let go when the thread that traces it ends.
    thread::scope(|scope| {
        scope.spawn(|| {
            ptrace::seize(pid, ptrace::Options::empty()).expect("the tests need ptrace");
            vtbl(["--json", "--pid", &pid.to_string(), worker])
                .assert_refused("is already tracing it");
        });
    });
}

#[test]
fn a_replaced_binary_is_read_from_the_process() {
    let lab = Lab::with(&["shapes.h", "shapes.cpp", "gallery.cpp"]);
    lab.run("g++ -g -w gallery.cpp shapes.cpp -o program");
    let running = lab.start("./program wait");
    lab.run("rm program");
    lab.run("cp /bin/true program");
    let circle = running.show("circle");
    assert_eq!(functions(&circle, 1)[2], "Circle::sides() const", "in {circle}");
}

#[test]
fn a_process_in_another_mount_namespace_is_read_through_its_root() {
    require("unshare");
    let lab = Lab::gallery("g++ -g");
    lab.run("mkdir inside");
    let script =
        "mount -t tmpfs none inside && cp program libshapes.so inside && exec inside/program wait";
    let running = lab.start(&format!("unshare --map-root-user --mount sh -c '{script}'"));
    assert_fields(&running.show("circle"), json!({"object": {"size": 40}}));
}
