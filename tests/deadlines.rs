//! The tests' own guard: a child that hangs fails its test, and does not outlive it.

mod support;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use support::*;

/// Starts a shell that has a child of its own, and lets `wait` run out of time on it.
fn check_expiry(awaited: &str, wait: impl FnOnce(Process)) {
    let lab = Lab::new();
    let mut shell = lab.shell("sleep 600 & echo started $!; wait");
    let printed = shell.read_until("\n");
    let sleeper = Printed(printed.clone()).get("started").to_owned();

    let impatient = shell.with_deadline(Duration::from_millis(20));
    let failure = catch_unwind(AssertUnwindSafe(|| wait(impatient))).expect_err("it must give up");
    let message = failure.downcast_ref::<String>().unwrap();
    for words in ["sleep 600", awaited, &printed] {
        assert_contains(message, words);
    }

    // A process that has ended has no command line, even before it is reaped.
    let watch = format!("while grep -qs sleep /proc/{sleeper}/cmdline; do sleep 0.01; done");
    lab.shell(&watch).finish().assert_status(0);
}

#[test]
fn a_child_that_never_ends_is_killed_with_its_group() {
    check_expiry("its output ends", |shell| drop(shell.finish()));
}

#[test]
fn words_that_never_come_are_given_up_on() {
    check_expiry("\"ready\" is printed", |mut shell| drop(shell.read_until("ready")));
}

#[test]
fn a_condition_that_never_holds_is_given_up_on() {
    check_expiry("pigs fly", |mut shell| shell.wait_until("pigs fly", |_| false));
}
