//! Why a process cannot be stopped.

use std::{fmt, fs, io};

use nix::errno::Errno;
use nix::unistd::geteuid;

use crate::host::linux::procfs::Status;

const ROOT: u32 = 0;

// The values of `kernel.yama.ptrace_scope` (the kernel's `admin-guide/LSM/Yama.rst`).
const YAMA_SCOPE_FILE: &str = "/proc/sys/kernel/yama/ptrace_scope";
const YAMA_DESCENDANTS_ONLY: u8 = 1;
const YAMA_ADMIN_ONLY: u8 = 2;
const YAMA_NO_ATTACH: u8 = 3;

#[derive(Debug)]
pub enum Refusal {
    NoSuchProcess,
    HasExited,
    CannotListThreads(io::Error),
    /// Our own tracing thread could not be started.
    CannotStartThread(io::Error),
    StuckInKernel,
    /// It starts threads as fast as they are stopped.
    ThreadsDoNotStop,
    AlreadyTraced {
        tracer_id: u32,
        tracer_name: Option<String>,
    },
    Ourselves,
    KernelThread,
    OtherOwner {
        user_id: u32,
    },
    YamaForbidsAll,
    YamaForbidsOrdinaryUsers {
        scope: u8,
    },
    /// The kernel refused for a reason that cannot be seen from outside.
    Unexplained(Errno),
}

/// What the kernel weighs on our side when we ask to trace.
struct Rights {
    process_id: u32,
    user_id: u32,
    /// `None` on a kernel without Yama.
    yama_scope: Option<u8>,
}

impl Rights {
    fn ours() -> Self {
        let yama_scope = fs::read_to_string(YAMA_SCOPE_FILE).unwrap_or_default();
        Self {
            process_id: std::process::id(),
            user_id: geteuid().as_raw(),
            yama_scope: yama_scope.trim().parse().ok(),
        }
    }
}

impl Refusal {
    pub(super) fn of_listing(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::NoSuchProcess,
            _ => Self::CannotListThreads(error),
        }
    }

    /// Works out why a live thread could not be seized. The kernel answers EPERM to every cause.
    pub(super) fn of_seizing(thread: &Status, error: Errno) -> Self {
        Self::diagnose(thread, &Rights::ours(), error)
    }

    fn diagnose(thread: &Status, rights: &Rights, error: Errno) -> Self {
        if let Some(tracer_id) = thread.tracer_id() {
            let tracer_name = Status::of(tracer_id).map(|tracer| tracer.name().to_owned());
            return Self::AlreadyTraced { tracer_id, tracer_name };
        }
        if thread.process_id() == Some(rights.process_id) {
            return Self::Ourselves;
        }
        if thread.is_kernel_thread() {
            return Self::KernelThread;
        }
        if rights.yama_scope == Some(YAMA_NO_ATTACH) {
            return Self::YamaForbidsAll;
        }

        if rights.user_id != ROOT {
            let owner = thread.owner().unwrap_or(ROOT);
            if owner != rights.user_id {
                return Self::OtherOwner { user_id: owner };
            }
            if let Some(scope @ (YAMA_DESCENDANTS_ONLY | YAMA_ADMIN_ONLY)) = rights.yama_scope {
                return Self::YamaForbidsOrdinaryUsers { scope };
            }
        }
        Self::Unexplained(error)
    }
}

/// Each follows "cannot attach to process N: ", and names the next step.
impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoSuchProcess => write!(out, "there is no such process; `ps -e` lists them"),
            Self::HasExited => write!(out, "it has exited; for a process that crashed, use --core"),
            Self::CannotListThreads(error) => {
                write!(out, "cannot list its threads: {error}; run vtbl as its owner or with sudo")
            }
            Self::CannotStartThread(error) => write!(out, "{error}"),
            Self::StuckInKernel => write!(out, "it is stuck in the kernel; try again"),
            Self::ThreadsDoNotStop => write!(out, "its threads do not stop; try again"),
            Self::AlreadyTraced { tracer_id, tracer_name } => write!(
                out,
                "{} (process {tracer_id}) is already tracing it; type `vtbl` there, or detach it \
                 first",
                tracer_name.as_deref().unwrap_or("a debugger")
            ),
            Self::Ourselves => {
                write!(out, "that is vtbl itself; `ps -e` lists the other processes")
            }
            Self::KernelThread => {
                write!(out, "it is a kernel thread, not a program; `ps -e` lists the others")
            }
            Self::OtherOwner { user_id } => write!(
                out,
                "permission denied: it belongs to user {user_id}; run vtbl as that user or with \
                 sudo"
            ),
            Self::YamaForbidsAll => {
                write!(out, "Yama forbids all tracing (kernel.yama.ptrace_scope is 3); use --core")
            }
            Self::YamaForbidsOrdinaryUsers { scope } => write!(
                out,
                "Yama forbids it (kernel.yama.ptrace_scope is {scope}); run vtbl with sudo, or \
                 `sudo sysctl kernel.yama.ptrace_scope=0`"
            ),
            Self::Unexplained(error) => write!(
                out,
                "{}: it is setuid or not dumpable, or a security policy forbids tracing; run vtbl \
                 with sudo, and in a container add --cap-add=SYS_PTRACE",
                error.desc().to_lowercase()
            ),
        }
    }
}

impl std::error::Error for Refusal {}

#[cfg(test)]
mod tests {
    use super::*;

    const OWNER: u32 = 1000;
    const PROGRAM: &str = "Tgid:\t50\nTracerPid:\t0\nUid:\t1000\t1000\nVmSize:\t 8 kB\n";

    fn diagnose(status: &str, user_id: u32, yama_scope: Option<u8>) -> Refusal {
        let rights = Rights { process_id: 60, user_id, yama_scope };
        Refusal::diagnose(&Status(status.into()), &rights, Errno::EPERM)
    }

    #[test]
    fn yama_is_blamed_only_where_it_applies() {
        let for_owner = diagnose(PROGRAM, OWNER, Some(YAMA_DESCENDANTS_ONLY));
        assert!(matches!(for_owner, Refusal::YamaForbidsOrdinaryUsers { scope: 1 }), "{for_owner}");
        let for_root = diagnose(PROGRAM, ROOT, Some(YAMA_DESCENDANTS_ONLY));
        assert!(matches!(for_root, Refusal::Unexplained(_)), "{for_root}");
        let for_all = diagnose(PROGRAM, ROOT, Some(YAMA_NO_ATTACH));
        assert!(matches!(for_all, Refusal::YamaForbidsAll), "{for_all}");
    }

    #[test]
    fn another_owner_is_blamed_before_a_scope_that_sudo_lifts() {
        let refusal = diagnose(PROGRAM, OWNER + 1, Some(YAMA_ADMIN_ONLY));
        assert!(matches!(refusal, Refusal::OtherOwner { user_id: OWNER }), "{refusal}");
    }

    #[test]
    fn a_thread_without_memory_is_the_kernels() {
        let refusal = diagnose("Tgid:\t2\nTracerPid:\t0\nUid:\t0\t0\n", OWNER, None);
        assert!(matches!(refusal, Refusal::KernelThread), "{refusal}");
    }
}
