//! Seeded random class hierarchies, as a C++ program that reports on its own objects.
//!
//! It prints these lines and aborts:
//!   object CLASS ADDRESS SIZE
//!   part CLASS BASE ADDRESS IS_VIRTUAL HAS_VPTR
//!   field CLASS ADDRESS SIZE NAME
//!   call CLASS POINTER BASE METHOD FUNCTION THIS

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

struct Class {
    /// Each with whether it is virtual.
    bases: Vec<(usize, bool)>,
    has_destructor: bool,
    /// By name. Those that start with `c` have a covariant result.
    methods: BTreeSet<String>,
    fields: Vec<&'static str>,
}

/// A subobject: the classes on one way to it, and whether it is a virtual base.
type Part = (Vec<usize>, bool);

pub struct Hierarchy(Vec<Class>);

impl Hierarchy {
    pub fn new(seed: u64) -> Self {
        let (mut random, mut all) = (fastrand::Rng::with_seed(seed), Self(Vec::new()));
        for own in 0..random.usize(7..12) {
            let types = ["char", "short", "int", "long", "double"];
            let fields = (0..random.usize(0..5) / 2).map(|_| types[random.usize(0..5)]).collect();
            all.0.push(Class {
                bases: Vec::new(),
                has_destructor: random.u8(0..3) == 0,
                methods: BTreeSet::new(),
                fields,
            });
            for _ in 0..random.usize(0..4).min(own) {
                all.0[own].bases.push((random.usize(0..own), random.u8(0..5) < 2));
                let parts = all.parts(own);
                let instances = |base: usize| {
                    parts.iter().filter(|(path, _)| path.last() == Some(&base)).count()
                };
                let bases = &all.0[own].bases;
                let is_repeated =
                    bases.iter().filter(|it| it.0 == bases[bases.len() - 1].0).count() > 1;
                if parts.len() > 12
                    || is_repeated
                    || bases.iter().any(|(base, _)| instances(*base) > 1)
                {
                    all.0[own].bases.pop();
                }
            }
            let mut sources = BTreeMap::<String, usize>::new();
            for method in all.0[own].bases.iter().flat_map(|(base, _)| all.methods(*base)) {
                *sources.entry(method).or_default() += 1;
            }
            // A method that comes through two bases needs one final overrider.
            let overrides =
                sources.into_iter().filter(|(_, count)| *count > 1 || random.u8(0..3) == 0);
            all.0[own].methods = overrides.map(|(method, _)| method).collect();
            for number in 0..random.usize(0..6) / 2 {
                all.0[own].methods.insert(format!(
                    "{}{own}x{number}",
                    if random.u8(0..6) == 0 { 'c' } else { 'm' }
                ));
            }
        }
        all
    }

    fn methods(&self, class: usize) -> BTreeSet<String> {
        let inherited = self.0[class].bases.iter().flat_map(|(base, _)| self.methods(*base));
        inherited.chain(self.0[class].methods.iter().cloned()).collect()
    }

    fn is_dynamic(&self, class: usize) -> bool {
        let own = &self.0[class];
        own.has_destructor
            || !own.methods.is_empty()
            || own.bases.iter().any(|(base, shared)| *shared || self.is_dynamic(*base))
    }

    fn parts(&self, class: usize) -> Vec<Part> {
        let (mut parts, mut next) = (vec![(vec![class], false)], 0);
        while let Some((path, _)) = parts.get(next).cloned() {
            for &(base, is_virtual) in &self.0[path[path.len() - 1]].bases {
                if !(is_virtual
                    && parts.iter().any(|(path, shared)| *shared && path.last() == Some(&base)))
                {
                    parts.push(([&path[..], &[base]].concat(), is_virtual));
                }
            }
            next += 1;
        }
        parts
    }

    pub fn source(&self) -> String {
        let mut out = String::from(
            "#include <stdio.h>\n#include <stdlib.h>\nconst char* ran; const void* \
             received;\nstruct Pad { virtual ~Pad() {} }; struct Plain { virtual ~Plain() {} \
             };\nstruct Rich : Pad, Plain {} rich;\ntemplate <class T> T* hidden(T* p) { asm \
             volatile(\"\" : \"+r\"(p)); return p; }\n",
        );
        for (own, class) in self.0.iter().enumerate() {
            let base = |(base, shared): &(usize, bool)| {
                format!("{}K{base}", if *shared { "virtual " } else { "" })
            };
            let bases = class.bases.iter().map(base).collect::<Vec<_>>().join(", ");
            writeln!(out, "struct K{own} {} {bases} {{", if bases.is_empty() { "" } else { ":" })
                .unwrap();
            for method in &class.methods {
                let (result, value) = match method.strip_prefix('c') {
                    None => ("void", ""),
                    Some(rest) if rest.starts_with(&format!("{own}x")) => ("Plain*", "&rich"),
                    Some(_) => ("Rich*", "&rich"),
                };
                writeln!(
                    out,
                    "  virtual {result} {method}() {{ ran = \"K{own}::{method}()\"; received = \
                     this; return {value}; }}"
                )
                .unwrap();
            }
            out += &if class.has_destructor {
                format!("  virtual ~K{own}() {{ ran = \"~K{own}\"; }}\n")
            } else {
                String::new()
            };
            class
                .fields
                .iter()
                .enumerate()
                .for_each(|(at, kind)| writeln!(out, "  {kind} f{own}x{at} = 1;").unwrap());
            out += "};\n";
        }
        out += "int main() {\n";
        for own in (0..self.0.len()).filter(|it| self.is_dynamic(*it)) {
            writeln!(
                out,
                "  auto* o{own} = hidden(new K{own}); printf(\"object K{own} %p %zu\\n\", o{own}, \
                 sizeof *o{own});"
            )
            .unwrap();
            for (path, is_virtual) in self.parts(own) {
                let (base, pointer) = (
                    path[path.len() - 1],
                    path.iter().fold(format!("o{own}"), |inner, to| {
                        format!("static_cast<K{to}*>({inner})")
                    }),
                );
                writeln!(
                    out,
                    "  {{ K{base}* p = hidden({pointer}); printf(\"part K{own} K{base} %p \
                     {is_virtual} {}\\n\", p);",
                    self.is_dynamic(base)
                )
                .unwrap();
                for field in (0..self.0[base].fields.len()).map(|at| format!("f{base}x{at}")) {
                    writeln!(
                        out,
                        "    printf(\"field K{own} %p %zu {field}\\n\", &p->{field}, sizeof \
                         p->{field});"
                    )
                    .unwrap();
                }
                for method in &self.0[base].methods {
                    writeln!(
                        out,
                        "    p->{method}(); printf(\"call K{own} %p K{base} {method} %s %p\\n\", \
                         p, ran, received);"
                    )
                    .unwrap();
                }
                out += "  }\n";
            }
        }
        out + "  fflush(stdout); abort();\n}\n"
    }
}
