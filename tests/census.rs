//! `census`, `find` and `refs`, against what each program knows of its own heap.

mod support;
use support::*;

fn live(census: &Value, is_class: impl Fn(&str) -> bool) -> String {
    let rows = items(&census["classes"]).iter().filter(|row| is_class(text(&row["type"])));
    rows.map(|row| row["live"].as_u64().unwrap()).sum::<u64>().to_string()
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
        let lab = Lab::with(&["heap.cpp"]);
        let source = std::fs::read_to_string(lab.path("heap.cpp")).unwrap();
        lab.write(
            "heap.cpp",
            format!(
                "#include \"report.h\"\n{}",
                source
                    .replace("int main(int,", "int main(int argc,")
                    .replace("std::abort();", "finish(argc - 1);")
            ),
        );
        lab.run(&format!("{compiler} -pthread heap.cpp -o program"));
        // Enough that the longest bin is walked from both ends.
        let (dump, running) = (lab.dump("./program 30000"), lab.start("./program 1000 wait"));
        let of_process = lab.vtbl(&format!("census --json --pid {}", running.child.id())).report();
        for (census, printed) in
            [(dump.vtbl("census --json").report(), &dump.printed), (of_process, &running.printed)]
        {
            assert_eq!(printed.lines().filter(|it| it.len() == 2).count(), 20);
            for line in printed.lines().filter(|it| it.len() == 2) {
                assert_eq!(
                    live(&census, |class| class == line[0]),
                    line[1],
                    "{compiler}: {}",
                    line[0]
                );
            }
            assert_eq!(
                live(&census, |class| ["Item", "Listener"].contains(&class)
                    || class.contains("type_info")),
                "0"
            );
            assert_eq!(census["partial"], false);
        }
    }
}

#[test]
fn random_frees_in_threads_and_containers_are_exact() {
    for compiler in ["g++ -O2 -g", "clang++-19 -O0 -g -stdlib=libc++"] {
        let lab = Lab::built(compiler, "churn.cpp");
        for seed in 1..=3 {
            let dump = lab.dump(&format!("./program {seed}"));
            let census = dump.vtbl("census --json").report();
            for line in dump.printed.lines().filter(|it| it[0] == "count") {
                assert_eq!(
                    live(&census, |class| class.starts_with(line[1])),
                    line[2],
                    "{compiler}, seed {seed}: {}",
                    line[1]
                );
            }
        }
    }
}

#[test]
fn a_census_is_filtered_and_compared() {
    let lab = Lab::built("g++ -g", "holders.cpp");
    let (old, new) = (lab.dump("./program 10"), lab.dump("./program 500"));
    let classes = |options: &str| {
        each(&new.vtbl(&format!("census --json {options}")).report()["classes"], "type")
    };
    let cache = "app::Cache<int, unsigned long>";
    assert_eq!(classes("--top 1"), json!([cache]));
    assert_eq!(classes("--base Item"), json!([cache, "app::Wanted"]));
    assert_eq!(classes("owner"), json!(["app::Owner", "other::Owner"]));
    let grown = new.vtbl(&format!("census --json --since {}", old.core)).report();
    assert_eq!(items(&grown["classes"]).len(), 1);
    assert_eq!(
        ["live", "live_change", "bytes_change"].map(|it| &grown["classes"][0][it]),
        [501, 490, 490 * 16]
    );
    assert_view!(
        "census",
        new.vtbl("census app::").stdout
            + &new.vtbl(&format!("census app:: --since {}", old.core)).stdout
    );
}

#[test]
fn find_takes_names_as_people_type_them() {
    let lab = Lab::built("g++ -s", "holders.cpp");
    let dump = lab.dump("./program 5");
    let find = |name: &str| dump.vtbl(&format!("find --json {name}")).report();
    for name in ["Cache", "'app::Cache<int,unsigned long>'", "Cache< int , long unsigned int >"] {
        assert_eq!(items(&find(name)["objects"]).len(), 6, "{name}");
    }
    let limited = find("Item --limit 3");
    assert_eq!((items(&limited["objects"]).len(), &limited["more"]), (3, &json!(5)));
    let all = find("Item");
    assert!(items(&all["objects"]).iter().any(|it| it["address"] == dump.printed.get("wanted")));
    for object in items(&all["objects"]) {
        assert_eq!(
            dump.vtbl(&format!("--json {}", text(&object["address"]))).report()["verdict"],
            "valid"
        );
    }
    dump.vtbl("find Owner").assert_refused("other::Owner");
    dump.vtbl("find Wnated").assert_refused("did you mean app::Wanted");
}

#[test]
fn refs_names_each_holder() {
    let lab = Lab::built("g++ -g", "holders.cpp");
    let dump = lab.dump("./program");
    let report = dump.vtbl(&format!("refs --json {}", dump.printed.get("wanted"))).report();
    let held = |offset: u64, holder: Value| {
        let is_it = |it: &Value| {
            it["offset"] == offset
                && holder
                    .as_object()
                    .unwrap()
                    .iter()
                    .all(|(key, value)| it["holder"][key] == *value)
        };
        assert!(items(&report["references"]).iter().any(is_it), "no {holder} in {report}");
    };
    held(
        16,
        json!({"kind": "object", "type": "app::Owner", "address": dump.printed.get("owner"), "member": "child"}),
    );
    held(0, json!({"kind": "global", "name": "registry+16"}));
    held(0, json!({"kind": "heap", "address": dump.printed.get("block"), "size": 40}));
    held(32, json!({"kind": "stack", "function": "keep_on_stack(app::Wanted*)"}));
    assert_eq!(
        items(&report["references"]).iter().filter(|it| it["holder"]["kind"] == "heap").count(),
        1
    );
    assert!(report["stale"].as_u64() >= Some(1));
}
