//! A place in the code.

use crate::render::object::source;
use crate::render::text::{ADDRESS, FUNCTION, Line, Text};
use crate::report::crash::Site;

/// The columns that the names in a site may take, so that its source line fits beside them.
const FUNCTION_WIDTH: usize = 48;
const OUTER_FUNCTION_WIDTH: usize = 30;

pub fn site(text: &Text, site: &Site) -> Line {
    let mut line = match (&site.function, &site.place) {
        (Some(function), _) => Line::new(FUNCTION, text.name_within(function, FUNCTION_WIDTH)),
        (None, Some(place)) => Line::new(ADDRESS, place),
        (None, None) => return Line::new(ADDRESS, site.address).and(", which is in no module"),
    };
    if let Some(source_line) = &site.source {
        line = line.and(" at ").join(&source(text, source_line));
    } else if let (Some(_), Some(place)) = (&site.function, &site.place) {
        line = line.and(" at ").then(ADDRESS, place);
    }
    if let Some(outer) = &site.inlined_in {
        let outer = text.name_within(outer, OUTER_FUNCTION_WIDTH);
        line = line.and(", inlined in ").then(FUNCTION, outer);
    }
    line
}
