//! A stop interrupts no system call, and a real signal still does.

use std::thread;
use std::time::Duration;

use nix::libc;

use crate::support::*;
use crate::{wait_until_asleep, wait_until_running, wait_until_stopped, wait_until_traced_or_done};

/// `process_waits.cpp`, with every thread in its call.
struct Sleeper {
    running: Running,
    lab: Lab,
}

impl Sleeper {
    fn start(compiler: &str) -> Self {
        let lab = Lab::built(compiler, "process_waits.cpp");
        let mut sleeper = Self { running: lab.start("./program"), lab };
        sleeper.settle();
        sleeper
    }

    fn settle(&mut self) {
        wait_until_asleep(&mut self.running.process);
    }

    fn state(&mut self) -> Printed {
        self.settle();
        self.running.process.send("\n");
        Printed(self.running.process.read_until("end\n"))
    }

    fn count(&mut self, label: &str) -> u64 {
        self.state().get(label).parse().unwrap()
    }

    /// The calls that have returned, and how.
    fn returned(&mut self) -> String {
        self.state().rows("returned")[0].join(" ")
    }

    fn start_reader(&self) -> Process {
        let pid = self.running.process.pid().to_string();
        Process::start(vtbl_command().args(["--pid", &pid, self.running.printed.get("worker")]))
    }
}

impl Drop for Sleeper {
    /// A System V semaphore outlives its process.
    fn drop(&mut self) {
        let semaphore = self.running.printed.get("semaphore").parse().unwrap();
        // SAFETY: this request touches no memory.
        unsafe { libc::semctl(semaphore, 0, libc::IPC_RMID) };
    }
}

#[test]
fn no_call_fails_and_a_short_timeout_still_expires() {
    const STOPS: u64 = 4;
    let i386 = cfg!(target_arch = "x86_64").then_some("i686-linux-gnu-g++ -static");
    for compiler in ["g++"].into_iter().chain(i386) {
        let mut sleeper = Sleeper::start(compiler);
        for _ in 0..STOPS {
            assert_fields(&sleeper.running.show("worker"), json!({"object": {"type": "Worker"}}));
        }
        assert_eq!(sleeper.returned(), "", "with {compiler}");
        assert_eq!(sleeper.count("interrupted"), 0, "with {compiler}");
        if compiler == "g++" {
            assert!(sleeper.count("ticks") >= STOPS - 1, "the stops starved a timer");
        }
    }
}

#[test]
fn only_a_signal_with_a_handler_interrupts_a_call_however_vtbl_is_asked_to_end() {
    let mut sleeper = Sleeper::start("g++");
    let mut random = fastrand::Rng::with_seed(1);
    let endings = [None, Some(libc::SIGTERM), Some(libc::SIGINT)];

    for (sent, ending) in (1..=repetitions("VTBL_ROUNDS", 12)).zip(endings.into_iter().cycle()) {
        let reader = sleeper.start_reader();
        wait_until_traced_or_done(&sleeper.running.process, &reader);
        // The kernel would drop this one, were the process not traced.
        sleeper.running.process.signal(libc::SIGWINCH);
        sleeper.running.process.signal(libc::SIGUSR1);
        thread::sleep(Duration::from_micros(random.u64(0..200)));
        if let Some(signal) = ending {
            reader.signal(signal);
        }
        reader.finish();

        wait_until_running(&mut sleeper.running.process);
        assert_eq!(sleeper.count("handled"), sent);
        assert_eq!(sleeper.count("interrupted"), sent);
    }
    assert_eq!(sleeper.returned(), "");
}

#[test]
fn the_repairs_hold_if_vtbl_is_killed_during_the_stop() {
    let mut sleeper = Sleeper::start("g++");
    let pid = sleeper.running.process.pid();
    let script = format!("exec env VTBL_LOG=debug {VTBL} census --pid {pid} 2>&1");
    let mut reader = sleeper.lab.shell(&script);
    reader.read_until("stopped the process");
    reader.signal(libc::SIGKILL);
    reader.finish();

    assert_eq!(sleeper.returned(), "");
}

#[test]
fn a_call_that_job_control_interrupted_still_fails() {
    let mut sleeper = Sleeper::start("g++");
    sleeper.running.process.signal(libc::SIGSTOP);
    wait_until_stopped(&mut sleeper.running.process);

    sleeper.start_reader().finish().assert_status(0);
    sleeper.running.process.signal(libc::SIGCONT);

    assert_contains(&sleeper.returned(), "epoll_wait: Interrupted system call");
}
