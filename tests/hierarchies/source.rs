//! A hierarchy as a C++ program that reports on its own objects. `observed` reads what it prints.
//!
//! Class 3 is named `K3` in its own namespace, and `Type3` everywhere.

use crate::model::{ANONYMOUS, Body, Class, Hierarchy, Method, Subobject, Template, TypeArgument};

pub fn program(hierarchy: &Hierarchy) -> String {
    let mut lines = vec!["#include \"hierarchy.h\"".to_owned()];
    for (number, class) in hierarchy.classes.iter().enumerate() {
        lines.extend(definition(number, class));
        if hierarchy.is_abstract(number) && has_object(hierarchy, number) {
            lines.extend(concrete_subclass(hierarchy, number));
        }
    }

    lines.push("int main(int, char** argv) {".into());
    lines.push("  slots_to_print = atoi(argv[1]);".into());
    for number in 0..hierarchy.classes.len() {
        if has_object(hierarchy, number) {
            lines.extend(report_on_object(hierarchy, number));
        }
    }
    lines.push("  fflush(stdout);\n  abort();\n}\n".into());
    lines.join("\n")
}

/// Whether the program makes an object that has this class's own vtables. An abstract class with
/// virtual bases never has one: as a base it uses construction vtables.
fn has_object(hierarchy: &Hierarchy, number: usize) -> bool {
    hierarchy.is_dynamic(number)
        && !(hierarchy.is_abstract(number) && hierarchy.has_virtual_bases(number))
}

fn definition(number: usize, class: &Class) -> Vec<String> {
    let mut lines: Vec<_> =
        class.namespaces.iter().map(|name| format!("namespace {name} {{")).collect();
    if let Some(template) = &class.template {
        lines.push(format!("template <class Type, {} value>", template.value_argument.kind));
    }
    lines.push(format!("struct K{number}{} {{", base_clause(class)));
    lines.extend(members(number, class));
    lines.push(format!("}};{}", "}".repeat(class.namespaces.len())));

    let named = class.namespaces.iter().filter(|name| **name != ANONYMOUS);
    let scope: String = named.map(|name| format!("{name}::")).collect();
    let name = format!("{scope}K{number}");
    if let Some(template) = &class.template {
        let values = template.value_argument;
        lines.push(format!("using Type{number} = {name}{};", arguments(template, values.value)));
        lines.push(format!("using Decoy{number} = {name}{};", arguments(template, values.decoy)));
    } else {
        lines.push(format!("using Type{number} = {name};"));
    }
    // The mangled name of this tells how the compiler spells the class.
    lines.push(format!("[[gnu::used]] void spelling_of_{number}(Type{number}*) {{}}"));
    lines
}

fn arguments(template: &Template, value: &str) -> String {
    match template.type_argument {
        TypeArgument::Spelt(name) => format!("<{name}, {value}>"),
        TypeArgument::Class(number) => format!("<Type{number}, {value}>"),
    }
}

fn base_clause(class: &Class) -> String {
    let mut clause = String::new();
    for base in &class.bases {
        let separator = if clause.is_empty() { " :" } else { "," };
        let keyword = if base.is_virtual { "virtual " } else { "" };
        clause += &format!("{separator} {keyword}Type{}", base.class);
    }
    clause
}

fn members(number: usize, class: &Class) -> Vec<String> {
    let attribute = if class.forbids_inlining { "[[gnu::noinline]] " } else { "" };
    let mut lines = Vec::new();
    for (method, body) in &class.methods {
        let declaration = format!("virtual {} {method}()", result_type(method, number));
        lines.push(match body {
            Body::Pure => format!("  {declaration} = 0;"),
            Body::Defined => format!("  {attribute}{declaration} {}", method_body(method, number)),
        });
    }
    if class.has_destructor {
        lines.push(format!("  {attribute}virtual ~K{number}() {{ ran = \"~K{number}\"; }}"));
    }
    for (index, kind) in class.fields.iter().enumerate() {
        lines.push(format!("  {kind} {} = 1;", field_name(number, index)));
    }
    lines
}

fn field_name(class: usize, index: usize) -> String {
    format!("field{class}_{index}")
}

fn result_type(method: &Method, declarer: usize) -> &'static str {
    if !method.is_covariant {
        "void"
    } else if method.origin == declarer {
        "Plain*"
    } else {
        "Rich*"
    }
}

fn method_body(method: &Method, declarer: usize) -> String {
    let result = if method.is_covariant { " return &rich;" } else { "" };
    format!("{{ ran = \"{declarer} {method}\"; received = this;{result} }}")
}

/// A class that can be constructed, has the layout of an abstract one, and takes a snapshot of it.
fn concrete_subclass(hierarchy: &Hierarchy, number: usize) -> Vec<String> {
    let name = format!("Concrete{number}");
    let mut lines = vec![format!("struct {name} : Type{number}, TakeSnapshot<{name}> {{")];
    for (method, body) in hierarchy.final_overriders(number) {
        if body == Body::Pure {
            let result = if method.is_covariant { "Rich*" } else { "void" };
            lines.push(format!("  {result} {method}() override {{ abort(); }}"));
        }
    }
    lines.push("};".into());
    lines
}

fn report_on_object(hierarchy: &Hierarchy, number: usize) -> Vec<String> {
    let mut lines = vec!["  {".to_owned()];
    if hierarchy.is_abstract(number) {
        lines.push(format!("    opaque(new Concrete{number});"));
        lines.push(format!("    auto* object = opaque((Type{number}*)snapshot);"));
    } else {
        lines.push(format!("    auto* object = opaque(new Type{number});"));
        if hierarchy.classes[number].template.is_some() {
            lines.push(format!("    opaque(new Decoy{number});"));
        }
    }
    lines.push(format!(r#"    printf("object {number} %p %zu\n", object, sizeof *object);"#));
    for subobject in hierarchy.subobjects(number) {
        lines.extend(report_on_subobject(hierarchy, number, &subobject));
    }
    lines.push("  }".into());
    lines
}

fn report_on_subobject(hierarchy: &Hierarchy, object: usize, part: &Subobject) -> Vec<String> {
    let Subobject { class, is_virtual, path } = part;
    let mut pointer = "object".to_owned();
    for step in path {
        pointer = format!("static_cast<Type{step}*>({pointer})");
    }

    let mut statements = vec![
        format!("auto* part = opaque({pointer});"),
        format!(r#"printf("part %p {class} {is_virtual}\n", part);"#),
    ];
    if hierarchy.is_dynamic(*class) {
        statements.push("print_table(part);".into());
    }
    for index in 0..hierarchy.classes[*class].fields.len() {
        let name = field_name(*class, index);
        statements.push(format!(
            r#"printf("field %p %zu {name}\n", &part->{name}, sizeof part->{name});"#
        ));
    }
    if !hierarchy.is_abstract(object) {
        for method in hierarchy.classes[*class].methods.keys() {
            statements.push(format!("part->{method}();"));
            statements.push(format!(
                r#"printf("call %p {class} {method} %s %p\n", part, ran, received);"#
            ));
        }
    }

    let mut lines = vec!["    {".to_owned()];
    lines.extend(statements.iter().map(|statement| format!("      {statement}")));
    lines.push("    }".into());
    lines
}
