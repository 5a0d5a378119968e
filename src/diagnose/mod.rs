//! Documents in, findings out. Pure: a rule sees the figures and nothing else.

pub mod directory;
pub mod imported;
pub mod mount;
pub mod profile;
#[cfg(test)]
mod recorded;
mod stalls;

pub use stalls::cause_of as cause_of_stall;

use crate::results::{Document, Finding, Severity};

/// Lost packets cause stalls, so this rule sees the repeats that stalled, and comes before them.
const LOSS: &str = "retransmissions";

/// One cause that we can recognise.
pub struct Rule {
    /// The finding's stable id.
    pub id: &'static str,
    /// What `fswhy explain` prints: Markdown that opens with a `# id: title` line.
    pub page: &'static str,
    pub judge: fn(&Document) -> Vec<Finding>,
}

/// A [`Rule`] whose page is `docs/findings/ID.md`.
macro_rules! rule {
    ($id:literal, $judge:expr) => {{
        let page = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/findings/", $id, ".md"));
        $crate::diagnose::Rule { id: $id, page, judge: $judge }
    }};
}
use rule;

impl Rule {
    /// The words after the id in the page's first line.
    pub fn title(&self) -> &'static str {
        let heading = self.page.lines().next().unwrap_or_default();
        heading.split_once(": ").map_or(heading, |(_, title)| title)
    }
}

/// Every rule. Among findings of one severity and share, this is their order.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    let of_mounts = mount::CAUSES.iter().map(|cause| &cause.rule);
    of_mounts.chain(directory::RULES).chain(profile::RULES).chain([&stalls::RULE])
}

/// Replaces the document's findings with what the rules make of it, the most important first,
/// and adds what they found normal.
pub fn diagnose(document: &mut Document) {
    let unstalled = mount::unstalled(document);
    let seen_by = |rule: &Rule| -> &Document {
        if [stalls::RULE.id, LOSS].contains(&rule.id) { document } else { &unstalled }
    };
    let mut findings: Vec<_> = rules().flat_map(|rule| (rule.judge)(seen_by(rule))).collect();
    let share = |finding: &Finding| finding.wall_share.unwrap_or(0.0);
    // What a mount option explains comes before the plain distance to the server.
    findings.sort_by_key(|finding| finding.options_to_try.is_none());
    findings.sort_by(|a, b| a.severity.cmp(&b.severity).then(share(b).total_cmp(&share(a))));
    let is_loss = |finding: &Finding| finding.id == LOSS && finding.severity == Severity::Slow;
    findings.sort_by_key(|finding| (!is_loss(finding), !stalls::dominates(finding, document)));
    let cleared = mount::cleared(seen_by);
    document.findings = findings;
    for cleared in cleared {
        if !document.cleared.contains(&cleared) {
            document.cleared.push(cleared);
        }
    }
}

/// For a command that no other rule applies to.
pub fn diagnose_stalls(document: &mut Document) {
    document.findings = (stalls::RULE.judge)(document);
    if let Some(watch) = &document.watch {
        document.cleared = stalls::cleared(watch);
    }
}
