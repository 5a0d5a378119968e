//! The formats that fswhy writes, and how to tell a file that it wrote.

use crate::compat::mdtest::output::{rank_details, stonewall_status};
use crate::report;
use crate::results::{Document, KernelProfile};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Csv,
    Html,
    Markdown,
    Prometheus,
    Folded,
    RankDetails,
    StonewallStatus,
    /// Only checked here: each mdtest task writes its own.
    OperationTimes,
    /// This and the next are not drawn from a document; see `Outputs::reserve`.
    Ncdu,
    Record,
}

impl Format {
    pub fn flag(self) -> &'static str {
        match self {
            Self::Json => "--json",
            Self::Csv => "--csv",
            Self::Html => "--html",
            Self::Markdown => "--markdown",
            Self::Prometheus => "--prometheus",
            Self::Folded => "--folded",
            Self::RankDetails => "--saveRankPerformanceDetails",
            Self::StonewallStatus => "-x",
            Self::OperationTimes => "--savePerOpDataCSV",
            Self::Ncdu => "--ncdu",
            Self::Record => "--record",
        }
    }

    pub fn render(self, documents: &[Document]) -> String {
        match self {
            Self::Json => documents.iter().map(Document::to_json).collect(),
            Self::Csv => report::csv::render(documents),
            Self::Html => report::html::render(documents),
            Self::Markdown => report::markdown::render(documents),
            Self::Prometheus => report::prometheus::render(documents),
            Self::Folded => {
                let profiles = documents.iter().flat_map(|document| &document.profiles);
                profiles.filter_map(|it| it.kernel.as_ref()).map(KernelProfile::folded).collect()
            }
            Self::RankDetails => rank_details(documents),
            Self::StonewallStatus => stonewall_status(documents),
            Self::OperationTimes | Self::Ncdu | Self::Record => String::new(),
        }
    }

    /// Whether this or an earlier release wrote `content` in this format.
    pub fn wrote(self, content: &[u8]) -> bool {
        // The formats that hold exact file names need not be UTF-8.
        let text = str::from_utf8(content).unwrap_or("?");
        match self {
            Self::Json => Document::all_from_json(text).is_ok(),
            Self::Csv => text.starts_with("label,started,host,status,"),
            Self::Html => {
                text.starts_with("<!DOCTYPE html>")
                    && text.contains(r#"<p class="kicker">fswhy filesystem report</p>"#)
                    && text.trim_end().ends_with("</html>")
            }
            Self::Markdown => report::markdown::is_ours(text),
            Self::Prometheus => text.starts_with(report::prometheus::FIRST_LINE),
            Self::Folded => text.contains([';', '[']) && text.lines().all(is_folded_stack),
            Self::RankDetails => text.starts_with("rank,items,rate-Directory creation,"),
            Self::StonewallStatus => text.trim_end().parse::<u64>().is_ok(),
            Self::OperationTimes => text.starts_with("time,runtime,tp\n"),
            Self::Ncdu => content.starts_with(br#"[1,2,{"progname":"fswhy""#),
            Self::Record => content.starts_with(b"# fswhy record "),
        }
    }
}

fn is_folded_stack(line: &str) -> bool {
    line.rsplit_once(' ').is_some_and(|(frames, samples)| {
        let is_symbol = |frame: &str| !frame.contains(' ') || frame.ends_with(']');
        samples.parse::<u64>().is_ok() && frames.split(';').all(is_symbol)
    })
}
