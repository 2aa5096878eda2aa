//! A process is stopped only while its memory is read, and an answer comes from one stop.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn a_download_is_tried_once_and_while_the_process_runs() {
    let lab = Lab::built("g++ -s", "busy.cpp");
    let running = lab.start("./program");
    let pid = running.process.pid();
    // This stands in for the client, and asks no server.
    let client =
        format!("#!/bin/sh\necho $1 $2 $(grep TracerPid /proc/{pid}/status) >> log\nexit 1");
    lab.write("debuginfod-find", client);
    fs::set_permissions(lab.path("debuginfod-find"), Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", lab.dir().display(), std::env::var("PATH").unwrap());

    for question in ["census", running.printed.get("worker")] {
        lab.write("log", "");
        let mut command = vtbl_command();
        command.args([question, "--pid", &pid.to_string()]).current_dir(lab.dir());
        command
            .env("PATH", &path)
            .env("DEBUGINFOD_URLS", format!("file://{}", lab.dir().display()));
        Output::of(&mut command).assert_status(0);

        let log = lab.read_text("log");
        let own_download = format!("debuginfo {} ", lab.build_id("program"));
        assert_eq!(log.matches(&own_download).count(), 1, "for {question}:\n{log}");
        assert!(log.lines().all(|line| line.ends_with("TracerPid: 0")), "for {question}:\n{log}");
    }
}

#[test]
fn debug_info_is_loaded_before_the_stop_even_if_some_is_missing() {
    let lab = Lab::with(&["shapes.h", "shapes.cpp", "gallery.cpp"]);
    lab.run("g++ -g -gz -gsplit-dwarf -w -c gallery.cpp shapes.cpp");
    lab.run("g++ -gz gallery.o shapes.o -o program");
    lab.run("rm shapes.dwo");
    let running = lab.start("./program wait");

    let pid = running.process.pid().to_string();
    let show = ["--pid", &pid, running.printed.get("circle")];
    let log = Output::of(vtbl_command().args(show).env("VTBL_LOG", "debug")).stderr;

    let (before, after) = log.split_once("stopped the process").expect("it was never stopped");
    assert_contains(before, "some debug info cannot be used");
    assert_lacks(after, "reading DWARF");
    let slow_work = after.lines().filter(|line| line.contains("slow work"));
    for line in slow_work {
        assert_contains(line, "rendering");
    }
}

#[test]
fn a_count_is_of_one_moment_whether_the_memory_is_copied_or_scanned() {
    let lab = Lab::built("g++ -g -O1", "process_moving.cpp");
    for pages in [256, 4096] {
        let running = lab.start(&format!("./program {pages}"));
        for _ in 0..4 {
            let found = running.vtbl("find Token --json").report();
            let count = items(&found["objects"]).len();
            assert!(matches!(count, 1 | 2), "in {pages} pages: {found}");
        }
    }
}
