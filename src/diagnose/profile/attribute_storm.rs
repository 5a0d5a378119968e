//! Extended attributes, link targets and permissions, asked for one file at a time.

use super::site::{Site, within};
use super::stake::UNCACHED_SECONDS;
use super::verdict::{Ahead, Verdict};
use super::work::HABIT;
use crate::results::CallKind::Lookup;

pub fn judge(site: &Site<'_>) -> Option<Verdict> {
    let stake = site.stake([site.existing(Lookup)]).if_worthwhile(HABIT)?;
    let (main, _) = *site.calls(&[Lookup]).first()?;
    let tree = site.tree_of(&[Lookup]);
    let (what, advice) = match main {
        _ if main.contains("xattr") => (
            "extended attributes",
            "No listing brings extended attributes or ACLs along, so each file costs a request. \
             Run the command without the option that reads them. A mount can also do without \
             them, but ACLs and security labels then no longer show or apply.",
        ),
        _ if main.starts_with("readlink") => {
            ("the targets of links", "Resolve each path once, and keep the result.")
        }
        _ if main.contains("statfs") => {
            ("free space", "Ask once, and not for each file: no mount caches the answer.")
        }
        _ => ("permissions", "Open each file without asking first, and handle the error."),
    };
    let summary = format!(
        "Asking for {what}{}, {}, took {}: {}.",
        within(tree.as_ref()),
        stake.pace(),
        stake.cost(),
        site.main_calls(&[Lookup])
    );
    let verdict = Verdict::new(stake, &[Lookup], summary)
        .at(tree.as_ref())
        .unless_under(UNCACHED_SECONDS, site)
        .advise(advice);
    // Only these have to look a name up, and then need nothing more.
    Some(if main.contains("access") { verdict.boost(site, Ahead::Attributes) } else { verdict })
}
