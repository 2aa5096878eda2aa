//! Installing as a new user would, and `vtbl setup`.

mod support;

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use support::*;

const NOBODY: u32 = 65534;

/// A program that runs with an empty home, and never as root.
fn as_user(lab: &Lab, program: &str) -> Command {
    let mut command = if program.contains('/') { Command::new(program) } else { tool(program) };
    command
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("HOME", lab.path("home"))
        .current_dir(lab.dir());
    if nix::unistd::geteuid().is_root() {
        lab.run(&format!("chown -R {NOBODY} ."));
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

#[test]
fn an_installed_binary_needs_nothing_else() {
    let lab = Lab::built("g++ -g", "holders.cpp");
    let built = Path::new(VTBL).ancestors().nth(2).unwrap();
    let cargo = |line: &str, directory: &Path| {
        succeed(
            Command::new(env!("CARGO"))
                .args(line.split(' '))
                .current_dir(directory)
                .env("CARGO_TARGET_DIR", built.join("install")),
        );
    };
    cargo("package --allow-dirty --no-verify --offline", Path::new(env!("CARGO_MANIFEST_DIR")));
    let package = format!("vtbl-{}", env!("CARGO_PKG_VERSION"));
    lab.run(&format!("tar xf {}/install/package/{package}.crate", built.display()));
    cargo(
        &format!("install --debug --locked --offline --root from-package --path {package}"),
        lab.dir(),
    );
    lab.run(&format!(
        "tar cf checkout.tar -C {} --exclude=./target --exclude=./.git .",
        env!("CARGO_MANIFEST_DIR")
    ));
    lab.run("tar xf checkout.tar --no-same-owner --one-top-level");
    for line in
        ["init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm all"]
    {
        lab.run(&format!("git -C checkout {line}"));
    }
    cargo(
        &format!(
            "install --debug --locked --root from-git --git file://{}",
            lab.path("checkout").display()
        ),
        lab.dir(),
    );
    lab.run(&format!("rm -rf {package} checkout"));
    lab.run("mkdir home");

    let dump = lab.dump("./program");
    for root in ["from-package", "from-git"] {
        let installed = format!("./{root}/bin/vtbl");
        succeed(as_user(&lab, &installed).arg("setup"));
        let runs = [
            as_user(&lab, "gdb")
                .args(["-batch", "-ex", "run", "-ex", "vtbl global_item", "program"])
                .output(),
            as_user(&lab, "lldb-19")
                .args(["-b", "-o", "run", "-k", "vtbl global_item", "-k", "quit", "program"])
                .output(),
            as_user(&lab, &installed).args(["--core", &dump.core, "global_item"]).output(),
        ];
        for output in runs.map(Result::unwrap) {
            assert!(
                String::from_utf8_lossy(&output.stdout).contains("thunk: this -= 16"),
                "{output:?}"
            );
        }
    }
    if nix::unistd::geteuid().is_root() {
        let own = std::process::id().to_string();
        Output::of(as_user(&lab, "./from-git/bin/vtbl").args(["--pid", &own, "0x10"]))
            .assert_refused("belongs to user 0");
    }
    lab.run("rm -r from-git");
    assert_eq!(
        Output::of(as_user(&lab, "gdb").arg("-batch")).all(),
        "",
        "a removed binary leaves no error"
    );
}

#[test]
fn setup_keeps_the_rest_can_run_twice_and_can_be_undone() {
    let lab = Lab::new();
    lab.run("mkdir -p home/.config/gdb");
    let own = b"set pagination off\r\n# caf\xe9, with no final newline";
    lab.write("dotfiles", own);
    lab.run("ln -s ../../../dotfiles home/.config/gdb/gdbinit");
    let setup = |options: &[&str]| {
        succeed(
            vtbl_command()
                .env("HOME", lab.path("home"))
                .env_remove("XDG_CONFIG_HOME")
                .arg("setup")
                .args(options),
        )
    };
    setup(&[]);
    let once = fs::read(lab.path("dotfiles")).unwrap();
    assert!(
        once.ends_with(own)
            && once.len() > own.len()
            && lab.path("home/.config/gdb/gdbinit").is_symlink()
    );
    assert!(lab.path("home/.lldbinit").exists() && !lab.path("home/.gdbinit").exists());
    assert!(setup(&[]).contains("already"));
    assert_eq!(fs::read(lab.path("dotfiles")).unwrap(), once);
    setup(&["--remove"]);
    assert_eq!(fs::read(lab.path("dotfiles")).unwrap(), own);
    assert!(!lab.path("home/.lldbinit").exists());
}

#[test]
fn launchers_pass_their_arguments_untouched() {
    let output = Output::of(
        vtbl_command().env("VTBL_LLDB", "echo").args(["lldb", "--", "--help", "a b", "--"]),
    );
    assert!(output.stdout.ends_with(" -- --help a b --\n"), "{}", output.stdout);
    Output::of(vtbl_command().env("VTBL_GDB", "/nonexistent").arg("gdb"))
        .assert_refused("VTBL_GDB");
}
