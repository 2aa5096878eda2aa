//! Containers, wrappers and locals, in real gdb and real lldb, with both standard libraries.

mod support;

use support::*;

/// The class `Bag` is a pointer to some `Shape*`, and their number.
const GDB_PRINTER: &str = r#"
import gdb
class BagPrinter:
    def __init__(self, bag): self.bag = bag
    def children(self):
        items = self.bag["items"].cast(gdb.lookup_type("Shape").pointer().pointer())
        return ((str(index), items[index]) for index in range(int(self.bag["count"])))
gdb.pretty_printers.append(lambda value: BagPrinter(value) if value.type.tag == "Bag" else None)
"#;
const LLDB_PRINTER: &str = r#"
class BagPrinter:
    def __init__(self, bag, _): self.bag = bag
    def num_children(self): return self.bag.GetChildMemberWithName("count").unsigned
    def get_child_at_index(self, index):
        item = self.bag.target.FindFirstType("Shape").GetPointerType()
        start = self.bag.GetChildMemberWithName("items").unsigned
        return self.bag.CreateValueFromAddress(str(index), start + index * item.size, item)
"#;

/// Commands for the frame of `main`, and what each must print.
const VIEWS: [(&str, &str); 14] = [
    ("vtbl none", ", and is empty"),
    ("vtbl million --limit 3", " of 1,000\n  [0]  0x"),
    ("vtbl long_map --limit 7", "Of the first 7 objects: 7 Circle."),
    ("vtbl long_list --limit 0", "In all: 1,000 Circle."),
    ("vtbl absurd", "`absurd` is not initialized, or is damaged: its size is impossible"),
    ("vtbl cyclic", "`cyclic` is not initialized, or is damaged: its nodes do not link up"),
    ("vtbl map_end", "`map_end` is an iterator that points at no element"),
    ("vtbl shapes[2]", "`shapes` has no element [2] among its 2"),
    ("vtbl shapes[0].get()", "shapes[0].get() is a Shape* that points"),
    ("vtbl layout array", "name one, such as `array[0]`"),
    ("vtbl number", "int has no vptr"),
    ("vtbl dead->id", "has lost its last owner"),
    ("vtbl hidden", "`hidden` has a layout that vtbl does not know"),
    ("vtbl bag", "bag is a Bag of 2\n"),
];

fn check(debugger: Debugger, lab: &Lab, arguments: &str, setup: &[&str]) {
    let listed = lab.read_text("expected");
    let mut typed: Vec<_> = listed.lines().filter_map(|line| line.split(' ').next()).collect();
    typed.dedup();
    let shows: Vec<_> = typed.iter().map(|typed| format!("vtbl --json {typed}")).collect();

    let mut commands = setup.to_vec();
    commands.extend(match debugger {
        Debugger::Gdb => &["source gdb_printer.py"][..],
        Debugger::Lldb => &[
            "command script import lldb_printer.py",
            "type synthetic add Bag -l lldb_printer.BagPrinter",
        ],
    });
    commands.extend(["up", "vtbl locals", "up", "vtbl code"]);
    commands.extend(shows.iter().map(String::as_str));
    commands.extend(VIEWS.map(|(command, _)| command));
    let output = match debugger {
        Debugger::Gdb => lab.gdb(arguments, &commands),
        Debugger::Lldb => lab.lldb(arguments, &commands),
    };

    // A live run has just written the file anew.
    let expected = lab.read_text("expected");
    for (report, line) in output.exactly(expected.lines().count()).iter().zip(expected.lines()) {
        let [_, expression, address, what] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("the program printed {line:?}");
        };
        assert_fields(report, json!({"expression": expression, "address": address}));
        if what.starts_with(char::is_uppercase) {
            assert_fields(report, json!({"verdict": "valid", "object": {"type": what}}));
        } else {
            assert_fields(report, json!({"verdict": what}));
        }
    }
    for (_, words) in VIEWS {
        assert_contains(&output.all(), words);
    }
    output.assert_prints("generic_error_category");
    let locals = regex::Regex::new(
        r"argument +0x\w+ +Circle
square +0x\w+ +Square
some +3 objects: 2 Circle, 1 Square
twice +0x\w+ +Circle +\(shadowed\)
twice +0x\w+ +Square

Not set yet: later, later_list",
    );
    assert!(locals.unwrap().is_match(&output.stdout), "wrong locals in {output}");
}

fn check_everywhere(compiler: &str) {
    let lab = Lab::built(&format!("{compiler} -g -std=c++20"), "containers.cpp");
    lab.write("gdb_printer.py", GDB_PRINTER);
    lab.write("lldb_printer.py", LLDB_PRINTER);
    lab.gdb("program", &["break stop", "run", "gcore core"]);
    check(Debugger::Gdb, &lab, "program core", &[]);
    check(Debugger::Lldb, &lab, "program -c core", &[]);
    for debugger in Debugger::BOTH {
        check(debugger, &lab, "program", &["b stop", "run"]);
    }
}

#[test]
fn containers_and_wrappers_of_libstdcxx() {
    check_everywhere("g++");
}

#[test]
fn containers_and_wrappers_of_libcxx() {
    check_everywhere("clang++-19 -stdlib=libc++");
}

#[test]
fn locals_are_found_in_registers() {
    let lab = Lab::built("clang++-19 -g -O2", "registers.cpp");
    for debugger in Debugger::BOTH {
        let output = debugger.run(&lab, &["b stop", "run", "up", "vtbl locals --json"]);
        for (report, name) in output.exactly(2).iter().zip(["argument", "owner"]) {
            let wanted =
                json!({"expression": name, "verdict": "valid", "object": {"type": "Shape"}});
            assert_fields(report, wanted);
        }
    }
}

#[test]
fn locals_is_refused_in_the_shell() {
    Lab::new().vtbl("locals").assert_refused("vtbl gdb");
}

#[test]
fn json_says_when_it_stops_at_the_limit() {
    let lab = Lab::built("g++ -g -std=c++20", "containers.cpp");
    let commands = ["b stop", "run", "up 2", "vtbl --json --limit 2 long_list"];
    for debugger in Debugger::BOTH {
        let reports = debugger.run(&lab, &commands).exactly(2);
        assert_contains(&reports[1]["notes"].to_string(), "long_list may hold more objects");
    }
}
