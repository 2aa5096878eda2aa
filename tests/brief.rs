//! `--brief`, which folds inherited slots.

mod support;

use support::*;

#[test]
fn only_inherited_slots_are_folded() {
    for compiler in ["g++ -g", "g++", CLANG] {
        let lab = Lab::built(compiler, "widget.cpp");
        let dump = lab.dump("./program");
        let show = format!("show {}", dump.printed.get("panel"));
        for command in [&show, "class Panel"] {
            let view = dump.vtbl(&format!("{command} --brief")).stdout;
            for words in [
                "[0-3] 4 inherited from Object, Widget\n",
                "[4]  Panel::paint()",
                "[5-6] 2 inherited from Widget\n",
                "pure virtual",
                "[8-9] 2 inherited from Widget\n",
                "[0-2] 3 inherited from Device\n",
            ] {
                assert_contains(&view, words);
            }
            let json = format!("{command} --json");
            assert_eq!(dump.vtbl(&format!("{json} --brief")).report(), dump.vtbl(&json).report());
        }
    }
}

#[test]
fn slots_of_unknown_origin_stay() {
    let lab = Lab::built("g++ -s", "widget.cpp");
    let view = lab.vtbl("class Panel program --brief").stdout;
    assert_lacks(&view, "inherited");
    assert_contains(&view, "[9]");
}

#[test]
fn a_slot_that_was_patched_stays() {
    let lab = Lab::built("g++ -g", "widget.cpp");
    // Slot 2 of the object's table gets the function of a class that is no base of Panel.
    let patch = "set var (*(void***)this)[2] = (void*)'Dialog::size()'";
    let view = lab.gdb("program", &["break finish", "run", "up", patch, "vtbl --brief this"]).all();
    assert_contains(&view, "[0-1] 2 inherited from Object\n");
    assert_contains(&view, "[2]  ");
}
