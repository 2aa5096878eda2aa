//! One hierarchy, built and dumped, with all that the compiler and the program say of it.

use std::collections::BTreeMap;

use regex::Regex;

use crate::builds::Build;
use crate::model::Hierarchy;
use crate::support::{Dump, Lab};
use crate::{layout_dump, source};

pub struct Case<'a> {
    pub build: Build,
    pub hierarchy: Hierarchy,
    pub dump: Dump<'a>,
    /// Each class's name, as `c++filt` spells it.
    pub names: BTreeMap<usize, String>,
    pub layouts: BTreeMap<usize, Vec<layout_dump::Table>>,
}

impl<'a> Case<'a> {
    pub fn new(lab: &'a Lab, build: Build, seed: u64) -> Self {
        let hierarchy = Hierarchy::random(seed);
        let program = source::program(&hierarchy);
        println!("seed {seed} gives these classes:\n{}", program.split("int main").next().unwrap());
        lab.write("main.cpp", program);

        let layouts = layout_dump::parse(&lab.run(&build.layout_dump_command()));
        let names = class_names(lab);
        let longest_table = layouts.values().flatten().map(|table| table.slots.len()).max();
        lab.run(&build.command());
        let line = format!("./program {}", longest_table.unwrap_or(0));
        Self { build, hierarchy, dump: lab.dump_built_by(build.compiler, &line), names, layouts }
    }

    /// A method's name, as `c++filt` spells it.
    pub fn function_name(&self, class: usize, method: &str) -> String {
        format!("{}::{method}()", self.names[&class])
    }
}

/// Reads the classes' names from the functions `spelling_of_3(Type3*)` in clang's output.
fn class_names(lab: &Lab) -> BTreeMap<usize, String> {
    let code = lab.read_text("main.ll");
    let mangled = Regex::new(r"_Z\d+spelling_of_\w+").unwrap();
    let symbols: Vec<&str> = mangled.find_iter(&code).map(|found| found.as_str()).collect();
    let functions = lab.run(&format!("c++filt {}", symbols.join(" ")));

    let demangled = Regex::new(r"spelling_of_(?<number>\d+)\((?<name>.*)\*\)").unwrap();
    demangled
        .captures_iter(&functions)
        .map(|found| (found["number"].parse().unwrap(), found["name"].to_owned()))
        .collect()
}
