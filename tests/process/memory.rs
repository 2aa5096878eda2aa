//! Reading commits none of a process's memory, and never waits for its page-fault handler.

use std::fs;

use crate::support::*;

/// What the process's memory costs: its pages of each kind, and its page tables.
fn footprint(process: &Process) -> Vec<String> {
    let status = fs::read_to_string(format!("/proc/{}/smaps_rollup", process.pid())).unwrap()
        + &fs::read_to_string(format!("/proc/{}/status", process.pid())).unwrap();
    let is_cost = |line: &&str| {
        ["Anonymous:", "Pss_Shmem:", "VmPTE:"].iter().any(|key| line.starts_with(key))
    };
    let costs: Vec<_> = status.lines().filter(is_cost).map(str::to_owned).collect();
    assert_eq!(costs.len(), 3, "in {status}");
    costs
}

fn verdict(running: &Running, address: &str) -> String {
    text(&running.vtbl(&format!("--json {address}")).report()["verdict"]).to_owned()
}

fn live(census: &Value, class: &str) -> i64 {
    let counted = items(&census["classes"]).iter().find(|row| row["type"] == class);
    counted.map_or(0, |row| number(&row["live"]))
}

#[test]
fn untouched_memory_stays_so_and_what_another_process_wrote_is_found() {
    let lab = Lab::built("g++ -g", "process_memory.cpp");
    let mut running = lab.start("./program shared");
    crate::wait_until_asleep(&mut running.process);
    let before = footprint(&running.process);

    assert_fields(&running.show("in_memfd"), json!({"object": {"type": "Foreign"}}));
    assert_eq!(verdict(&running, running.printed.get("guarded")), "unmapped");
    for zeros in [running.printed.all("zeros"), vec![running.printed.get("untouched")]].concat() {
        assert_eq!(verdict(&running, zeros), "zeroed_vptr", "at {zeros}");
    }

    let census = running.vtbl("census --json").report();
    assert_eq!(live(&census, "Own"), 4, "in {census}");
    // Memory that has neither a name nor a descriptor can be opened only by root.
    let links = fs::read_dir(format!("/proc/{}/map_files", running.process.pid())).unwrap();
    if links.flatten().all(|link| link.path().exists()) {
        assert_eq!(live(&census, "Foreign"), 3, "in {census}");
        assert_eq!(census["partial"], false, "in {census}");
    } else {
        assert_eq!(live(&census, "Foreign"), 1, "in {census}");
        assert_eq!(census["partial"], true, "in {census}");
        assert_eq!(verdict(&running, running.printed.get("nameless")), "not_dumped");
    }
    assert_eq!(footprint(&running.process), before);
}

#[test]
fn a_page_that_a_handler_would_supply_is_unknown() {
    let lab = Lab::built("g++ -g", "process_memory.cpp");
    let running = lab.start("./program userfaultfd");
    for address in running.printed.all("awaited") {
        assert_eq!(verdict(&running, address), "not_dumped", "at {address}");
    }
    let census = running.vtbl("census --json").report();
    assert_eq!(live(&census, "Own"), 1, "in {census}");
    assert_eq!(census["partial"], true, "in {census}");

    let show = format!("vtbl --json {}", running.printed.get("awaited"));
    let attach = format!("-p {}", running.process.pid());
    let reports = lab.gdb(&attach, &[&show, "vtbl census --json"]).exactly(2);
    assert_eq!(reports[0]["verdict"], "not_dumped", "in gdb");
    assert_eq!(live(&reports[1], "Own"), 1, "in gdb: {}", reports[1]);
}
