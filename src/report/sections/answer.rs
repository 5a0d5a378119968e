//! A whole report in one line.

use super::comparison::contest::Contest;
use super::comparison::{self, gate, profiles, standings};
use super::{load, profile, verdict};
use crate::diagnose::rules;
use crate::results::{Document, Finding, Severity, unique};

/// The findings that `check --for` and `watch` are run for.
const ANSWERS: [&str; 3] = ["unfit", "fitness", "stalls"];

pub struct Answer {
    /// The style that draws it.
    pub tone: &'static str,
    pub headline: String,
    pub detail: Option<String>,
}

/// `None` where nothing was judged, as in a plain benchmark.
pub fn of(documents: &[Document], contests: &[Contest]) -> Option<Answer> {
    let answer = |tone, headline: String, detail| Some(Answer { tone, headline, detail });
    let only = documents.first().filter(|_| documents.len() == 1);
    if let Some(cause) = only.and_then(verdict::early_end) {
        return answer("bad", "The run ended early".into(), Some(cause.into()));
    }
    let gate = only.and_then(gate::outcome);
    if let Some(gate) = gate.as_ref().filter(|_| only.is_some_and(comparison::is_gate)) {
        let tone = if gate.has_passed { "good" } else { "bad" };
        return answer(tone, gate.sentence.clone(), gate.counts.clone());
    }
    if !contests.is_empty() {
        let lines: Vec<_> = unique(contests.iter().map(standings::headline));
        let failure = gate.filter(|gate| !gate.has_passed).map(|gate| gate.sentence);
        return answer(
            "note",
            lines.join(". "),
            failure.or(standings::without_memory(&contests[0])),
        );
    }
    let mut of_profiles = profiles::verdicts(documents);
    of_profiles.sort_by_key(|it| it.word != standings::WINS);
    if let [first, rest @ ..] = &of_profiles[..] {
        let headline = first.sentence.trim_end_matches('.').into();
        return answer("note", headline, rest.first().map(|it| it.sentence.clone()));
    }
    of_question(only?).or_else(|| of_findings(only?))
}

/// Where the run was made to answer one question, that answer comes before any doubt about it.
fn of_question(document: &Document) -> Option<Answer> {
    let is_the_answer = |it: &&Finding| ANSWERS.contains(&it.id.as_str());
    let (tone, text) = match document.findings.iter().find(is_the_answer) {
        Some(_) if document.targets.len() > 1 => return None,
        Some(it) if it.id == "stalls" && document.watch.is_none() => return None,
        Some(it) if it.severity == Severity::Slow => ("bad", it.summary.clone()),
        Some(it) if it.severity == Severity::Note => ("note", it.summary.clone()),
        Some(it) => ("doubt", it.summary.clone()),
        None => ("note", load::only_knee(document)?),
    };
    let others = document.findings.iter().filter(|it| it.severity != Severity::Note);
    let others = unique(others.filter(|it| !is_the_answer(it)).map(title));
    let headline = text.split(". ").next()?.trim_end_matches('.').into();
    Some(Answer { tone, headline, detail: also(&others) })
}

fn also(titles: &[&str]) -> Option<String> {
    (!titles.is_empty()).then(|| format!("Also: {}.", titles.join("; ")))
}

fn of_findings(document: &Document) -> Option<Answer> {
    let titles = |is_meant: fn(Severity) -> bool| {
        unique(document.findings.iter().filter(|it| is_meant(it.severity)).map(title))
    };
    let slow = titles(|it| it == Severity::Slow);
    let doubts = titles(|it| it > Severity::Slow && it != Severity::Note);
    let (tone, headline, detail) = match (&slow[..], &doubts[..]) {
        ([first, rest @ ..], _) => {
            let cause = document.findings.iter().find(|it| it.severity == Severity::Slow);
            let proof = cause.and_then(|it| it.proof.as_ref()).filter(|it| verdict::has_gained(it));
            let tried = proof.map(|it| format!("Tried here, {}.", verdict::tried(it)));
            let detail = [profile::in_brief(document), tried, also(rest)]
                .into_iter()
                .flatten()
                .reduce(|a, b| a + " " + &b);
            ("bad", format!("Slow: {first}"), detail)
        }
        ([], [first, rest @ ..]) => ("doubt", format!("Take care: {first}"), also(rest)),
        _ if verdict::is_healthy(document, |_| true) => {
            ("good", "Healthy in all that was tested".into(), None)
        }
        _ => ("note", profile::in_brief(document)?, None),
    };
    Some(Answer { tone, headline, detail })
}

/// A finding from a later release has only its own summary.
pub fn title(finding: &Finding) -> &str {
    rules().find(|rule| rule.id == finding.id).map_or(&finding.summary, |rule| rule.title())
}
