//! What a command prints, and what its exit status says.

use anyhow::Result;
use serde::Serialize;

use crate::cli::args::Common;
use crate::host::tracer::before_slow_work;
use crate::render;
use crate::render::escape::json_line;
use crate::render::text::Text;
use crate::report::show::Show;

pub struct Answer {
    /// With colour codes, which whoever prints it may strip.
    pub text: String,
    /// The answer is that something is wrong with the program.
    pub is_wrong: bool,
}

impl Answer {
    /// An answer that finds nothing wrong.
    pub fn plain(text: String) -> Self {
        Self { text, is_wrong: false }
    }

    /// The reports as JSON lines, or as `view` shows them.
    pub(super) fn of<R: Serialize>(
        common: &Common,
        reports: &[R],
        view: fn(&mut Text, &R),
    ) -> Result<Self> {
        // The reports are complete, so a process need not stay stopped while they are worded.
        before_slow_work("rendering");
        if common.json {
            return Ok(Self::plain(reports.iter().map(json_line).collect::<Result<_, _>>()?));
        }
        let views: Vec<_> =
            reports.iter().map(|report| written(common, |text| view(text, report))).collect();
        Ok(Self::plain(views.join("\n")))
    }

    /// For a question about an object that turns out to be none.
    pub(super) fn on_verdict(common: &Common, report: Show) -> Result<Self> {
        Ok(Self { is_wrong: true, ..Self::of(common, &[report], render::show::show)? })
    }
}

/// A view, as the options ask for it.
pub(super) fn written(common: &Common, view: impl FnOnce(&mut Text)) -> String {
    let mut text = Text::new(common.verbose, common.source.as_typed());
    text.brief = common.brief;
    view(&mut text);
    text.finish()
}
