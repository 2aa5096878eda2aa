//! `census`, `find` and `refs`, against what each program knows of its own heap.

mod support;

use support::*;

/// How many live objects a census gives the classes that pass this test.
fn live(census: &Value, is_class: impl Fn(&str) -> bool) -> i64 {
    let rows = items(&census["classes"]).iter().filter(|row| is_class(text(&row["type"])));
    rows.map(|row| number(&row["live"])).sum()
}

/// Holds a census against the lines "class count" that heap.cpp printed.
fn check_twenty_classes(census: &Value, printed: &Printed) {
    let counts: Vec<_> = printed.lines().filter(|words| words.len() == 2).collect();
    assert_eq!(counts.len(), 20, "the classes in:\n{}", printed.0);
    for words in counts {
        let found = live(census, |class| class == words[0]);
        assert_eq!(found.to_string(), words[1], "live objects of {} in {census}", words[0]);
    }

    let is_never_made = |class: &str| matches!(class, "Item" | "Listener");
    assert_eq!(live(census, is_never_made), 0, "bases were counted as objects in {census}");
    let is_type_info = |class: &str| class.contains("type_info");
    assert_eq!(live(census, is_type_info), 0, "typeinfo was counted in {census}");
    assert_fields(census, json!({"partial": false}));
}

#[test]
fn twenty_classes_are_exact_in_a_core_and_in_a_process() {
    for compiler in [
        "g++ -O0 -g",
        "g++ -O2 -s",
        "g++ -O2 -static -s",
        "g++ -O2 -fno-rtti",
        "clang++-19 -O0 -s",
        "clang++-19 -O2 -g",
    ] {
        let lab = Lab::built(compiler, "heap.cpp");
        // Enough that the longest bin is walked from both ends.
        let dump = lab.dump("./program 30000");
        check_twenty_classes(&dump.vtbl("census --json").report(), &dump.printed);

        let running = lab.start("./program 1000 wait");
        check_twenty_classes(&running.vtbl("census --json").report(), &running.printed);
    }
}

#[test]
fn random_frees_in_threads_and_containers_are_exact() {
    for compiler in ["g++ -O2 -g", "clang++-19 -O0 -g -stdlib=libc++"] {
        let lab = Lab::built(compiler, "churn.cpp");
        for seed in 1..=3 {
            let dump = lab.dump(&format!("./program {seed}"));
            let census = dump.vtbl("census --json").report();
            for row in dump.printed.rows("count") {
                let [prefix, count] = row[..] else { panic!("churn.cpp printed {row:?}") };
                let found = live(&census, |class| class.starts_with(prefix));
                assert_eq!(found.to_string(), count, "live objects of {prefix} in {census}");
            }
        }
    }
}

#[test]
fn a_census_is_filtered_and_compared() {
    let lab = Lab::built("g++ -g", "holders.cpp");
    let old = lab.dump("./program 10");
    let new = lab.dump("./program 500");
    let census = |options: &str| new.vtbl(&format!("census --json {options}")).report();

    let cache = "app::Cache<int, unsigned long>";
    for (options, wanted) in [
        ("--top 1", json!([cache])),
        ("--base Item", json!([cache, "app::Wanted"])),
        ("owner", json!(["app::Owner", "other::Owner"])),
    ] {
        assert_eq!(each(&census(options)["classes"], "type"), wanted, "census {options}");
    }

    let since = format!("--since {}", old.core);
    let growth = json!({"type": cache, "live": 501, "live_change": 490, "bytes_change": 490 * 16});
    assert_fields(&census(&since), json!({"classes": [growth]}));

    let plain = new.vtbl("census app::").stdout;
    let compared = new.vtbl(&format!("census app:: {since}")).stdout;
    // The size of the whole heap depends on the C++ runtime.
    let view = format!("{plain}{compared}");
    let lines = view.split_inclusive('\n').filter(|line| !line.starts_with("They explain"));
    assert_view!("census", lines.collect::<String>());
}

#[test]
fn find_takes_names_as_people_type_them() {
    let lab = Lab::built("g++ -s", "holders.cpp");
    let dump = lab.dump("./program 5");
    let find = |name: &str| dump.vtbl(&format!("find --json {name}")).report();
    for name in ["Cache", "'app::Cache<int,unsigned long>'", "Cache< int , long unsigned int >"] {
        let found = find(name);
        assert_eq!(items(&found["objects"]).len(), 6, "objects of {name} in {found}");
    }
    assert_fields(&find("Item --limit 3"), json!({"objects": [{}, {}, {}], "more": 5}));

    let all = find("Item");
    let addresses: Vec<&str> =
        items(&all["objects"]).iter().map(|object| text(&object["address"])).collect();
    let wanted = dump.printed.get("wanted");
    assert!(addresses.contains(&wanted), "wanted the object at {wanted} in {all}");
    for report in dump.show_all(&addresses) {
        assert_fields(&report, json!({"verdict": "valid"}));
    }

    dump.vtbl("find Owner").assert_refused("other::Owner");
    dump.vtbl("find Wnated").assert_refused("did you mean app::Wanted");
}

#[test]
fn refs_names_each_holder() {
    let lab = Lab::built("g++ -g", "holders.cpp");
    let dump = lab.dump("./program");
    let report = dump.vtbl(&format!("refs --json {}", dump.printed.get("wanted"))).report();
    let count = |wanted: &Value| {
        items(&report["references"]).iter().filter(|found| has_fields(found, wanted)).count()
    };

    let owner = dump.printed.get("owner");
    let block = dump.printed.get("block");
    for (offset, holder) in [
        (16, json!({"kind": "object", "type": "app::Owner", "address": owner, "member": "child"})),
        (0, json!({"kind": "global", "name": "registry+16"})),
        (0, json!({"kind": "heap", "address": block, "size": 40})),
        (32, json!({"kind": "stack", "function": "keep_on_stack(app::Wanted*)"})),
    ] {
        let wanted = json!({"offset": offset, "holder": holder});
        assert!(count(&wanted) > 0, "wanted {wanted} in {report}");
    }

    let view = dump.vtbl(&format!("refs {}", dump.printed.get("wanted")));
    view.assert_prints(&format!(
        "member child of an app::Owner at {owner} points 16 bytes into it"
    ));
    view.assert_prints("the global registry+16 points at its start");

    let in_heap = count(&json!({"holder": {"kind": "heap"}}));
    assert_eq!(in_heap, 1, "only the live block is a holder: {report}");
    assert!(number(&report["stale"]) >= 1, "the freed block is stale: {report}");
}

#[test]
fn the_share_of_the_heap_counts_each_byte_once() {
    /// The runtime's emergency pool for exceptions, stdio's buffers and malloc's headers.
    const OVERHEAD: i64 = 128 << 10;
    let lab = Lab::built("g++ -g", "heap_share.cpp");
    let dump = lab.dump("./program");
    let census = dump.vtbl("census --json").report();
    let printed = |label| dump.printed.get(label).parse::<i64>().unwrap();
    assert_fields(&census, json!({"heap_bytes_explained": printed("objects")}));
    let overhead = number(&census["heap_bytes"]) - printed("objects") - printed("buffers");
    assert!((0..OVERHEAD).contains(&overhead), "{overhead} bytes too many in {census}");
    dump.vtbl("census").assert_prints("in use in the heap");
}

#[test]
fn the_runtimes_globals_are_folded_only_in_the_plain_view() {
    for compiler in ["g++ -g", "g++ -g -static", "clang++-19 -g -stdlib=libc++"] {
        let lab = Lab::built(compiler, "heap_share.cpp");
        let dump = lab.dump("./program");
        let view = dump.vtbl("census --top 0").stdout;
        assert_contains(&view, "globals of the C++ runtime");
        assert_contains(&view, "ofstream");
        assert_lacks(&view, "ctype");
        for options in ["--top 0 --verbose", "--json", "ctype"] {
            dump.vtbl(&format!("census {options}")).assert_prints("ctype<char>");
        }
    }
}
