//! Seeded random hierarchies: `show` against clang's layout dump and the program's own memory,
//! `layout` and `call` against what the program saw, and `class` against `show`.
//! VTBL_SEEDS=N tries N of them in each build.

#[path = "../support/mod.rs"]
mod support;

mod builds;
mod case;
mod commands;
mod layout_dump;
mod model;
mod observed;
mod slots;
mod source;
mod tables;

use builds::Build;
use case::Case;
use support::*;

fn check_build(build: Build) {
    for seed in (build.first_seed()..).take(repetitions("VTBL_SEEDS", 2) as usize) {
        let lab = Lab::with(&["hierarchy.h"]);
        let case = Case::new(&lab, build, seed);
        for object in observed::parse(&case.dump.printed) {
            println!("checking {} of seed {seed}", case.names[&object.class]);
            check_object(&case, &object);
        }
    }
}

fn check_object(case: &Case, object: &observed::Object) {
    let reports = commands::show_through_each_vptr(case, object);
    if commands::shares_vtable_with_others(case, object, &reports[0]) {
        return;
    }
    commands::check_show(case, object, &reports);
    if case.build.has_debug_info() {
        commands::check_layout(case, object);
        commands::check_calls(case, object);
    }
    commands::check_class(case, object, &reports[0]["object"]);
}

macro_rules! builds {
    ($($name:ident: $compiler:expr, $flags:expr;)*) => {
        $(#[test] fn $name() { check_build(Build { compiler: $compiler, flags: $flags }); })*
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
    clang_cfi: CLANG, "-O2 -g -fstandalone-debug -flto -fuse-ld=lld -fvisibility=hidden -fsanitize=cfi-vcall -fno-sanitize-ignorelist";
    clang_thin_cfi: CLANG, "-O1 -flto=thin -fuse-ld=lld -fvisibility=hidden -fsanitize=cfi-vcall -fno-sanitize-ignorelist";
    stripped_cfi: CLANG, "-O2 -s -flto -fuse-ld=lld -fvisibility=hidden -fsanitize=cfi-vcall -fno-sanitize-ignorelist";
    clang_whole_program: CLANG, "-O2 -flto -fuse-ld=lld -fvisibility=hidden -fwhole-program-vtables";
    clang_emptied_slots: CLANG, "-O2 -g -fstandalone-debug -flto -fuse-ld=lld -fvisibility=hidden -fwhole-program-vtables -fvirtual-function-elimination";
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
