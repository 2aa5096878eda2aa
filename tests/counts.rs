//! A count is right, or says that it may not be: memory that a dump lacks, objects that may be
//! stale, and bytes that two objects share.

mod support;

use std::sync::OnceLock;

use support::*;

/// How many `Row`s the program puts in a pool, and the size of one.
const ROWS: i64 = 100;
const ROW_SIZE: i64 = 16;

/// Prints the most KiB that a command had in memory.
const PEAK_MEMORY_SCRIPT: &str = "import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";

/// A lab of its own for each test, with a program that is compiled only once.
fn lab() -> Lab {
    static PROGRAM: OnceLock<Vec<u8>> = OnceLock::new();
    let build = || Lab::built("g++ -g -std=c++17", "hiding_places.cpp").read("program");
    let lab = Lab::new();
    lab.write("built", PROGRAM.get_or_init(build));
    lab.run("install built program");
    lab
}

fn count_of(dump: &Dump, class: &str) -> Value {
    dump.vtbl(&format!("census --json --base {class}")).report()
}

#[test]
fn used_memory_that_a_dump_lacks_makes_a_count_partial() {
    let lab = lab();
    for place in ["excluded", "excluded_vast", "excluded_shared", "excluded_global"] {
        let line = format!("./program {place}");
        for dump in [lab.dump(&line), lab.gcore(&line)] {
            assert_fields(&count_of(&dump, "Row"), json!({"total_live": 0, "partial": true}));
            dump.vtbl("find Row").assert_prints("left out of the dump");
        }
    }

    lab.write("filtered", "echo 0x32 >/proc/self/coredump_filter; exec ./program shared");
    let filtered = lab.dump("sh filtered").vtbl("census --json").report();
    assert_fields(&filtered, json!({"partial": true}));
}

#[test]
fn untouched_memory_is_not_missing() {
    let lab = lab();
    let untouched = lab.dump("./program untouched");
    assert_fields(&count_of(&untouched, "Row"), json!({"total_live": 0, "partial": false}));

    let sparse = lab.dump("./program sparse");
    let whole = json!({"total_live": ROWS, "partial": false, "notes": []});
    assert_fields(&count_of(&sparse, "Row"), whole);

    // Reading the gigabyte of holes would map all of it.
    lab.write("peak.py", PEAK_MEMORY_SCRIPT);
    let vtbl = env!("CARGO_BIN_EXE_vtbl");
    let peak = lab.run(&format!("python3 peak.py {vtbl} census --core {}", sparse.core));
    let peak_kib: u64 = peak.trim().parse().unwrap();
    assert!(peak_kib < 300_000, "the census took {peak_kib} KiB");
}

#[test]
fn shared_frozen_and_thread_local_objects_are_counted_and_unreadable_ones_are_not() {
    let lab = lab();
    for (place, live) in [("shared", ROWS), ("frozen", ROWS), ("forbidden", 0)] {
        let wanted = json!({"total_live": live, "partial": false});
        assert_fields(&count_of(&lab.dump(&format!("./program {place}")), "Row"), wanted.clone());
        let running = lab.start(&format!("./program {place} wait"));
        assert_fields(&running.vtbl("census --json --base Row").report(), wanted);
    }
    assert_fields(
        &count_of(&lab.dump("./program thread_local"), "Local"),
        json!({"total_live": 2}),
    );
}

#[test]
fn destroyed_objects_outside_the_heaps_are_leftovers() {
    let lab = lab();
    for (place, class) in [("expired", "Big"), ("expired", "Job"), ("returned", "Job")] {
        let census = count_of(&lab.dump(&format!("./program {place}")), class);
        assert_fields(&census, json!({"total_live": 0}));
        assert!(number(&census["classes"][0]["freed"]) >= 1, "no leftover in {census}");
    }
}

#[test]
fn members_add_nothing_to_the_total_of_their_holder() {
    const MEMBERS: i64 = 100_000;
    let lab = lab();
    let dump = lab.dump("./program nested");
    let table_size = 8 + MEMBERS * ROW_SIZE;
    let all = dump.vtbl("census --json").report();
    let bytes = items(&all["classes"]).iter().map(|class| number(&class["bytes"]));
    assert_eq!(bytes.sum::<i64>() - number(&all["total_bytes"]), MEMBERS * ROW_SIZE, "in {all}");

    let tables = json!({"total_bytes": table_size, "classes": [{"may_include_stale": false}]});
    assert_fields(&count_of(&dump, "Table"), tables);
    assert_fields(&count_of(&dump, "Row"), json!({"total_bytes": (MEMBERS + 1) * ROW_SIZE}));
}

#[test]
fn find_calls_live_only_what_is_known_to_be() {
    let lab = lab();
    let dump = lab.dump("./program stale");
    let found = dump.vtbl("find Job --json").report();
    assert_fields(&found, json!({"may_include_stale": true}));
    let sure = items(&found["objects"]).iter().filter(|object| object["may_be_stale"] == false);
    let sure: Vec<_> = sure.map(|object| text(&object["address"])).collect();
    assert_eq!(sure, [dump.printed.get("sound")], "in {found}");
    dump.vtbl("find Job").assert_prints("* May include destroyed objects");
}

#[test]
fn an_object_that_a_shared_ptr_owns_is_not_in_doubt() {
    let lab = lab();
    let dump = lab.dump("./program owned");
    let found = dump.vtbl("find Job --json").report();
    let sound = json!({"address": dump.printed.get("sound"), "may_be_stale": false});
    assert_fields(&found, json!({"objects": [sound, {"may_be_stale": true}]}));
}

#[test]
fn what_cannot_be_a_vtable_does_not_make_a_count_partial() {
    let lab = Lab::new();
    lab.write("table.c", C_TABLE);
    lab.write("main.cpp", USER_OF_C_TABLE);
    lab.run("gcc -shared -fPIC -s table.c -o libtable.so");
    lab.run("g++ -fno-pie -no-pie main.cpp -L. -ltable -Wl,-rpath,. -o program");
    let census = lab.dump("./program").vtbl("census --json").report();
    assert_fields(&census, json!({"partial": false, "notes": []}));
}

/// Its function pointer follows two zeros, as the first slot does in a vtable without RTTI.
const C_TABLE: &str = "
    static void run(void) {}
    static const struct { long zeros[2]; void (*run)(void); } table = {{0, 0}, run};
    const void* operations(void) { return &table.run; }";

/// `_IO_stdin_used` is the first constant, so a prefix before the next word starts in no segment.
const USER_OF_C_TABLE: &str = r#"
    #include <cstdlib>
    extern "C" const void* operations();
    extern "C" const char _IO_stdin_used[];
    int main() { new const void*[2]{operations(), _IO_stdin_used + 8}; std::abort(); }"#;

#[test]
fn classes_that_cannot_be_read_are_not_dropped_in_silence() {
    let nameless = Lab::built("g++ -std=c++17 -fno-rtti -s", "hiding_places.cpp");
    let census = nameless.dump("./program shared").vtbl("census --json");
    assert_fields(&census.report(), json!({"partial": true}));
    census.assert_prints("neither RTTI nor a symbol");

    let moved = Lab::built("g++ -std=c++17 -fno-pie -no-pie", "hiding_places.cpp");
    let dump = moved.dump("./program shared");
    moved.run("rm program");
    let census = dump.vtbl("census --json");
    assert_fields(&census.report(), json!({"partial": true}));
    census.assert_prints("neither the dump nor the files");
}
