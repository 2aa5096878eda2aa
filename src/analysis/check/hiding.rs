//! `hidden_virtual`: a method that has a base's virtual function's name, but overrides nothing.

use super::inputs::{Inputs, source_of};
use crate::abi::Definition;
use crate::debuginfo::Method;
use crate::report::findings::{Code, Finding};

type Declared<'a> = (&'a Definition, &'a Method);

pub fn check(inputs: &Inputs) -> Vec<Finding> {
    let mut findings = Vec::new();
    for class in inputs.own_classes() {
        let (bases, are_known) = inputs.bases(class, |_| true);
        let is_ordinary =
            |it: &&Method| !it.is_implicit && !it.is_destructor() && it.name != "operator=";
        let mut names: Vec<_> =
            class.class.methods.iter().filter(is_ordinary).map(|it| &it.name).collect();
        names.sort();
        names.dedup();
        for name in names {
            let in_bases: Vec<_> = bases.iter().flat_map(|base| declared(base, name)).collect();
            let Some(first_virtual) = in_bases.iter().find(|(_, method)| method.is_virtual) else {
                continue;
            };
            let own: Vec<_> = declared(class, name).collect();
            // An overload beside a real override is meant as one. So is a method that repeats a
            // base's plain one, or stands beside a using-declaration.
            let is_deliberate =
                own.iter().any(|own| in_bases.iter().any(|other| is_same(*own, *other)))
                    || own.iter().any(|(_, it)| {
                        it.is_deleted || it.is_static || (it.is_virtual && !are_known)
                    })
                    || class.debug_info.has_using_declaration(&class.class, name);
            let same_count = |hidden: &&Declared| {
                hidden.1.is_virtual
                    && own.iter().any(|it| it.1.parameter_count == hidden.1.parameter_count)
            };
            let hidden = in_bases.iter().find(same_count).unwrap_or(first_virtual);
            let method = own
                .iter()
                .find(|it| it.1.parameter_count == hidden.1.parameter_count)
                .unwrap_or(&own[0]);
            findings.extend(finding(*method, *hidden).filter(|_| !is_deliberate));
        }
    }
    findings
}

fn declared<'a>(class: &'a Definition, name: &'a str) -> impl Iterator<Item = Declared<'a>> {
    class.class.methods.iter().filter(move |it| it.name == name).map(move |it| (class, it))
}

fn is_same((left, own): Declared, (right, other): Declared) -> bool {
    left.name_of(own).zip(right.name_of(other)).is_none_or(|(a, b)| a.has_signature_of(&b))
        || left.debug_info.parameters(own) == right.debug_info.parameters(other)
}

fn finding((class, method): Declared, (base, hidden): Declared) -> Option<Finding> {
    let (own, other) = (class.name_of(method)?, base.name_of(hidden)?);
    let list = |parameters: &str| parameters.rsplit_once(')').map(|it| it.0.to_owned());
    let difference = if list(own.parameters()) == list(other.parameters()) {
        "its qualifiers differ"
    } else {
        "its parameters differ"
    };
    let message = format!(
        "{} hides {} instead of overriding it: {difference}. A call through the base never \
         reaches it. Match the signature and add `override`.",
        own.full, other.full
    );
    Some(Finding {
        function: Some(own.full),
        source: source_of(class, method.id),
        ..Finding::new(Code::HiddenVirtual, &class.class.name, message)
    })
}
