//! What a report opens with: findings, then what was fine, untested or doubtful.

use std::collections::HashSet;

use super::comparison::gate;
use crate::report::labels;
use crate::report::plain::listed;
use crate::results::{
    ByteString, Document, Finding, Proof, Severity, Skipped, Status, Target, code_span, grouped,
    unique, units,
};

pub const FIX: &str = "Fix";
const MOST_OWNERS: usize = 4;

pub struct Verdict<'a> {
    /// Such as `Slow`.
    pub word: &'static str,
    /// The style that draws it.
    pub tone: &'static str,
    pub sentence: String,
    /// Such as `Fix`, and its text.
    pub details: Vec<(&'static str, String)>,
    pub finding: Option<&'a Finding>,
}

impl Verdict<'_> {
    pub fn new(word: &'static str, tone: &'static str, sentence: String) -> Self {
        Self { word, tone, sentence, details: Vec::new(), finding: None }
    }

    pub fn caution(sentence: String) -> Self {
        Self::new("Caution", "doubt", sentence)
    }
}

/// Why the run did not finish.
pub fn early_end(document: &Document) -> Option<&str> {
    let cause = document.error.as_deref().unwrap_or("the run did not finish");
    (document.status != Status::Complete).then_some(cause)
}

/// How one of several results ended, if that needs saying.
pub fn outcomes(document: &Document) -> Vec<Verdict<'static>> {
    let early = early_end(document).map(|cause| Verdict::new("Ended early", "bad", cause.into()));
    let compared = gate::outcome(document).map(|gate| {
        Verdict::new("Compared", if gate.has_passed { "good" } else { "bad" }, gate.in_full())
    });
    early.into_iter().chain(compared).collect()
}

pub fn findings(document: &Document) -> Vec<Verdict<'_>> {
    let all = distinct_findings(document).into_iter();
    all.map(|(finding, summary)| of_finding(document, finding, summary)).collect()
}

/// Each finding and its summary. What several targets have in common is said once, of the first.
pub fn distinct_findings(document: &Document) -> Vec<(&Finding, String)> {
    let key = |&(index, it): &(usize, &Finding)| match concerned(document, &it.target) {
        None => Err(index),
        // A warning is about the run, whatever figure each side saw.
        Some(_) if it.severity == Severity::Warning => Ok((it.id.clone(), None)),
        Some(_) => Ok((it.id.clone(), Some(it.summary.clone()))),
    };
    let once = |(_, alike): (_, Vec<(usize, _)>)| {
        let others = alike[1..].iter().map(|(_, it): &(_, &Finding)| &it.target);
        let others = others.filter_map(|it| Some(inert(&concerned(document, it)?.name())));
        let first = alike[0].1;
        match &unique(others)[..] {
            [] => (first, first.summary.clone()),
            others => {
                (first, format!("{} Likewise on {}.", first.summary, listed(others, MOST_OWNERS)))
            }
        }
    };
    grouped(document.findings.iter().enumerate(), key).into_iter().map(once).collect()
}

/// A note is normal, so its remedy can wait, unless it costs a command time.
pub fn calls_for_action(finding: &Finding) -> bool {
    !finding.fix.is_empty() && (finding.severity != Severity::Note || finding.wall_share.is_some())
}

/// What was found healthy, and what was not tested.
pub fn remarks(document: &Document) -> Vec<Verdict<'static>> {
    let several = document.targets.iter().filter(|_| document.targets.len() > 1);
    let normal = several.map(Some).chain([None]).filter_map(|target| {
        let sentence = healthy(document, |about| concerned(document, about) == target)?;
        Some((target.map(Target::name), sentence))
    });
    let normal = merged(normal.collect()).into_iter().map(|it| Verdict::new("OK", "good", it));
    let untested = untested(document).into_iter().map(|it| Verdict::new("Unknown", "quiet", it));
    normal.chain(untested).collect()
}

/// The warnings of all the results, each once, after the names of the sides that gave it.
pub fn cautions(documents: &[Document]) -> Vec<String> {
    let mut all = Vec::new();
    for (document, title) in documents.iter().zip(labels::titles(documents)) {
        let compared = document.comparison.iter().flat_map(|it| {
            [&it.old, &it.new].into_iter().chain(it.history.iter().flat_map(|it| &it.labels))
        });
        let targets = document.targets.iter().map(Target::name);
        let sides: HashSet<_> = compared.map(ByteString::to_string).chain(targets).collect();
        for text in document.warnings.iter().map(|warning| warning.message.as_str()) {
            let mut cuts = text.match_indices(": ").map(|(at, _)| (&text[..at], &text[at + 2..]));
            all.push(match cuts.find(|(name, _)| sides.contains(*name)) {
                _ if documents.len() > 1 => (Some(title.clone()), text.to_owned()),
                Some((name, rest)) => (Some(name.into()), rest.into()),
                None => (None, text.into()),
            });
        }
    }
    merged(all)
}

/// Each sentence once, after all those that it is about.
fn merged(sentences: Vec<(Option<String>, String)>) -> Vec<String> {
    let joined = |(sentence, alike): (String, Vec<(Option<String>, _)>)| {
        let owners = unique(alike.iter().filter_map(|(owner, _)| owner.as_deref().map(inert)));
        if owners.is_empty() {
            sentence
        } else {
            format!("{}: {sentence}", listed(&owners, MOST_OWNERS))
        }
    };
    grouped(sentences, |(_, sentence)| sentence.clone()).into_iter().map(joined).collect()
}

fn of_finding<'a>(document: &Document, finding: &'a Finding, summary: String) -> Verdict<'a> {
    let (word, tone) = match finding.severity {
        Severity::Slow => ("Slow", "bad"),
        Severity::Warning | Severity::Unknown(_) => ("Warning", "doubt"),
        Severity::Note => ("Note", "note"),
    };
    let mut details: Vec<_> =
        finding.evidence.iter().map(|fact| ("Evidence", fact.text.clone())).collect();
    let at_stake = |share| ("At stake", format!("{} of the time", units::percent(share)));
    details.extend(finding.wall_share.map(at_stake));
    details.extend((!finding.fix.is_empty()).then(|| (FIX, finding.marked_fix())));
    details.extend(finding.proof.as_ref().map(|proof| ("Tried", tried(proof))));
    details.push(("More", code_span(&format!("fswhy explain {}", finding.id))));
    let sentence = with_name(concerned(document, &finding.target), summary);
    Verdict { word, tone, sentence, details, finding: Some(finding) }
}

/// Which of several targets something is about.
pub fn concerned<'a>(document: &'a Document, about: &Option<ByteString>) -> Option<&'a Target> {
    let mut targets = document.targets.iter().filter(|_| document.targets.len() > 1);
    targets.find(|target| Some(&target.path) == about.as_ref())
}

fn with_name(target: Option<&Target>, sentence: String) -> String {
    target.map_or_else(String::new, |target| inert(&target.name()) + ": ") + &sentence
}

/// A name for a sentence, where a backtick of its own would be taken for the start of a command.
pub fn inert(name: &str) -> String {
    if name.contains('`') { code_span(name) } else { name.into() }
}

/// The kind of filesystem, unless the target's label says it already.
pub fn kind(target: &Target) -> Option<&str> {
    let label = target.label.as_deref().and_then(|it| it.split([':', '-']).next());
    Some(target.fs_type.as_str()).filter(|kind| !kind.is_empty() && label != Some(kind))
}

/// The directory, its kind of filesystem, and the options that matter.
pub fn mount_line(target: &Target) -> String {
    let options = Some(target.options_that_matter().join(", ")).filter(|it| !it.is_empty());
    let parts = [kind(target).map(|it| format!(" on {it}")), options.map(|it| format!(" ({it})"))];
    [target.name()].into_iter().chain(parts.into_iter().flatten()).collect()
}

/// Whether enough was tested, and nothing found, on the targets that `shown` picks.
pub fn is_healthy(document: &Document, shown: impl Fn(&Option<ByteString>) -> bool) -> bool {
    // Even a stall too brief to be more than a note is not health.
    let is_trouble = |f: &Finding| f.severity != Severity::Note || f.id == "stalls";
    let troubled = document.findings.iter().any(|f| shown(&f.target) && is_trouble(f));
    // One thing alone, such as the free space, is no ground for a clean bill of health.
    let cleared = document.cleared.iter().filter(|cleared| shown(&cleared.target)).count();
    !troubled && cleared > 1 && document.status == Status::Complete
}

/// What was tested and found healthy on the targets that `shown` picks.
pub fn healthy(document: &Document, shown: impl Fn(&Option<ByteString>) -> bool) -> Option<String> {
    let cleared = document.cleared.iter().filter(|cleared| shown(&cleared.target));
    let cleared: Vec<_> = cleared.map(|cleared| cleared.what.as_str()).collect();
    let lead =
        if is_healthy(document, shown) { "Healthy in all that was tested" } else { "Normal" };
    (!cleared.is_empty()).then(|| format!("{lead}: {}.", listed(&cleared, usize::MAX)))
}

/// One sentence for each reason that something was skipped.
pub fn untested(document: &Document) -> Vec<String> {
    let owner = |it: &&Skipped| concerned(document, &it.target).map(Target::name);
    let sentence = |((owner, reason), skipped): ((_, &String), Vec<&Skipped>)| {
        let names = listed(&Vec::from_iter(skipped.iter().map(|it| &it.what)), usize::MAX);
        (owner, format!("Not tested, {names}: {}.", reason.trim_end_matches('.')))
    };
    let by_reason = grouped(&document.skipped, |it| (owner(it), &it.reason));
    merged(by_reason.into_iter().map(sentence).collect())
}

/// The measured gain of a remedy.
pub fn tried(proof: &Proof) -> String {
    format!("{}: {}", proof.remedy, gain(proof))
}

pub fn gain(proof: &Proof) -> String {
    let times = units::times(proof.speedup);
    if has_gained(proof) { format!("{times} faster") } else { format!("no gain ({times})") }
}

pub fn has_gained(proof: &Proof) -> bool {
    proof.speedup >= 1.1
}
