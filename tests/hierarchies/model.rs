//! Seeded random class hierarchies. A class is known by its number, and derives from lower ones.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use fastrand::Rng;

/// More would only make the programs slow to compile.
const MAX_SUBOBJECTS: usize = 12;
const FIELD_TYPES: [&str; 5] = ["char", "short", "int", "long", "double"];

pub const ANONYMOUS: &str = "";
const NAMESPACES: [&[&str]; 7] = [
    &[],
    &[],
    &["app"],
    &["app", "net"],
    &[ANONYMOUS],
    &["app", ANONYMOUS],
    &[ANONYMOUS, "detail"],
];

/// Compilers and demanglers spell most of these differently.
const TYPE_ARGUMENTS: [&str; 5] = ["int", "unsigned long", "const char*", "Rich", "void (*)(int)"];
const VALUE_ARGUMENTS: [ValueArgument; 5] = [
    ValueArgument { kind: "int", value: "-7", decoy: "7" },
    ValueArgument { kind: "unsigned long", value: "4", decoy: "40" },
    ValueArgument { kind: "bool", value: "true", decoy: "false" },
    ValueArgument { kind: "char", value: "'x'", decoy: "'y'" },
    ValueArgument { kind: "Colour", value: "Colour::green", decoy: "Colour::red" },
];

pub struct Hierarchy {
    pub classes: Vec<Class>,
}

pub struct Class {
    /// Outermost first.
    pub namespaces: &'static [&'static str],
    pub template: Option<Template>,
    pub bases: Vec<Base>,
    pub has_destructor: bool,
    /// Those that it declares, new or overriding.
    pub methods: BTreeMap<Method, Body>,
    /// The type of each.
    pub fields: Vec<&'static str>,
    /// Its functions may not be inlined, so even an optimiser leaves their thunks as thunks.
    pub forbids_inlining: bool,
}

/// The arguments of a class that is an instance of a template.
pub struct Template {
    pub type_argument: TypeArgument,
    pub value_argument: ValueArgument,
}

pub enum TypeArgument {
    Spelt(&'static str),
    Class(usize),
}

#[derive(Clone, Copy)]
pub struct ValueArgument {
    pub kind: &'static str,
    pub value: &'static str,
    /// The value of a second instance, which must not be taken for the first.
    pub decoy: &'static str,
}

#[derive(Clone, Copy)]
pub struct Base {
    pub class: usize,
    pub is_virtual: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Method {
    /// The class that declares it first.
    pub origin: usize,
    pub number: usize,
    pub is_covariant: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Body {
    Defined,
    Pure,
}

pub struct Subobject {
    pub class: usize,
    pub is_virtual: bool,
    /// The classes on one way to it, from the complete object's to its own.
    pub path: Vec<usize>,
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let prefix = if self.is_covariant { "covariant" } else { "method" };
        write!(formatter, "{prefix}{}_{}", self.origin, self.number)
    }
}

fn one_in(count: u8, random: &mut Rng) -> bool {
    random.u8(0..count) == 0
}

fn pick<Item: Copy>(choices: &[Item], random: &mut Rng) -> Item {
    choices[random.usize(0..choices.len())]
}

impl Template {
    fn random(own: usize, random: &mut Rng) -> Self {
        let type_argument = if own > 0 && one_in(3, random) {
            TypeArgument::Class(random.usize(0..own))
        } else {
            TypeArgument::Spelt(pick(&TYPE_ARGUMENTS, random))
        };
        Self { type_argument, value_argument: pick(&VALUE_ARGUMENTS, random) }
    }
}

impl Class {
    /// A class with no bases or methods yet. Many are empty, since those make layouts tricky.
    fn random(own: usize, random: &mut Rng) -> Self {
        let field_count = pick(&[0, 0, 1, 1, 2], random);
        Self {
            namespaces: pick(&NAMESPACES, random),
            template: one_in(3, random).then(|| Template::random(own, random)),
            bases: Vec::new(),
            has_destructor: one_in(3, random),
            methods: BTreeMap::new(),
            fields: (0..field_count).map(|_| pick(&FIELD_TYPES, random)).collect(),
            forbids_inlining: random.bool(),
        }
    }
}

impl Hierarchy {
    pub fn random(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let mut hierarchy = Self { classes: Vec::new() };
        for own in 0..random.usize(7..12) {
            hierarchy.classes.push(Class::random(own, random));

            hierarchy.add_bases(own, random);
            hierarchy.add_methods(own, random);
        }
        hierarchy
    }

    fn add_bases(&mut self, own: usize, random: &mut Rng) {
        for _ in 0..random.usize(0..4).min(own) {
            let base = Base { class: random.usize(0..own), is_virtual: random.u8(0..5) < 2 };
            if self.classes[own].bases.iter().any(|known| known.class == base.class) {
                continue;
            }
            self.classes[own].bases.push(base);
            if self.subobjects(own).len() > MAX_SUBOBJECTS || self.has_ambiguous_direct_base(own) {
                self.classes[own].bases.pop();
            }
        }
    }

    /// No cast could reach such a base.
    fn has_ambiguous_direct_base(&self, class: usize) -> bool {
        let subobjects = self.subobjects(class);
        self.classes[class].bases.iter().any(|base| {
            subobjects.iter().filter(|subobject| subobject.class == base.class).count() > 1
        })
    }

    fn add_methods(&mut self, own: usize, random: &mut Rng) {
        let mut inherited_from = BTreeMap::<Method, usize>::new();
        for base in &self.classes[own].bases {
            for method in self.final_overriders(base.class).into_keys() {
                *inherited_from.entry(method).or_default() += 1;
            }
        }

        let methods = &mut self.classes[own].methods;
        for (method, base_count) in inherited_from {
            // A method that comes through two bases needs one final overrider.
            if base_count > 1 || one_in(3, random) {
                methods.insert(method, if one_in(20, random) { Body::Pure } else { Body::Defined });
            }
        }
        for number in 0..random.usize(0..3) {
            let method = Method { origin: own, number, is_covariant: one_in(6, random) };
            methods.insert(method, if one_in(8, random) { Body::Pure } else { Body::Defined });
        }
    }

    /// Every method of a class, own or inherited, with the body that a call on it would reach.
    pub fn final_overriders(&self, class: usize) -> BTreeMap<Method, Body> {
        let mut methods = BTreeMap::new();
        for base in &self.classes[class].bases {
            methods.extend(self.final_overriders(base.class));
        }
        methods.extend(&self.classes[class].methods);
        methods
    }

    pub fn is_abstract(&self, class: usize) -> bool {
        self.final_overriders(class).values().any(|body| *body == Body::Pure)
    }

    /// The class, and then those that its name has as template arguments, at any depth.
    pub fn classes_in_name(&self, class: usize) -> Vec<&Class> {
        let own = &self.classes[class];
        let mut classes = vec![own];
        if let Some(Template { type_argument: TypeArgument::Class(argument), .. }) = own.template {
            classes.extend(self.classes_in_name(argument));
        }
        classes
    }

    pub fn has_internal_linkage(&self, class: usize) -> bool {
        self.classes_in_name(class).iter().any(|named| named.namespaces.contains(&ANONYMOUS))
    }

    /// Whether it has a vptr.
    pub fn is_dynamic(&self, class: usize) -> bool {
        let own = &self.classes[class];
        own.has_destructor
            || !own.methods.is_empty()
            || own.bases.iter().any(|base| base.is_virtual || self.is_dynamic(base.class))
    }

    pub fn has_virtual_bases(&self, class: usize) -> bool {
        self.subobjects(class).iter().any(|subobject| subobject.is_virtual)
    }

    /// The complete object and then its bases, a virtual base once.
    pub fn subobjects(&self, class: usize) -> Vec<Subobject> {
        let mut subobjects = vec![Subobject { class, is_virtual: false, path: vec![class] }];
        let mut virtual_bases = BTreeSet::new();
        let mut next = 0;
        while next < subobjects.len() {
            for &Base { class, is_virtual } in &self.classes[subobjects[next].class].bases {
                if is_virtual && !virtual_bases.insert(class) {
                    continue;
                }
                let path = [&subobjects[next].path[..], &[class]].concat();
                subobjects.push(Subobject { class, is_virtual, path });
            }
            next += 1;
        }
        subobjects
    }
}
