//! `vtbl check` and `vtbl diff`.

mod support;
use support::*;

/// Each finding as "code class".
fn findings(output: &Output) -> Vec<String> {
    let mut found: Vec<_> = items(&output.report()["findings"])
        .iter()
        .map(|it| format!("{} {}", text(&it["code"]), text(&it["class"])))
        .collect();
    found.sort();
    found
}

#[test]
fn exactly_the_marked_classes_are_reported() {
    let lab = Lab::with(&["pitfalls.cpp"]);
    let source = std::fs::read_to_string(lab.path("pitfalls.cpp")).unwrap();
    let mut marked: Vec<_> =
        source.lines().filter_map(|line| line.strip_prefix("// expect: ")).collect();
    marked.sort_unstable();
    for compiler in [
        "clang++-19 -fstandalone-debug",
        "g++ -O2 -gz",
        "i686-linux-gnu-g++",
        "s390x-linux-gnu-g++",
        "g++",
    ] {
        lab.run(&format!("{compiler} -g -w -c pitfalls.cpp"));
        lab.run("ar rcS library.a pitfalls.o");
        for file in ["pitfalls.o", "library.a"] {
            let output = lab.vtbl(&format!("check --json {file}"));
            assert_eq!(
                (findings(&output), output.status),
                (marked.iter().map(|it| it.to_string()).collect(), Some(1)),
                "{compiler}"
            );
            assert_eq!(output.report()["findings"][3]["function"], "Shape::area()", "{compiler}");
        }
    }
    assert_view!("check", lab.vtbl("check pitfalls.o").stdout);
    lab.run("g++ -w -c pitfalls.cpp");
    assert!(
        lab.vtbl("check pitfalls.o")
            .stdout
            .contains("Not checked: non_virtual_destructor and hidden_virtual in pitfalls.o")
    );
}

#[test]
fn sound_code_raises_no_alarm() {
    let lab = Lab::with(&["objects.cpp", "twin.cpp", "shapes.h", "shapes.cpp", "gallery.cpp"]);
    lab.write("sound.cpp", "#include <exception>
        typedef unsigned long Count;
        struct Error : std::exception { const char* what() const noexcept override { return \"\"; } } error;
        namespace { struct Base { virtual ~Base() {} virtual void put(Count) {} virtual void get() {} };
          struct Same : Base { void put(unsigned long) {} } same;
          struct Using : Base { using Base::get; void get(int) {} } with_using; }
        struct Alone { virtual void run() {} } alone;");
    lab.run("g++ -g -w -c objects.cpp twin.cpp shapes.cpp gallery.cpp sound.cpp");
    for files in ["objects.o twin.o sound.o", "gallery.o shapes.o", "gallery.o"] {
        let output = lab.vtbl(&format!("check --json {files}"));
        assert_eq!((findings(&output), output.status), (vec![], Some(0)), "{files}");
    }
    let source = std::fs::read_to_string(lab.path("shapes.cpp")).unwrap();
    lab.write("shapes.cpp", source.replace("int Circle::sides() const { return 0; }", ""));
    lab.run("g++ -g -c shapes.cpp");
    assert_eq!(
        lab.vtbl("check --json gallery.o shapes.o").report()["findings"][0]["function"],
        "Circle::sides() const"
    );
}

const HOST: &str = r#"#include <dlfcn.h>
    #include "plugin.h"
    #include "report.h"
    struct Own : Codec { int open() override { return 4; } int decode() override { return 5; } };
    int main() {
      Codec* codec = ((Codec * (*)()) dlsym(dlopen("./plugin.so", RTLD_NOW), "make_codec"))();
      std::printf("cast %d\ndecoded %d\n", !!dynamic_cast<Codec*>((Codec*)opaque(new Own)), codec->decode());
      std::printf("same-type %d\n", *(const std::type_info*)((void***)(*(void***)codec)[-1])[2] == typeid(Codec));
      finish();
    }"#;

#[test]
fn modules_are_held_against_each_other() {
    for (compiler, version) in [
        ("g++", ""),
        ("g++", "-DNEWER"),
        ("g++ -O2 -g -femit-class-debug-always", "-DNEWER"),
        ("clang++-19 -stdlib=libc++", ""),
    ] {
        let lab = Lab::with(&["plugin.cpp"]);
        lab.write("host.cpp", format!("#include <typeinfo>\n{HOST}"));
        lab.run(&format!("{compiler} {version} -shared -fPIC plugin.cpp -o plugin.so"));
        lab.run(&format!("{compiler} host.cpp -o program"));
        let dump = lab.dump("./program");
        // The program itself has seen whether its call and its comparison went wrong.
        let faults = [
            (dump.printed.get("same-type") == "0", "duplicate_typeinfo Codec"),
            (dump.printed.get("decoded") != "3", "vtable_mismatch Codec"),
        ];
        let wanted: Vec<_> = faults.iter().filter(|it| it.0).map(|it| it.1).collect();
        assert_eq!(wanted.is_empty(), compiler == "g++" && version.is_empty());
        assert_eq!(findings(&dump.vtbl("check --json")), wanted, "{compiler} {version}");
    }
}

#[test]
fn diff_tells_what_an_old_caller_would_reach() {
    let lab = Lab::with(&["plugin.cpp"]);
    for flags in ["-g", "-O2", "-O2 -s", "-fno-rtti"] {
        lab.run(&format!("g++ {flags} -shared -fPIC plugin.cpp -o old.so"));
        lab.run(&format!("g++ {flags} -DNEWER -shared -fPIC plugin.cpp -o new.so"));
        let output = lab.vtbl("diff old.so new.so --json");
        let moved =
            "Zip::decode() moved from slot 3 to slot 4. An old caller now reaches Zip::flush().";
        assert!(
            output.status == Some(1) && output.stdout.contains(moved),
            "{flags}: {}",
            output.stdout
        );
        assert!(
            findings(&lab.vtbl("diff new.so old.so --json")).contains(&"slot_removed Zip".into())
        );
        assert_eq!(findings(&lab.vtbl("diff old.so old.so --json")), [""; 0]);
    }
}

#[test]
fn diff_fails_only_where_old_callers_break_or_may() {
    let lab = Lab::new();
    let build = |name: &str, flags: &str, first: &str, appended: &str| {
        lab.write("lib.cpp", format!("struct Pad {{ virtual ~Pad() {{}} {first} }}; struct Api {{ virtual int a() = 0; virtual ~Api() {{}} {appended} }};
            struct Impl : Pad, Api {{ int a() {{ return 1; }} }}; Api* make() {{ return new Impl; }}"));
        lab.run(&format!("g++ {flags} -shared -fPIC lib.cpp -o {name}"));
    };
    let appended = "virtual int b() { return 2; }";
    for (flags, first, added, wanted, status) in [
        ("", "", appended, "slot_added Api", 0),
        ("", "long grown;", "", "base_moved Impl", 1),
        ("-s -fvisibility=hidden -Wl,--no-gc-sections", "", appended, "slot_added Api", 1),
    ] {
        build("old.so", flags, "", "");
        build("new.so", flags, first, added);
        let output = lab.vtbl("diff old.so new.so --json");
        assert!(
            findings(&output).contains(&wanted.into()) && output.status == Some(status),
            "{}",
            output.stdout
        );
    }
}
