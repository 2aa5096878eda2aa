//! Installing as a new user would, and `vtbl setup`.

mod support;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use nix::unistd::geteuid;
use support::*;

const NOBODY: u32 = 65534;
/// The first install compiles every dependency.
const CARGO_DEADLINE: Duration = Duration::from_secs(20 * 60);

/// A program that runs with an empty home, and never as root.
fn as_user(lab: &Lab, program: &str) -> Command {
    let mut command = if program.contains('/') { Command::new(program) } else { tool(program) };
    command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", lab.path("home"));
    command.current_dir(lab.dir());
    if geteuid().is_root() {
        lab.run(&format!("chown -R {NOBODY} ."));
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

/// `target/install`, which keeps the compiled dependencies from one run to the next.
fn build_directory() -> PathBuf {
    Path::new(VTBL).ancestors().nth(2).unwrap().join("install")
}

#[track_caller]
fn cargo(directory: &Path, line: &str) {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(line.split(' ')).current_dir(directory).env("CARGO_TARGET_DIR", build_directory());
    Process::start(&mut cargo).with_deadline(CARGO_DEADLINE).finish().assert_status(0);
}

/// Installs the published package into `from-package`, and removes its sources.
fn install_from_package(lab: &Lab) {
    cargo(&in_project("."), "package --allow-dirty --no-verify --offline");
    let package = format!("vtbl-{}", env!("CARGO_PKG_VERSION"));
    lab.run(&format!("tar xf {}/package/{package}.crate", build_directory().display()));
    let install =
        format!("install --debug --locked --offline --root from-package --path {package}");
    cargo(lab.dir(), &install);
    lab.run(&format!("rm -rf {package}"));
}

/// Installs a repository of the working tree into `from-git`, and removes that repository.
fn install_from_git(lab: &Lab) {
    let project = env!("CARGO_MANIFEST_DIR");
    lab.run(&format!("tar cf checkout.tar -C {project} --exclude=./target --exclude=./.git ."));
    lab.run("tar xf checkout.tar --no-same-owner --one-top-level");
    lab.run("git -C checkout init -q");
    lab.run("git -C checkout add .");
    lab.run("git -C checkout -c user.name=test -c user.email=test@example.com commit -qm all");

    let repository = format!("file://{}", lab.path("checkout").display());
    cargo(lab.dir(), &format!("install --debug --locked --root from-git --git {repository}"));
    lab.run("rm -rf checkout");
}

/// After `vtbl setup`, plain gdb and lldb have the command, and the binary reads a core.
fn check_installed(dump: &Dump, installed: &str) {
    let lab = dump.lab;
    succeed(as_user(lab, installed).arg("setup"));

    let show = "vtbl global_item";
    for (program, arguments) in [
        ("gdb", &["-batch", "-ex", "run", "-ex", show, "program"][..]),
        ("lldb-19", &["-b", "-o", "run", "-k", show, "-k", "quit", "program"]),
        (installed, &["--core", &dump.core, "global_item"]),
    ] {
        Output::of(as_user(lab, program).args(arguments)).assert_prints("thunk: this -= 16");
    }
}

#[test]
fn an_installed_binary_needs_nothing_else() {
    let lab = Lab::built("g++ -g", "holders.cpp");
    install_from_package(&lab);
    install_from_git(&lab);
    lab.run("mkdir home");

    let dump = lab.dump("./program");
    check_installed(&dump, "./from-package/bin/vtbl");
    check_installed(&dump, "./from-git/bin/vtbl");

    // Only root can start a process as another user than its own.
    if geteuid().is_root() {
        let this_test = std::process::id().to_string();
        Output::of(as_user(&lab, "./from-git/bin/vtbl").args(["--pid", &this_test, "0x10"]))
            .assert_refused("belongs to user 0");
    }

    lab.run("rm -r from-git");
    let gdb = Output::of(as_user(&lab, "gdb").arg("-batch"));
    assert_eq!(gdb.all(), "", "a removed binary leaves no error");
}

#[test]
fn setup_keeps_the_rest_can_run_twice_and_can_be_undone() {
    let lab = Lab::new();
    let own_settings = b"set pagination off\r\n# caf\xe9, with no final newline";
    lab.write("dotfiles", own_settings);
    lab.run("mkdir -p home/.config/gdb");
    lab.run("ln -s ../../../dotfiles home/.config/gdb/gdbinit");
    let setup = |options: &[&str]| {
        let mut command = vtbl_command();
        command.env("HOME", lab.path("home")).env_remove("XDG_CONFIG_HOME");
        succeed(command.arg("setup").args(options))
    };

    setup(&[]);
    let after_setup = lab.read("dotfiles");
    let shown = after_setup.escape_ascii();
    assert!(after_setup.ends_with(own_settings), "the user's settings were changed: {shown}");
    assert!(after_setup.len() > own_settings.len(), "nothing was added: {shown}");
    assert!(lab.path("home/.config/gdb/gdbinit").is_symlink(), "the link was replaced");
    assert!(!lab.path("home/.gdbinit").exists(), "gdb was given a second init file");
    assert!(lab.path("home/.lldbinit").exists(), "lldb was given no init file");

    assert_contains(&setup(&[]), "already");
    assert_eq!(lab.read("dotfiles"), after_setup, "a second setup changes nothing");

    setup(&["--remove"]);
    assert_eq!(lab.read("dotfiles"), own_settings, "removal restores every byte");
    assert!(!lab.path("home/.lldbinit").exists(), "the file that setup made was left");
}

fn setup_command(lab: &Lab) -> Command {
    let mut command = vtbl_command();
    command.env("HOME", lab.dir()).env_remove("XDG_CONFIG_HOME").arg("setup");
    command
}

#[test]
fn setup_leaves_the_files_to_their_owner() {
    let lab = Lab::new();
    lab.write(".gdbinit", "");
    lab.run("chmod 640 .gdbinit");
    lab.run("ln .gdbinit dotfile");
    if geteuid().is_root() {
        lab.run(&format!("chown -R {NOBODY}:{NOBODY} ."));
    }
    let status = |name| lab.run(&format!("stat -c %u:%g,%a,%h,%i {name}"));
    let before = status(".gdbinit");

    succeed(&mut setup_command(&lab));
    assert_eq!(status(".gdbinit"), before, "owner, mode, links and inode");
    assert_contains(&lab.read_text("dotfile"), "vtbl setup");
    let owner = |name| fs::metadata(lab.path(name)).unwrap().uid();
    assert_eq!(owner(".lldbinit"), owner("."), "the owner of a new file");

    succeed(setup_command(&lab).arg("--remove"));
    assert_eq!(status(".gdbinit"), before, "an empty file with another name is kept");
    assert_eq!(lab.read_text("dotfile"), "");
}

#[test]
fn setup_loses_nothing_when_there_is_no_room() {
    /// The unit of `ulimit -f`.
    const BLOCK_SIZE: usize = 512;

    // The first has room for a copy but not for the block, and the second for neither.
    for size in [BLOCK_SIZE - 10, 2 * BLOCK_SIZE] {
        let lab = Lab::new();
        let own_settings = "#".repeat(size);
        lab.write(".gdbinit", &own_settings);
        let script = format!("trap '' XFSZ; ulimit -f 1; XDG_CONFIG_HOME= HOME=. {VTBL} setup");
        lab.shell(&script).finish().assert_refused("cannot update");
        assert_eq!(lab.read_text(".gdbinit"), own_settings);
        assert_eq!(lab.run("ls -A"), ".gdbinit\n", "no copy is left");
    }
}

#[test]
fn setup_spares_the_init_file_of_a_gdb_without_python() {
    let lab = Lab::new();
    lab.write("minimal-gdb", "#!/bin/sh\necho '  --without-python'\n");
    lab.run("chmod +x minimal-gdb");
    let said = succeed(setup_command(&lab).env("VTBL_GDB", lab.path("minimal-gdb")));
    assert_contains(&said, "no Python");
    assert!(!lab.path(".gdbinit").exists(), "gdb would stop at the block");
    assert!(lab.path(".lldbinit").exists(), "lldb was given no init file");
}

#[test]
fn launchers_pass_their_arguments_untouched() {
    let arguments = ["lldb", "--", "--help", "a b", "--"];
    let echoed = Output::of(vtbl_command().env("VTBL_LLDB", "echo").args(arguments));
    assert!(echoed.stdout.ends_with(" -- --help a b --\n"), "arguments were changed by {echoed}");

    Output::of(vtbl_command().env("VTBL_GDB", "/nonexistent").arg("gdb"))
        .assert_refused("VTBL_GDB");
}
