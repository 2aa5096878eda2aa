//! Names in reports are spelt as `c++filt` spells them.

mod support;

use serde_json::json;
use support::*;

/// Forms that libstdc++ does not export, and on which demanglers differ.
const AWKWARD_SYMBOLS: [&str; 6] = [
    "_ZN1AILj26ELln3EJEE1fEv",
    "_ZN7GrößeD0Ev",
    "_ZN1AIXadL_ZN1B1gEiEEE1fEv",
    "_ZN1A1fESt8functionIFN1B1CEiEE",
    "_ZZ4makeIiEDaT_EN5Local1fEv",
    "_ZNK10__cxxabiv117__class_type_info11__do_upcastEPKS0_PKvRNS0_15__upcast_resultE",
];

/// The type names and deleting destructors that libstdc++ exports.
fn standard_symbols(lab: &Lab) -> Vec<String> {
    let library = lab.run("g++ -print-file-name=libstdc++.so");
    let exported = lab.run(&format!("nm -D --defined-only --without-symbol-versions -j {library}"));
    let mut symbols: Vec<String> = exported
        .lines()
        .filter(|symbol| symbol.starts_with("_ZTS") || symbol.ends_with("D0Ev"))
        .map(String::from)
        .collect();
    symbols.sort();
    symbols.dedup();
    symbols
}

/// A program that gives each symbol to a function, and prints for each an object whose table holds
/// only that function. `show` names the entries of such a table whatever class they belong to.
fn program_with_functions_named(symbols: &[String]) -> String {
    let mut functions = String::new();
    let mut list = String::new();
    for (index, symbol) in symbols.iter().enumerate() {
        functions += &format!("static void function{index}() asm(\"{symbol}\");\n");
        functions += &format!("static void function{index}() {{}}\n");
        list += &format!("(void*)function{index}, ");
    }
    format!(
        r#"#include "report.h"
        {functions}
        void* functions[] = {{{list}}};
        int main() {{
          for (void* function : functions) print("object", new void*(new void*[2]{{function}}));
          finish();
        }}"#
    )
}

#[test]
fn names_are_spelt_as_cxxfilt_spells_them() {
    let lab = Lab::with(&[]);
    let mut symbols = standard_symbols(&lab);
    assert!(symbols.len() > 100, "libstdc++ should export hundreds, but nm gave {symbols:?}");
    symbols.extend(AWKWARD_SYMBOLS.map(String::from));
    lab.write("main.cpp", program_with_functions_named(&symbols));
    lab.run("g++ main.cpp -o program");

    let dump = lab.dump("./program");
    let reports = dump.show_all(&dump.printed.all("object"));
    assert_eq!(reports.len(), symbols.len(), "one report for each symbol");

    let spellings = lab.run(&format!("c++filt {}", symbols.join(" ")));
    for ((symbol, spelling), report) in symbols.iter().zip(spellings.lines()).zip(&reports) {
        assert_eq!(report["table"][0]["function"], spelling, "the spelling of {symbol}");
    }
}

#[test]
fn class_names_are_spelt_as_cxxfilt_spells_them() {
    for compiler in ["g++ -std=c++17", "clang++-19 -std=c++17 -stdlib=libc++"] {
        let lab = Lab::built(compiler, "names.cpp");
        let symbols = lab.run("nm --defined-only -j program");
        let vtables = symbols.lines().filter_map(|symbol| symbol.strip_prefix("_ZTV"));
        let types: Vec<_> = vtables.filter(|name| !name.contains("cxxabi")).collect();
        let spellings = lab.run(&format!("c++filt --types {}", types.join(" ")));
        let mut wanted: Vec<_> = spellings.lines().collect();
        wanted.sort();
        assert!(wanted.len() >= 10, "{compiler} made only {wanted:?}");

        let listing = lab.vtbl("class --exe program --json").report();
        assert_eq!(each(&listing["classes"], "type"), json!(wanted), "{compiler}");

        let filter = lab.vtbl("class Filter --exe program");
        filter.assert_prints("put(float _Complex, int (&) [2][3])");
        let by_character = lab.vtbl(r#"class "Value<'x'>" --exe program --json"#).report();
        assert_eq!(by_character["object"]["type"], "Value<(char)120>");
    }
}

#[test]
fn a_class_in_a_module_is_found_without_the_modules_name() {
    let lab = Lab::with(&["names_module.cppm", "names_importer.cpp"]);
    let compiler = "clang++-19 -std=c++20 -g";
    lab.run(&format!("{compiler} --precompile names_module.cppm -o shapes.pcm"));
    lab.run(&format!(
        "{compiler} -fmodule-file=geo.shapes=shapes.pcm names_importer.cpp shapes.pcm -o program"
    ));
    let dump = lab.dump("./program");

    let circle = dump.show("circle");
    assert_fields(&circle["object"], json!({"type": "geo::Circle@geo.shapes", "size": 24}));
    assert_eq!(functions(&circle, 0)[0], "geo::Circle@geo.shapes::area() const");

    for name in ["Circle", "geo::Circle", "geo::Circle@geo.shapes"] {
        let class = dump.vtbl(&format!("class {name} --json")).report();
        assert_eq!(class["object"]["type"], "geo::Circle@geo.shapes", "{name}");
    }
    dump.vtbl("find geo::Shape").assert_prints(dump.printed.all("circle")[0]);

    let in_gdb = lab.gdb(&format!("program {}", dump.core), &["vtbl --json named"]).report();
    assert_eq!(in_gdb["verdict"], "valid", "gdb's geo::Named is the module's");
}
