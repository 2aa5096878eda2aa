//! `--pid`: the process goes on exactly as before. VTBL_ROUNDS=N attaches N times.

mod support;

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::{Duration, Instant};

use nix::libc;
use support::*;

fn signal(process: &Running, number: i32) {
    // SAFETY: `kill` touches no memory, and the process is our own child.
    assert_eq!(unsafe { libc::kill(process.child.id() as i32, number) }, 0);
}

/// The first letter of each thread's state.
fn states(process: &Running) -> String {
    let tasks = std::fs::read_dir(format!("/proc/{}/task", process.child.id())).unwrap();
    let stats =
        tasks.filter_map(|task| std::fs::read_to_string(task.ok()?.path().join("stat")).ok());
    stats.filter_map(|stat| stat.rsplit_once(") ")?.1.chars().next()).collect()
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(20);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came true");
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn show(process: &Running, label: &str) -> Output {
    vtbl(["--json", "--pid", &process.child.id().to_string(), process.printed.get(label)])
}

#[test]
fn a_busy_process_loses_no_signal_however_vtbl_ends() {
    let lab = Lab::built("g++", "busy.cpp");
    let mut busy = lab.start("./program");
    let (mut random, mut sent) = (fastrand::Rng::with_seed(1), 0);
    for round in 0..std::env::var("VTBL_ROUNDS").map_or(60, |it| it.parse().unwrap()) {
        let mut command = vtbl_command();
        command.args(["--pid", &busy.child.id().to_string(), busy.printed.get("worker")]);
        let mut reader = command.stdout(Stdio::null()).spawn().unwrap();
        for _ in 0..random.u32(1..30) {
            signal(&busy, libc::SIGRTMIN());
            sent += 1;
            std::thread::sleep(Duration::from_micros(random.u64(0..400)));
        }
        if round % 3 == 0 {
            assert!(reader.wait().unwrap().success());
        } else {
            let number = if round % 3 == 1 { libc::SIGKILL } else { libc::SIGINT };
            // SAFETY: as in `signal`.
            unsafe { libc::kill(reader.id() as i32, number) };
            reader.wait().unwrap();
        }
        eventually(|| !states(&busy).contains(['T', 't']));
    }
    let (mut questions, mut answers) = (
        busy.child.stdin.take().unwrap(),
        BufReader::new(busy.child.stdout.take().unwrap()).lines(),
    );
    eventually(|| {
        writeln!(questions).is_ok() && answers.next().unwrap().unwrap() == sent.to_string()
    });
}

#[test]
fn a_stopped_process_stays_stopped() {
    let lab = Lab::built("g++", "busy.cpp");
    let busy = lab.start("./program");
    signal(&busy, libc::SIGSTOP);
    let is_stopped = || states(&busy).chars().all(|state| state == 'T');
    eventually(is_stopped);
    assert_eq!(show(&busy, "worker").report()["object"]["type"], "Worker");
    eventually(is_stopped);
    signal(&busy, libc::SIGCONT);
    eventually(|| !states(&busy).contains('T'));
}

#[test]
fn a_refusal_names_its_cause() {
    vtbl(["--pid", "4194000", "0x10"]).assert_refused("no such process");
    let lab = Lab::built("g++", "busy.cpp");
    let busy = lab.start("./program");
    let pid = nix::unistd::Pid::from_raw(busy.child.id() as i32);
    // The process is let go when the thread that traces it ends.
    let while_traced = || {
        nix::sys::ptrace::seize(pid, nix::sys::ptrace::Options::empty())
            .map(|()| show(&busy, "worker"))
    };
    std::thread::scope(|scope| scope.spawn(while_traced).join())
        .unwrap()
        .unwrap()
        .assert_refused("is already tracing it");
}

fn gallery() -> Lab {
    let lab = Lab::with(&["shapes.h", "shapes.cpp", "gallery.cpp"]);
    lab.run("g++ -g -w gallery.cpp shapes.cpp -o program");
    lab
}

#[test]
fn a_replaced_binary_is_read_from_the_process() {
    let lab = gallery();
    let running = lab.start("./program wait");
    lab.run("rm program");
    lab.run("cp /bin/true program");
    assert_eq!(functions(&show(&running, "circle").report(), 1)[2], "Circle::sides() const");
}

#[test]
fn a_process_in_another_mount_namespace_is_read_through_its_root() {
    let lab = gallery();
    lab.run("g++ -g -shared -fPIC shapes.cpp -o libshapes.so");
    lab.run("g++ -g -w gallery.cpp -L. -lshapes -Wl,-rpath,$ORIGIN -o program");
    lab.run("mkdir inside");
    tool("unshare");
    let running = lab.start(
        "unshare --map-root-user --mount sh -c 'mount -t tmpfs none inside && cp program \
         libshapes.so inside && exec inside/program wait'",
    );
    assert_eq!(show(&running, "circle").report()["object"]["size"], 40);
}
