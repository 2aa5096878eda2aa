//! `hidden_virtual`: a method that has a base's virtual function's name, but overrides nothing.

use std::collections::BTreeSet;

use super::inputs::{Bases, Inputs, source_of};
use crate::abi::Definition;
use crate::debuginfo::Method;
use crate::names::MemberName;
use crate::report::defect::{Defect, SignatureDifference};
use crate::report::findings::Finding;

/// A method, with the class that declares it.
#[derive(Clone, Copy)]
struct Declared<'a> {
    class: &'a Definition,
    method: &'a Method,
}

impl Declared<'_> {
    fn name(self) -> Option<MemberName> {
        self.class.name_of(self.method)
    }

    fn parameters(self) -> String {
        self.class.debug_info.parameters(self.method)
    }

    /// A name that cannot be spelt counts as the same, so that no finding rests on it.
    fn may_have_signature_of(self, other: Self) -> bool {
        match (self.name(), other.name()) {
            (Some(own), Some(theirs)) => {
                own.has_signature_of(&theirs) || self.parameters() == other.parameters()
            }
            _ => true,
        }
    }

    fn has_as_many_parameters_as(self, other: Self) -> bool {
        self.method.parameter_count == other.method.parameter_count
    }
}

pub fn check(inputs: &Inputs) -> Vec<Finding> {
    let mut findings = Vec::new();
    for class in inputs.own_classes() {
        let bases = inputs.all_bases(class);
        if bases.is_damaged {
            continue;
        }
        let ordinary = class.class.methods.iter().filter(|method| may_hide_by_mistake(method));
        let names: BTreeSet<_> = ordinary.map(|method| &method.name).collect();
        findings.extend(names.into_iter().filter_map(|name| check_name(class, &bases, name)));
    }
    findings
}

/// Every class hides its bases' destructors and assignments.
fn may_hide_by_mistake(method: &Method) -> bool {
    !method.is_implicit && !method.is_destructor() && method.name != "operator="
}

fn check_name(class: &Definition, bases: &Bases, name: &str) -> Option<Finding> {
    let inherited: Vec<_> = bases.described.iter().flat_map(|base| declared(base, name)).collect();
    let virtuals: Vec<_> =
        inherited.iter().copied().filter(|declared| declared.method.is_virtual).collect();
    let first_virtual = *virtuals.first()?;
    let own: Vec<_> = declared(class, name).collect();

    // An overload beside a real override is meant as one. So is a method that repeats a base's
    // plain one, or stands beside a using-declaration.
    let is_deliberate = |method: &Declared| {
        let may_override_unseen = method.method.is_virtual && !bases.are_all_described;
        method.method.is_deleted
            || method.method.is_static
            || may_override_unseen
            || inherited.iter().any(|other| method.may_have_signature_of(*other))
    };
    if own.iter().any(is_deliberate) || class.debug_info.has_using_declaration(&class.class, name) {
        return None;
    }

    // Of several overloads, two with as many parameters are the likeliest to have been meant as one.
    let own_like = |hidden: Declared| {
        own.iter().copied().find(|method| method.has_as_many_parameters_as(hidden))
    };
    let alike = virtuals.iter().find_map(|hidden| Some((own_like(*hidden)?, *hidden)));
    let (method, hidden) = alike.unwrap_or((own[0], first_virtual));
    finding(method, hidden)
}

fn declared<'a>(class: &'a Definition, name: &'a str) -> impl Iterator<Item = Declared<'a>> {
    let named = class.class.methods.iter().filter(move |method| method.name == name);
    named.map(move |method| Declared { class, method })
}

fn finding(method: Declared, hidden: Declared) -> Option<Finding> {
    let own = method.name()?;
    let theirs = hidden.name()?;
    let difference =
        if without_qualifiers(own.parameters()) == without_qualifiers(theirs.parameters()) {
            SignatureDifference::Qualifiers
        } else {
            SignatureDifference::Parameters
        };
    let defect =
        Defect::HiddenVirtual { method: own.full.clone(), hidden: theirs.full, difference };
    Some(Finding {
        function: Some(own.full),
        source: source_of(method.class, method.method.id),
        ..Finding::new(&method.class.class.name, defect)
    })
}

fn without_qualifiers(parameters: &str) -> &str {
    parameters.rsplit_once(')').map_or(parameters, |(list, _)| list)
}
