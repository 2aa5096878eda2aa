//! Commands for `vtbl` and for the system's tools.

use std::ffi::OsStr;
use std::process::Command;

use super::Output;

pub const VTBL: &str = env!("CARGO_BIN_EXE_vtbl");
pub const CLANG: &str = "clang++-19";

/// Fails the test, with the name of its Debian package, unless this tool is installed.
#[track_caller]
pub fn require(name: &str) {
    let is_installed = which::which(name).is_ok();
    assert!(is_installed, "{name} is missing: install the package {}", package_of(name));
}

fn package_of(tool: &str) -> String {
    if let Some(target) = cross_target(tool) {
        return format!("g++-{target}");
    }
    let package = match tool {
        CLANG => "clang-19",
        "debuginfod-find" => "debuginfod",
        "dot" => "graphviz",
        "llvm-bolt-19" => "bolt-19",
        "xz" => "xz-utils",
        "ip" => "iproute2",
        "unshare" => "util-linux",
        "ar" | "dwp" | "c++filt" | "nm" | "objcopy" | "objdump" | "readelf" | "strip" => "binutils",
        _ if tool.starts_with("qemu-") => "qemu-user",
        _ if tool.starts_with("llvm-") => "llvm-19",
        _ => tool,
    };
    package.to_owned()
}

/// The machine that a cross compiler builds for: "s390x-linux-gnu" for "s390x-linux-gnu-g++ -O2".
pub fn cross_target(compiler: &str) -> Option<&str> {
    compiler.split(' ').next()?.strip_suffix("-g++")
}

/// A command for a system tool, which must be installed.
#[track_caller]
pub fn tool(name: &str) -> Command {
    require(name);
    let mut command = Command::new(name);
    command.env_remove("DEBUGINFOD_URLS");
    command
}

/// A command for `vtbl` that the user's own settings do not affect.
pub fn vtbl_command() -> Command {
    let mut command = Command::new(VTBL);
    command.env_remove("DEBUGINFOD_URLS").env_remove("CLICOLOR_FORCE").env_remove("VTBL_LOG");
    command
}

#[track_caller]
pub fn vtbl<Word: AsRef<OsStr>>(arguments: impl IntoIterator<Item = Word>) -> Output {
    Output::of(vtbl_command().args(arguments))
}
