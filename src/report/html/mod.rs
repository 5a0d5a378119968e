//! One page that needs nothing else: no scripts, no requests, charts as inline SVG.
//!
//! It opens with the answer. What only a specialist would read is folded below it.

mod bars;
mod charts;
mod findings;
mod scoreboard;
mod svg;
mod text;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use self::text::{blocks, sentence};
use super::labels::{self, Subject};
use super::sections::comparison::contest::{Contest, contests};
use super::sections::comparison::tables::Layout;
use super::sections::headlines::{self, Headline};
use super::sections::verdict::{self, Verdict};
use super::sections::{self, answer, comparison, method};
use crate::results::{Document, printable};
use charts::{MOST_CHARTS, Section};
use findings::{Cards, plain_card};

const STYLE: &str = include_str!("page.css");
/// Should escaping ever fail, the browser still runs and fetches nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
const CARDS_UNFOLDED: usize = 6;

pub fn render(documents: &[Document]) -> String {
    let title = labels::title_of_all(documents);
    let page = Page {
        documents,
        titles: labels::titles(documents),
        subjects: labels::subjects(documents),
        contests: contests(documents),
    };
    let (unfolded, folded) = page.sections();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { "fswhy: " (printable(&title)) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    p.kicker { "fswhy filesystem report" }
                    h1 { (printable(&title)) }
                    @if let [only] = documents { (byline(only, &title)) }
                }
                main {
                    (page.answer())
                    @for section in &unfolded {
                        section id=(section.anchor()) {
                            h2 { (section.title) }
                            @for part in &section.body { (part) }
                        }
                    }
                    div.folds {
                        @for section in &folded {
                            details {
                                summary { h2 { (section.title) } }
                                // Within the fold, so that a link to it opens the fold.
                                section id=(section.anchor()) { @for part in &section.body { (part) } }
                            }
                        }
                    }
                }
            }
        }
    };
    page.into_string() + "\n"
}

struct Page<'a> {
    documents: &'a [Document],
    titles: Vec<String>,
    subjects: Vec<Subject<'a>>,
    contests: Vec<Contest<'a>>,
}

impl Page<'_> {
    /// The verdict in a line, and the headline figures.
    fn answer(&self) -> Markup {
        let headlines = match &self.subjects[..] {
            [only] => headlines::of(only),
            _ => Vec::new(),
        };
        let has_advice = |it: &Document| !it.profiles.is_empty() && !it.findings.is_empty();
        html! {
            @if let Some(answer) = answer::of(self.documents, &self.contests) {
                div #answer class=(answer.tone) {
                    p.headline { (sentence(&answer.headline)) }
                    @if let Some(detail) = &answer.detail { p { (sentence(detail)) } }
                    // A profile's charts stand between this and its findings.
                    @if answer.tone == "bad" && self.documents.iter().any(has_advice) {
                        p { a href="#findings" { "What to do" } }
                    }
                }
            }
            @if !headlines.is_empty() {
                ul.headlines {
                    @for Headline(before, figure, after) in &headlines {
                        li { (printable(before)) " " b { (figure) } " " (after) }
                    }
                }
            }
        }
    }

    /// Those in view, and those that are folded.
    fn sections(&self) -> (Vec<Section>, Vec<Section>) {
        let mut cards = scoreboard::cards(&self.contests, CARDS_UNFOLDED + MOST_CHARTS);
        let more_cards = cards.split_off(CARDS_UNFOLDED.min(cards.len()));
        let mut standings = cards_of(comparison::verdicts(self.documents, &self.contests));
        standings.extend(charts::gallery(cards));

        let (leading, more_leading) = charts::leading(self.documents);
        let mut details = charts::details(self.documents, &self.subjects);
        let calls = details.iter().find(|it| it.title == charts::SYSTEM_CALLS);
        let leading_anchor = calls.or(leading.first()).map(Section::anchor);
        let mut findings = Cards { evidence: Vec::new(), leading: leading_anchor };

        let mut unfolded = vec![Section { title: "Who wins at what", body: standings }];
        let has_own_chart = !leading.is_empty();
        unfolded.extend(leading);
        unfolded.extend(charts::processes_and_paths(self.documents));
        unfolded.push(self.each("Findings", |document, lead| {
            let outcomes = (self.documents.len() > 1).then(|| verdict::outcomes(document));
            [cards_of(outcomes.into_iter().flatten()), findings.of(document, lead)].concat()
        }));
        unfolded.push(self.each("Results", |it, _| blocks(&sections::own_figures(it))));
        // A plain benchmark's charts are its answer.
        let is_plain = |it: &Document| it.run.limits.is_none() && it.profiles.is_empty();
        if !has_own_chart && self.contests.is_empty() && self.documents.iter().all(is_plain) {
            unfolded.extend(details.drain(..details.len().min(1)));
        }
        unfolded.push(self.remarks());

        let mut beside = Vec::from_iter(charts::gallery(more_cards));
        beside.extend(blocks(comparison::setups(self.documents).as_slice()));
        beside.extend(blocks(&comparison::side_by_side(
            self.documents,
            &self.contests,
            Layout::Full,
        )));
        let mut folded = vec![Section { title: "Side by side", body: beside }];
        let evidence = Section { title: "Behind the findings", body: findings.evidence };
        if self.contests.is_empty() { &mut unfolded } else { &mut folded }.push(evidence);
        folded.extend(more_leading.into_iter().chain(details));
        folded.push(self.each("Figures", |it, _| blocks(&sections::raw_figures(it))));
        folded.push(self.each("Machine and method", |it, _| blocks(&method::blocks(it))));
        unfolded.retain(|section| !section.body.is_empty());
        folded.retain(|section| !section.body.is_empty());
        if unfolded.is_empty() {
            unfolded.extend(folded.drain(..folded.len().min(1)));
        }
        (unfolded, folded)
    }

    fn remarks(&self) -> Section {
        let mut section = self.each("Scope and cautions", |it, _| cards_of(verdict::remarks(it)));
        let cautions = verdict::cautions(self.documents).into_iter().map(Verdict::caution);
        section.body.splice(..0, cards_of(cautions));
        section
    }

    /// `draw` is also given what its charts' titles start with.
    fn each(
        &self,
        title: &'static str,
        mut draw: impl FnMut(&Document, &str) -> Vec<Markup>,
    ) -> Section {
        let part = |(document, name): (&Document, &String)| {
            let body = draw(document, &charts::lead(name, self.documents.len()));
            (!body.is_empty()).then(|| {
                html! {
                    @if self.documents.len() > 1 { h3.result { (printable(name)) } }
                    @for part in body { (part) }
                }
            })
        };
        Section { title, body: self.documents.iter().zip(&self.titles).filter_map(part).collect() }
    }
}

fn cards_of<'a>(verdicts: impl IntoIterator<Item = Verdict<'a>>) -> Vec<Markup> {
    verdicts.into_iter().map(|verdict| plain_card(&verdict)).collect()
}

/// What the title does not say. The options of several mounts are too many for it.
fn byline(document: &Document, title: &str) -> Markup {
    let mounts = document.targets.iter().map(|target| match &document.targets[..] {
        [_] if title.ends_with(&target.name()) => {
            let kind = verdict::kind(target).map(String::from);
            kind.into_iter()
                .chain(target.options_that_matter().iter().map(|it| it.to_string()))
                .collect::<Vec<_>>()
                .join(", ")
        }
        [_] => verdict::mount_line(target),
        _ => {
            verdict::kind(target).map(|it| format!("{} on {it}", target.name())).unwrap_or_default()
        }
    });
    let started = document.run.started.replacen('T', " ", 1).replace('Z', " UTC");
    let hosts = document.hosts.iter().take(1).map(|host| host.name.clone());
    let facts = mounts.chain(hosts).chain([started, method::program(document)]);
    let facts: Vec<String> = facts.filter(|fact| !fact.is_empty()).collect();
    html! { p.byline { (printable(&facts.join(" · "))) } }
}
