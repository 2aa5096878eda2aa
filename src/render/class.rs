//! The views of `vtbl class`.

use std::error::Error;
use std::fmt;

use super::notes::limits;
use super::show::title;
use super::text::{ADDRESS, CLASS, FAINT, Line, PLAIN, STRONG, Text, WIDTH, count};
use super::{dot, object};
use crate::names::shorten;
use crate::report::class::{
    ClassList, ClassReport, ConstructionVtable, Listed, UnreadableClass, VttEntry,
};
use crate::report::object::Object;

/// How many derived classes are named, unless the view is verbose.
const USUAL_DERIVED: usize = 20;
const LIST_INDENT: usize = 2;
/// The VTT's entries line up with the slots of the tables above it.
const VTT_INDENT: usize = 5;
const LISTED_NAME_WIDTH: usize = 70;
const BEFORE_BASES: &str = " : ";

pub fn class(text: &mut Text, class: &ClassReport) {
    if let Some(asked) = &class.asked_vptr {
        let value = Line::new(ADDRESS, asked.value);
        text.line(
            value.and(" is no object's address, but what a vptr holds. It leads to this class."),
        );
        text.gap();
    }
    let kind = if class.is_abstract { ", abstract" } else { "" };
    text.line(title(text, &class.object).and(format!("{kind}, in {}", class.module)));
    name_list(text, "Bases: ", &direct_bases(text, &class.object));
    name_list(text, "Derived: ", &derived_classes(text, &class.derived));
    object::tables(
        text,
        &class.object,
        class.asked_vptr.map(|asked| (asked.offset, asked.value.to_string())),
    );
    text.gap();

    if text.verbose && !class.vtt.is_empty() {
        vtt(text, &class.vtt);
        for vtable in &class.construction_vtables {
            construction_vtable(text, vtable);
        }
    } else if !class.construction_vtables.is_empty() {
        let hidden = count(class.construction_vtables.len(), "construction vtable");
        text.line(Line::new(FAINT, format!("--verbose shows its VTT and {hidden}.")));
    }
    limits(text, &class.limits);
}

pub fn graph(text: &mut Text, class: &ClassReport) {
    dot::graph(text, Some(&class.object), None);
}

pub fn list(text: &mut Text, list: &ClassList) {
    let has_several_modules =
        list.classes.iter().any(|class| class.module != list.classes[0].module);
    for class in &list.classes {
        let module =
            if has_several_modules { format!("  {}", class.module) } else { String::new() };
        text.line(with_bases(text, class, WIDTH.saturating_sub(module.len())).then(FAINT, module));
    }
    text.gap();
    text.line(Line::plain(format!("{} with a vtable.", count(list.classes.len(), "class"))));
    if list.may_lack_classes {
        let remark =
            "The file is stripped, so vtables that have no RTTI or are relative are not found.";
        text.paragraph(0, FAINT, remark);
    }
    in_doubt(text, &list.classes);
    limits(text, &list.limits);
}

fn in_doubt(text: &mut Text, classes: &[Listed]) {
    let doubtful = classes.iter().filter(|class| class.may_be_base);
    let names: Vec<_> = doubtful.map(|class| text.name(&class.class)).collect();
    if !names.is_empty() {
        let note = format!(
            "These may have a vtable here only as bases of a class under construction: {}.",
            names.join(", ")
        );
        text.labelled(STRONG, "Note", &note);
    }
}

/// `Pipe : Reader, Writer`, in about `width` columns.
fn with_bases(text: &Text, class: &Listed, width: usize) -> Line {
    let line = Line::new(CLASS, text.name_within(&class.class, LISTED_NAME_WIDTH));
    if class.bases.is_empty() {
        return line;
    }
    let room = width.saturating_sub(line.width() + BEFORE_BASES.len()) / class.bases.len();
    let bases: Vec<_> = class.bases.iter().map(|base| text.name_within(base, room)).collect();
    line.and(BEFORE_BASES).and(bases.join(", "))
}

fn name_list(text: &mut Text, label: &str, names: &[String]) {
    if !names.is_empty() {
        text.hanging(Line::new(STRONG, label), LIST_INDENT, PLAIN, &names.join(", "));
    }
}

fn direct_bases(text: &Text, object: &Object) -> Vec<String> {
    let name_of = |index: &usize| {
        let base = &object.subobjects[*index];
        let name = text.name(base.class.as_deref().unwrap_or("?"));
        if base.is_virtual { format!("virtual {name}") } else { name }
    };
    object.subobjects[0].bases.iter().map(name_of).collect()
}

fn derived_classes(text: &Text, derived: &[String]) -> Vec<String> {
    let shown = if text.verbose { derived.len() } else { USUAL_DERIVED };
    let mut names: Vec<_> = derived.iter().take(shown).map(|name| text.name(name)).collect();
    // Shortening can make two names alike.
    names.sort();
    names.dedup();
    if derived.len() > shown {
        names.push(format!("and {} more", derived.len() - shown));
    }
    names
}

fn vtt(text: &mut Text, entries: &[VttEntry]) {
    text.line(
        Line::new(STRONG, "VTT")
            .and(": the vptrs that its constructors and destructors hand to its bases"),
    );
    let mut rows = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let kind = if entry.is_construction { "construction vtable" } else { "vtable" };
        rows.push(vec![
            Line::plain(format!("[{index}]")),
            Line::new(ADDRESS, entry.vptr),
            Line::plain(format!("{kind} of {}, for {:+}", entry.class, entry.offset)),
        ]);
    }
    text.table(VTT_INDENT, &rows);
}

fn construction_vtable(text: &mut Text, vtable: &ConstructionVtable) {
    let mut heading = Line::new(STRONG, "Construction vtable")
        .and(" of the base ")
        .join(&title(text, &vtable.object));
    if let Some(offset) = vtable.offset {
        heading = heading.and(format!(" at {offset:+}"));
    }
    text.gap();
    text.line(heading);
    object::tables(text, &vtable.object, None);
}

impl Error for UnreadableClass {}

impl fmt::Display for UnreadableClass {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (Self::PastLimit { class, .. } | Self::NotDumped { class } | Self::Damaged { class }) =
            self;
        write!(out, "{} has a vtable, but ", shorten(class, LISTED_NAME_WIDTH))?;
        match self {
            Self::PastLimit { max_bases, max_entries, .. } => {
                write!(
                    out,
                    "is past the limit of {max_bases} bases or {max_entries} vtable entries"
                )
            }
            Self::NotDumped { .. } => {
                write!(out, "the dump lacks a part of it; ask the file alone, with --exe")
            }
            Self::Damaged { .. } => {
                write!(out, "its tables do not fit its bases; VTBL_LOG=debug shows why")
            }
        }
    }
}
