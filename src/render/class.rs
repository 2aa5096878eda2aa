//! The views of `vtbl class`.

use super::notes::limits;
use super::show::title;
use super::text::{ADDRESS, CLASS, FAINT, Line, PLAIN, STRONG, Text, WIDTH, count};
use super::{dot, object};
use crate::report::class::{Class, ClassList};

const USUAL_DERIVED: usize = 20;

pub fn class(text: &mut Text, class: &Class) {
    let found = &class.object;
    let kind = if class.is_abstract { ", abstract" } else { "" };
    text.line(title(text, found).and(format!("{kind}, in {}", class.module)));
    let base = |index: &usize| {
        let base = &found.subobjects[*index];
        format!(
            "{}{}",
            if base.is_virtual { "virtual " } else { "" },
            text.name(base.class.as_deref().unwrap_or("?"))
        )
    };
    let bases: Vec<_> = found.subobjects[0].bases.iter().map(base).collect();
    let shown = if text.verbose { usize::MAX } else { USUAL_DERIVED };
    let mut derived: Vec<_> = class.derived.iter().take(shown).map(|it| text.name(it)).collect();
    derived.sort();
    derived.dedup();
    derived.extend(
        class
            .derived
            .len()
            .checked_sub(shown)
            .filter(|it| *it > 0)
            .map(|more| format!("and {more} more")),
    );
    for (label, names) in [("Bases: ", bases), ("Derived: ", derived)]
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
    {
        text.hanging(Line::new(STRONG, label), 2, PLAIN, &names.join(", "));
    }
    object::tables(text, found, None);
    text.gap();
    if text.verbose && !class.vtt.is_empty() {
        text.line(
            Line::new(STRONG, "VTT")
                .and(": the vptrs that its constructors and destructors hand to its bases"),
        );
        let row = |(index, entry): (usize, &crate::report::class::VttEntry)| {
            let kind = if entry.is_construction { "construction vtable" } else { "vtable" };
            vec![
                Line::plain(format!("[{index}]")),
                Line::new(ADDRESS, entry.vptr),
                Line::plain(format!("{kind} of {}, for {:+}", entry.class, entry.offset)),
            ]
        };
        let rows: Vec<_> = class.vtt.iter().enumerate().map(row).collect();
        text.table(5, &rows);
        for built in &class.construction_vtables {
            text.gap();
            let place = built.offset.map(|it| format!(" at {it:+}")).unwrap_or_default();
            text.line(
                Line::new(STRONG, "Construction vtable")
                    .and(" of the base ")
                    .join(&title(text, &built.object))
                    .and(place),
            );
            object::tables(text, &built.object, None);
        }
    } else if !class.construction_vtables.is_empty() {
        text.line(Line::new(
            FAINT,
            format!(
                "--verbose shows its VTT and {}.",
                count(class.construction_vtables.len(), "construction vtable")
            ),
        ));
    }
    limits(text, &class.limits);
}

pub fn graph(text: &mut Text, class: &Class) {
    dot::graph(text, Some(&class.object), None);
}

pub fn list(text: &mut Text, list: &ClassList) {
    let has_several_modules = list.classes.iter().any(|it| it.module != list.classes[0].module);
    for class in &list.classes {
        let module =
            if has_several_modules { format!("  {}", class.module) } else { String::new() };
        let line = Line::new(CLASS, text.name_within(&class.class, 70));
        let room = WIDTH.saturating_sub(line.width() + module.len() + 3) / class.bases.len().max(1);
        let bases: Vec<_> = class.bases.iter().map(|it| text.name_within(it, room)).collect();
        text.line(
            line.and(if bases.is_empty() { "" } else { " : " })
                .and(bases.join(", "))
                .then(FAINT, module),
        );
    }
    text.gap();
    text.line(Line::plain(format!("{} with a vtable.", count(list.classes.len(), "class"))));
    limits(text, &list.limits);
}
