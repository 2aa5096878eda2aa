//! Seeded random hierarchies: `show` against clang's layout dump, `layout` and `call` against what
//! the program saw, and `class` against `show`. VTBL_SEEDS=N tries N of them in each build.

mod support;

use std::collections::BTreeSet;

use support::hierarchy::Hierarchy;
use support::layout_dump::{self, Table};
use support::*;

struct Case<'a> {
    dump: Dump<'a>,
    flags: &'a str,
    /// What a dump from another machine needs.
    source: String,
    entry_size: i64,
}

impl Case<'_> {
    fn ask(&self, line: &str) -> Output {
        self.dump.vtbl(&format!("{line} --json {}", self.source))
    }

    fn lines(&self, kind: &str, class: &str) -> Vec<Vec<&str>> {
        self.dump.printed.lines().filter(|words| words[..2] == [kind, class]).collect()
    }

    fn has(&self, flag: &str) -> bool {
        self.flags.split(' ').any(|it| it == flag)
    }

    fn check_show(&self, class: &str, top: &str, size: &str, tables: &[Table]) -> Value {
        let parts = self.lines("part", class);
        let pointers: Vec<_> =
            parts.iter().filter(|part| part[5] == "true").map(|part| part[3]).collect();
        let reports = self.ask(&format!("show {}", pointers.join(" "))).reports();
        assert_eq!(reports.len(), pointers.len());
        let object = &reports[0]["object"];
        for report in &reports {
            assert_eq!(
                (text(&report["verdict"]), &report["object"]),
                ("valid", object),
                "{report}"
            );
        }
        assert_eq!((text(&object["type"]), text(&object["address"])), (class, top));
        assert_eq!(
            object["size"],
            if self.has("-g") { json!(size.parse::<u64>().unwrap()) } else { json!(null) }
        );
        if self.has("-g") || !self.has("-fno-rtti") {
            let found = items(&object["subobjects"])
                .iter()
                .map(|it| format!("{} {} {}", text(&it["class"]), it["offset"], it["virtual"]));
            let wanted = parts
                .iter()
                .map(|part| format!("{} {} {}", part[2], hex(part[3]) - hex(top), part[4]));
            assert_eq!(found.collect::<BTreeSet<_>>(), wanted.collect());
        }
        let mut offsets: Vec<_> = tables.iter().map(|table| table.offset).collect();
        offsets.sort_unstable();
        assert_eq!(each(&object["vtables"], "offset"), json!(offsets));
        for table in tables {
            self.check_table(
                items(&object["vtables"]).iter().find(|it| it["offset"] == table.offset).unwrap(),
                table,
                tables,
            );
        }
        object.clone()
    }

    fn check_table(&self, found: &Value, wanted: &Table, all: &[Table]) {
        let stored = |table: &Table, at: i64| {
            table.offsets.iter().rev().nth((-at / self.entry_size - 3) as usize).cloned()
        };
        let known: Vec<_> =
            items(&found["offsets"]).iter().filter(|it| it["kind"] != "unknown").collect();
        for offset in &known {
            let own = (text(&offset["kind"]).to_owned(), offset["value"].as_i64().unwrap());
            assert_eq!(Some(own), stored(wanted, offset["at"].as_i64().unwrap()), "{found}");
        }
        let needed = wanted.offsets.iter().skip_while(|it| **it == ("vcall".into(), 0)).count();
        assert!(!self.has("-g") || known.len() >= needed, "{found}");

        let slots = items(&found["slots"]);
        let is_reachable = |slot: &layout_dump::Slot| !slot.is_unused && !slot.adjusts_result;
        let reachable = wanted.slots.iter().rposition(is_reachable).map_or(0, |last| last + 1);
        assert!((reachable..=wanted.slots.len()).contains(&slots.len()), "{found}");
        for (slot, wanted_slot) in slots.iter().zip(&wanted.slots).filter(|(_, it)| !it.is_unused) {
            let holder = all.iter().find(|it| it.offset == wanted.offset + wanted_slot.fixed);
            let total = wanted_slot.fixed
                + wanted_slot.vcall_at.map_or(0, |at| stored(holder.unwrap(), at).unwrap().1);
            // g++ leaves null a covariant slot that no call reaches.
            let is_unused = slot["kind"] == "null" && wanted_slot.adjusts_result;
            let is_decodable = self.has("-O0") && total != 0 && !wanted_slot.adjusts_result;
            if is_unused || (self.has("-s") && slot["kind"] == "unknown" && !is_decodable) {
                continue;
            }
            // An optimiser may use a base's identical destructor.
            let is_destructor =
                wanted_slot.function.contains('~') && slot["destructor"].is_string();
            let name = if self.has("-s") { json!(null) } else { json!(wanted_slot.function) };
            assert!(slot["function"] == name || is_destructor, "{slot} should be {wanted_slot:?}");
            assert_eq!(slot["thunk"]["this_total"].as_i64().unwrap_or(0), total, "{slot}");
            assert_eq!(slot["thunk"]["return"].is_object(), wanted_slot.adjusts_result, "{slot}");
        }
    }

    fn check_layout(&self, class: &str, top: &str, size: &str) {
        let layout = self.ask(&format!("layout {top}")).report();
        let members = items(&layout["entries"]).iter().filter(|it| it["kind"] == "member");
        let found: BTreeSet<_> = members
            .map(|it| format!("{} {} {}", it["offset"], it["size"], text(&it["name"])))
            .collect();
        let wanted = self
            .lines("field", class)
            .into_iter()
            .map(|it| format!("{} {} {}", hex(it[2]) - hex(top), it[3], it[4]));
        assert_eq!(found, wanted.collect());
        let mut next = 0;
        for entry in items(&layout["entries"]).iter().filter(|it| it["kind"] != "base") {
            assert_eq!(entry["offset"], next, "every byte comes once: {layout}");
            next += entry["size"].as_u64().unwrap();
        }
        assert_eq!(next.to_string(), size);
    }

    fn check_calls(&self, class: &str) {
        for call in self.lines("call", class).iter().step_by(3) {
            let report = self.ask(&format!("call {} {}::{}", call[2], call[3], call[4])).report();
            assert_eq!([text(&report["function"]), text(&report["this"])], call[5..], "{call:?}");
        }
    }

    fn check_class(&self, class: &str, shown: &Value) {
        let outline = |object: &Value| {
            let slot = |it: &Value| {
                json!([
                    it["kind"],
                    it["function"],
                    it["place"],
                    it["thunk"]["this_total"],
                    it["origin"]
                ])
            };
            let table = |it: &Value| {
                json!([
                    it["offset"],
                    it["classes"],
                    it["offsets"],
                    items(&it["slots"]).iter().map(slot).collect::<Value>()
                ])
            };
            json!([
                object["size"],
                object["subobjects"],
                items(&object["vtables"]).iter().map(table).collect::<Value>()
            ])
        };
        let in_file = self.dump.lab.vtbl(&format!("class {class} --json --exe program")).report();
        assert_eq!(outline(&in_file["object"]), outline(shown));
    }
}

fn check(compiler: &str, flags: &str) {
    let target = compiler.strip_suffix("-g++");
    let relative = flags.split(' ').find(|flag| flag.contains("relative-c++")).unwrap_or_default();
    let first_seed = flags.bytes().chain(compiler.bytes()).map(u64::from).sum::<u64>() * 1000;
    for seed in (first_seed..).take(std::env::var("VTBL_SEEDS").map_or(2, |it| it.parse().unwrap()))
    {
        println!("seed {seed}");
        let lab = Lab::new();
        lab.write("main.cpp", Hierarchy::new(seed).source());
        let for_target = target.map(|it| format!("--target={it}")).unwrap_or_default();
        let classes = layout_dump::parse(&lab.run(&format!(
            "{CLANG} {for_target} {relative} -w -S -emit-llvm -Xclang -fdump-vtable-layouts \
             main.cpp"
        )));
        lab.run(&format!("{compiler} {flags} -w main.cpp -o program"));
        let is_narrow =
            !relative.is_empty() || compiler.starts_with("i686") || compiler.starts_with("arm");
        let case = Case {
            dump: target
                .map_or_else(|| lab.dump("./program"), |it| lab.dump_foreign(it, "./program")),
            flags,
            source: target
                .map(|it| format!("--exe program --sysroot /usr/{it}"))
                .unwrap_or_default(),
            entry_size: if is_narrow { 4 } else { 8 },
        };
        for object in case.dump.printed.lines().filter(|words| words[0] == "object") {
            let (class, top, size) = (object[1], object[2], object[3]);
            println!("class {class}");
            let shown = case.check_show(class, top, size, &classes[class]);
            if case.has("-g") {
                case.check_layout(class, top, size);
                case.check_calls(class);
            }
            if case.has("-g") || !case.has("-fno-rtti") {
                case.check_class(class, &shown);
            }
        }
    }
}

macro_rules! builds {
    ($($name:ident: $compiler:expr, $flags:expr;)*) => {
        $(#[test] fn $name() { check($compiler, $flags); })*
    };
}

builds! {
    gcc: "g++", "-O0 -g";
    gcc_optimised: "g++", "-O2 -g";
    gcc_symbols_only: "g++", "-O2";
    gcc_fixed_address: "g++", "-O2 -g -fno-pie -no-pie";
    gcc_static: "g++", "-O1 -g -static";
    gcc_lto: "g++", "-O2 -g -flto -fvisibility=hidden";
    gcc_mold: "g++", "-O1 -g -fuse-ld=mold";
    gcc_without_rtti: "g++", "-O1 -g -fno-rtti";
    clang: CLANG, "-O0 -g -fstandalone-debug";
    clang_libcxx: CLANG, "-O2 -g -fstandalone-debug -stdlib=libc++ -fuse-ld=lld";
    clang_lto: CLANG, "-O2 -flto -fuse-ld=lld";
    clang_folded: CLANG, "-O2 -g -fstandalone-debug -ffunction-sections -fuse-ld=lld -Wl,--icf=all";
    clang_symbols_without_rtti: CLANG, "-O2 -fno-rtti";
    clang_relative: CLANG, "-O1 -g -fstandalone-debug -fuse-ld=lld -fexperimental-relative-c++-abi-vtables";
    stripped_folded: CLANG, "-O1 -s -ffunction-sections -fdata-sections -fuse-ld=lld -Wl,--icf=all,--gc-sections";
    stripped_lto: "g++", "-O2 -s -flto";
    stripped: "g++", "-O0 -s";
    stripped_optimised: "g++", "-O2 -s";
    stripped_fixed_address: "g++", "-O0 -s -fno-pie -no-pie";
    stripped_clang_relr: CLANG, "-O0 -s -fuse-ld=lld -Wl,-z,pack-relative-relocs";
    aarch64: "aarch64-linux-gnu-g++", "-O1 -g";
    aarch64_stripped_signed: "aarch64-linux-gnu-g++", "-O0 -s -mbranch-protection=standard";
    i686_stripped: "i686-linux-gnu-g++", "-O0 -s";
    arm_thumb: "arm-linux-gnueabihf-g++", "-O1 -g -mthumb";
    s390x: "s390x-linux-gnu-g++", "-O1 -g";
}
