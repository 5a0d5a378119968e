//! A walk through many small directories, each opened and listed before the next.

use super::site::{Site, of_kinds, within};
use super::stake::UNCACHED_SECONDS;
use super::verdict::{Ahead, Verdict};
use super::work::HABIT;
use crate::results::CallKind::{self, *};
use crate::results::Tally;

const KINDS: &[CallKind] = &[List, Open, Close];

pub fn judge(site: &Site<'_>) -> Option<Verdict> {
    let (all, opens) = (site.of_kind(List), site.directory_opens());
    // One directory that is huge, or is listed again and again, is not this habit.
    let largest = site.directories().map(|it| it.of_kind(List).calls).max().unwrap_or(0);
    let again: Tally = site.among(&site.profile.relisted).map(|it| of_kinds(it, &[List])).sum();
    let is_relisted = again.calls > all.calls / 2 && largest >= HABIT;
    if opens.calls < HABIT || largest > all.calls / 2 || is_relisted {
        return None;
    }
    let stake = site.stake([all, opens, site.closes(opens)]).if_worthwhile(HABIT)?;
    let tree = site.tree_of(&[List]);
    let kinds = if site.file_opens().calls < opens.calls { KINDS } else { &[List] };
    let summary = format!(
        "Listing many directories{}, {}, took {}: {}.",
        within(tree.as_ref()),
        stake.pace(),
        stake.cost(),
        site.main_calls(kinds)
    );
    let verdict = Verdict::new(stake, kinds, summary)
        .at(tree.as_ref())
        .unless_under(UNCACHED_SECONDS, site)
        .advise(
            "Skip the subtrees that are not needed, or list in parallel, as `fswhy scan` does.",
        );
    Some(verdict.boost(site, Ahead::Opens))
}
