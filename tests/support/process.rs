//! Child processes that cannot hang a test: every wait on one has a deadline.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use nix::libc;
use nix::pty::{Winsize, openpty};
use nix::sys::prctl;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, setsid};

use super::Output;

/// The slowest step takes a few seconds, so this leaves room for a machine under heavy load.
const USUAL_DEADLINE: Duration = Duration::from_secs(120);
const POLLING_INTERVAL: Duration = Duration::from_micros(500);
/// So large that a debugger neither wraps its lines nor asks before the next page.
const TERMINAL_SIZE: Winsize = Winsize { ws_row: 200, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };

/// Bytes that have just arrived from the child.
enum Chunk {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
}

/// A child in a process group of its own. A wait that passes its deadline fails the test with the
/// command line and all that was printed. The whole group is killed on drop, and so on failure.
pub struct Process {
    child: Child,
    command_line: String,
    deadline: Duration,
    input: Option<Box<dyn Write + Send + Sync>>,
    /// Fed by a thread for each stream, and disconnected once all are closed.
    chunks: Receiver<Chunk>,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    /// How much of `stdout` has been returned by `read_until`.
    already_read: usize,
    is_reaped: bool,
}

impl Process {
    /// Starts a command with nothing on its standard input.
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        Self::start_with_pipes(command.stdin(Stdio::null()))
    }

    /// Starts a command that reads what the test `send`s.
    #[track_caller]
    pub fn start_with_input(command: &mut Command) -> Self {
        Self::start_with_pipes(command.stdin(Stdio::piped()))
    }

    /// Starts a command on a terminal of its own. All that it shows counts as standard output.
    #[track_caller]
    pub fn start_on_terminal(mut command: Command) -> Self {
        let terminal = openpty(&TERMINAL_SIZE, None).unwrap();
        let child_side = || Stdio::from(terminal.slave.try_clone().unwrap());
        command.stdin(child_side()).stdout(child_side()).stderr(child_side());
        // SAFETY: the hook makes only system calls, which is allowed between fork and exec.
        unsafe { command.pre_exec(take_control_of_terminal) };

        let (sender, chunks) = mpsc::channel();
        let mut process = Self::spawn(&mut command, chunks);
        let screen = File::from(terminal.master);
        process.input = Some(Box::new(screen.try_clone().unwrap()));
        forward(screen, Chunk::Stdout, sender);
        process
    }

    #[track_caller]
    fn start_with_pipes(command: &mut Command) -> Self {
        command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (sender, chunks) = mpsc::channel();
        let mut process = Self::spawn(command, chunks);
        if let Some(stdin) = process.child.stdin.take() {
            process.input = Some(Box::new(stdin));
        }
        forward(process.child.stdout.take().unwrap(), Chunk::Stdout, sender.clone());
        forward(process.child.stderr.take().unwrap(), Chunk::Stderr, sender);
        process
    }

    #[track_caller]
    fn spawn(command: &mut Command, chunks: Receiver<Chunk>) -> Self {
        let command_line = command_line(command);
        println!("$ {command_line}");

        // Ctrl-C does not reach another process group, so the child is told to die with the test.
        // SAFETY: the hook makes only a system call, which is allowed between fork and exec.
        unsafe { command.pre_exec(|| Ok(prctl::set_pdeathsig(Signal::SIGKILL)?)) };
        let child = match command.spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot start `{command_line}`: {error}"),
        };
        Self {
            child,
            command_line,
            deadline: USUAL_DEADLINE,
            input: None,
            chunks,
            stdout: Vec::new(),
            stderr: Vec::new(),
            already_read: 0,
            is_reaped: false,
        }
    }

    /// Sets how long each wait may take.
    pub fn with_deadline(mut self, deadline: Duration) -> Self {
        self.deadline = deadline;
        self
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    /// Sends a signal by number, since `Signal` has no real-time ones.
    pub fn signal(&self, number: i32) {
        // SAFETY: `kill` touches no memory, and the id is that of our own child until it is reaped.
        let result = unsafe { libc::kill(self.pid().as_raw(), number) };
        assert_eq!(result, 0, "cannot send signal {number} to `{}`", self.command_line);
    }

    /// Types a few lines. They must fit in the kernel's buffer, so that this never waits.
    #[track_caller]
    pub fn send(&mut self, typed: &str) {
        let input = self.input.as_mut().expect("the process was started without input");
        if let Err(error) = input.write_all(typed.as_bytes()) {
            self.fail(&format!("did not take the input {typed:?}: {error}"));
        }
    }

    /// Waits for these words on standard output, and returns all that came since the last call.
    #[track_caller]
    pub fn read_until(&mut self, words: &str) -> String {
        let started = Instant::now();
        loop {
            let unread = String::from_utf8_lossy(&self.stdout[self.already_read..]).into_owned();
            if unread.contains(words) {
                self.already_read = self.stdout.len();
                return unread;
            }
            match self.receive(started) {
                Ok(()) => {}
                Err(RecvTimeoutError::Timeout) => self.time_out(&format!("{words:?} is printed")),
                Err(RecvTimeoutError::Disconnected) => {
                    self.fail(&format!("ended without printing {words:?}"))
                }
            }
        }
    }

    /// Polls until a condition holds. `awaited` says what that is: "every thread is stopped".
    #[track_caller]
    pub fn wait_until(&mut self, awaited: &str, mut holds: impl FnMut(&mut Self) -> bool) {
        let started = Instant::now();
        while !holds(self) {
            if started.elapsed() > self.deadline {
                self.time_out(awaited);
            }
            thread::sleep(POLLING_INTERVAL);
        }
    }

    /// Waits until the child has exited, and everything that shares its output has closed that.
    #[track_caller]
    pub fn finish(mut self) -> Output {
        let started = Instant::now();
        loop {
            match self.receive(started) {
                Ok(()) => {}
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => self.time_out("its output ends"),
            }
        }
        self.wait_until("it exits", |process| process.child.try_wait().unwrap().is_some());
        self.is_reaped = true;

        Output {
            command_line: self.command_line.clone(),
            stdout: String::from_utf8_lossy(&self.stdout).into(),
            stderr: String::from_utf8_lossy(&self.stderr).into(),
            status: self.child.wait().unwrap().code(),
        }
    }

    /// Stores the next chunk, as part of a wait that began at `started`.
    fn receive(&mut self, started: Instant) -> Result<(), RecvTimeoutError> {
        // A child that never stops printing must run out of time too.
        let left = self.deadline.checked_sub(started.elapsed()).ok_or(RecvTimeoutError::Timeout)?;
        let chunk = self.chunks.recv_timeout(left)?;
        self.store(chunk);
        Ok(())
    }

    fn store(&mut self, chunk: Chunk) {
        match chunk {
            Chunk::Stdout(bytes) => self.stdout.extend(bytes),
            Chunk::Stderr(bytes) => self.stderr.extend(bytes),
        }
    }

    #[track_caller]
    fn time_out(&mut self, awaited: &str) -> ! {
        self.fail(&format!("was killed after {:?} of waiting until {awaited}", self.deadline))
    }

    #[track_caller]
    fn fail(&mut self, problem: &str) -> ! {
        self.kill();
        while let Ok(chunk) = self.chunks.try_recv() {
            self.store(chunk);
        }
        panic!(
            "`{}` {problem}\n--- stdout\n{}\n--- stderr\n{}",
            self.command_line,
            String::from_utf8_lossy(&self.stdout),
            String::from_utf8_lossy(&self.stderr)
        );
    }

    fn kill(&mut self) {
        // Once the child is reaped, its id may be given to a stranger.
        if self.is_reaped {
            return;
        }
        // These fail only where the process has ended already.
        killpg(self.pid(), Signal::SIGKILL).ok();
        self.child.kill().ok();
        self.child.wait().ok();
        self.is_reaped = true;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Makes the caller the leader of a new session and group, to which its terminal sends Ctrl-C.
fn take_control_of_terminal() -> std::io::Result<()> {
    setsid()?;
    // SAFETY: this request takes a number, and touches no memory.
    let result = unsafe { libc::ioctl(libc::STDIN_FILENO, libc::TIOCSCTTY, 0) };
    nix::errno::Errno::result(result)?;
    Ok(())
}

/// Passes on what a stream yields until it ends. A terminal ends with an error, not with 0 bytes.
fn forward(mut stream: impl Read + Send + 'static, wrap: fn(Vec<u8>) -> Chunk, to: Sender<Chunk>) {
    thread::spawn(move || {
        let mut buffer = [0; 16 * 1024];
        while let Ok(count @ 1..) = stream.read(&mut buffer) {
            if to.send(wrap(buffer[..count].to_vec())).is_err() {
                break;
            }
        }
    });
}

/// The command as it would be typed in a shell.
fn command_line(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
    shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap()
}
