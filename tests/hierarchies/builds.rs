//! A way to compile a hierarchy, and the evidence that it leaves in the program.

use crate::support::{CLANG, cross_target};

const RELATIVE_VTABLES: &str = "-fexperimental-relative-c++-abi-vtables";

#[derive(Clone, Copy)]
pub struct Build {
    pub compiler: &'static str,
    pub flags: &'static str,
}

impl Build {
    fn has_flag(self, flag: &str) -> bool {
        self.flags.split(' ').any(|word| word == flag)
    }

    pub fn has_debug_info(self) -> bool {
        self.has_flag("-g")
    }

    pub fn has_symbols(self) -> bool {
        !self.has_flag("-s")
    }

    pub fn has_rtti(self) -> bool {
        !self.has_flag("-fno-rtti")
    }

    /// A symbol names only the class itself.
    pub fn knows_bases(self) -> bool {
        self.has_rtti() || self.has_debug_info()
    }

    pub fn is_clang(self) -> bool {
        self.compiler == CLANG
    }

    pub fn is_optimised(self) -> bool {
        !self.has_flag("-O0")
    }

    pub fn folds_identical_code(self) -> bool {
        self.flags.contains("--icf=all")
    }

    /// Whether LLVM may make each table of a group a constant of its own, with no symbol.
    pub fn splits_groups(self) -> bool {
        self.has_flag("-flto")
            && (self.has_flag("-fwhole-program-vtables") || self.has_flag("-fsanitize=cfi-vcall"))
    }

    pub fn empties_unused_slots(self) -> bool {
        self.has_flag("-fvirtual-function-elimination")
    }

    pub fn is_static(self) -> bool {
        self.has_flag("-static")
    }

    pub fn has_relative_vtables(self) -> bool {
        self.has_flag(RELATIVE_VTABLES)
    }

    /// The size in bytes of a vtable's entries.
    pub fn entry_size(self) -> i64 {
        let is_32_bit = self.compiler.starts_with("i686") || self.compiler.starts_with("arm");
        if is_32_bit || self.has_relative_vtables() { 4 } else { 8 }
    }

    /// Each build has seeds of its own, so that together they try many hierarchies.
    pub fn first_seed(self) -> u64 {
        self.flags.bytes().chain(self.compiler.bytes()).map(u64::from).sum::<u64>() * 1000
    }

    /// The command that builds `program` from `main.cpp`.
    pub fn command(self) -> String {
        let define = if self.has_relative_vtables() { "-DRELATIVE_VTABLES" } else { "" };
        format!("{} {} {define} -w main.cpp -o program", self.compiler, self.flags)
    }

    /// The command that has clang print the same build's layouts, and write `main.ll`.
    pub fn layout_dump_command(self) -> String {
        let mut command =
            format!("{CLANG} -w -S -emit-llvm -Xclang -fdump-vtable-layouts main.cpp");
        if let Some(target) = cross_target(self.compiler) {
            command += &format!(" --target={target}");
        }
        if self.has_relative_vtables() {
            command += &format!(" {RELATIVE_VTABLES}");
        }
        command
    }
}
