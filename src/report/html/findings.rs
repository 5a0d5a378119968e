//! A card for each verdict. A finding's has its before and after, and a link to its chart.

use std::collections::HashMap;

use maud::{Markup, html};

use super::bars::{self, Bar};
use super::charts::{MOST_CHARTS, evidence, headed};
use super::text::sentence;
use crate::report::labels::byte_rate;
use crate::report::plain;
use crate::report::sections::answer;
use crate::report::sections::verdict::{self, FIX, Verdict};
use crate::results::names::{Param, lab, prove};
use crate::results::{
    ByteString, Document, Finding, Measurement, Proof, ProofSide, Severity, grouped, printable,
    unique, units,
};

const MOST_BARS: usize = 4;

/// Gathers the evidence that the cards link to.
pub struct Cards {
    pub evidence: Vec<Markup>,
    /// The anchor of the page's own chart, which shows a finding that cites no measurement.
    pub leading: Option<String>,
}

/// A document's measurements by id, with and without their directory.
struct Measured<'a>(HashMap<(Option<&'a ByteString>, &'a str), &'a Measurement>);

impl Cards {
    /// `lead` names the result, where there are several.
    pub fn of(&mut self, document: &Document, lead: &str) -> Vec<Markup> {
        let keyed =
            document.measurements.iter().rev().flat_map(|it| {
                [Some(&it.target.path), None].map(|path| ((path, it.id.as_str()), it))
            });
        let measured = Measured(keyed.collect());
        let card = |verdict: &Verdict| {
            let finding = verdict.finding?;
            let cited = measured.cited(finding);
            let picture = match &finding.proof {
                Some(proof) => {
                    Some(before_and_after(proof, |it| measured.get(finding, &it.measurement)))
                }
                None => at_stake(finding)
                    .or_else(|| wasted_space(document, finding))
                    .or_else(|| figures(finding, &cited)),
            };
            let has_room = self.evidence.len() < MOST_CHARTS;
            let chart = has_room.then(|| evidence::chart(document, finding, &cited)).flatten();
            let owner = verdict::concerned(document, &finding.target).map(|it| it.name() + ": ");
            let title =
                headed(&format!("{lead}{}", owner.unwrap_or_default()), answer::title(finding));
            Some(finding_card(verdict, self.links(verdict, &title, chart), picture))
        };
        verdict::findings(document).iter().filter_map(card).collect()
    }

    fn links(&mut self, verdict: &Verdict, title: &str, chart: Option<(Markup, &str)>) -> Markup {
        let anchor = format!("finding-{}", self.evidence.len() + 1);
        let details = verdict.details.iter().filter(|it| it.0 != FIX || !shows_fix(verdict));
        self.evidence.push(html! {
            div.evidence id=(anchor) {
                div {
                    h3 { (printable(title)) }
                    dl {
                        @for (lead, texts) in grouped(details, |(lead, _)| *lead) {
                            dt { (lead) }
                            @for (_, text) in texts { dd { (sentence(text)) } }
                        }
                    }
                    @if let Some((_, guide)) = &chart { p.guide { (guide) } }
                }
                @if let Some((chart, _)) = &chart { (chart) }
            }
        });
        html! {
            @if let Some(leading) = self.leading.as_ref().filter(|_| chart.is_none()) {
                a href={ "#" (leading) } { "See the chart" }
            }
            a href={ "#" (anchor) } { "See the " @if chart.is_some() { "chart and the " } "evidence" }
        }
    }
}

impl<'a> Measured<'a> {
    fn get(&self, finding: &Finding, id: &str) -> Option<&'a Measurement> {
        let on = |path| self.0.get(&(path, id)).copied();
        on(finding.target.as_ref()).or_else(|| on(None))
    }

    fn cited(&self, finding: &Finding) -> Vec<&'a Measurement> {
        let tried = finding.proof.iter().flat_map(|it| [&it.before, &it.after]);
        let cited = finding.evidence.iter().filter_map(|fact| fact.measurement.as_ref());
        let ids = unique(cited.chain(tried.map(|side| &side.measurement)));
        ids.into_iter().filter_map(|id| self.get(finding, id)).collect()
    }
}

pub fn plain_card(verdict: &Verdict) -> Markup {
    html! {
        article class={ "verdict " (verdict.tone) } {
            p.tag { (verdict.word) }
            p { (sentence(&verdict.sentence)) }
        }
    }
}

fn shows_fix(verdict: &Verdict) -> bool {
    verdict.finding.is_some_and(verdict::calls_for_action)
}

fn finding_card(verdict: &Verdict, links: Markup, picture: Option<Markup>) -> Markup {
    let fix = verdict.details.iter().find(|it| it.0 == FIX && shows_fix(verdict));
    html! {
        article class={ "verdict finding " (verdict.tone) } {
            p.tag { (verdict.word) }
            div {
                p.summary { (sentence(&verdict.sentence)) }
                @if let Some((_, fix)) = fix { p.fix { b { (FIX) } " " (sentence(fix)) } }
                p.more { (links) }
            }
            @if let Some(picture) = picture { (picture) }
        }
    }
}

fn picture(caption: Markup, bars: &[Bar]) -> Markup {
    html! { figure.picture { figcaption { (caption) } (bars::draw(bars)) } }
}

fn before_and_after<'a>(
    proof: &Proof,
    find: impl Fn(&ProofSide) -> Option<&'a Measurement>,
) -> Markup {
    let [before, after] = [&proof.before, &proof.after].map(find);
    let block = |it: Option<&Measurement>| it.and_then(|it| it.count(Param::BLOCK_SIZE));
    let is_command = before.is_some_and(|it| it.is(prove::COMMAND) || it.is(lab::COMMAND));
    // A proof counts bytes where its two sides' blocks differ, and otherwise operations.
    let bytes_in_each = match before.filter(|it| byte_rate(it).is_some()) {
        _ if block(before) != block(after) => Some(1.0),
        stream => stream.map(|it| it.bytes as f64 / it.ops.max(1) as f64),
    };
    let bar = |name: String, style, side: &ProofSide| {
        let (value, words): (_, fn(f64) -> String) = match bytes_in_each {
            _ if is_command => (side.per_second.recip(), units::seconds),
            Some(bytes) => (side.per_second * bytes, units::byte_rate),
            None => (side.per_second, units::rate),
        };
        Bar::new(name, style, value, words)
    };
    let tone = if verdict::has_gained(proof) { "good" } else { "quiet" };
    let what = before.filter(|_| !is_command).map(|it| plain::activity(&it.workload, &it.phase));
    let bars = [
        bar(what.map_or("Before".into(), |what| format!("Before: {what}")), "bad", &proof.before),
        bar(format!("After: {}", proof.remedy), tone, &proof.after),
    ];
    picture(
        html! { "Tried here: " strong class=(tone) { (printable(&verdict::gain(proof))) } },
        &bars,
    )
}

fn at_stake(finding: &Finding) -> Option<Markup> {
    let share = finding.wall_share?.clamp(0.0, 1.0);
    let tone = if finding.severity == Severity::Slow { "bad" } else { "note" };
    let bar = Bar::new("Share of the time", tone, share, units::percent);
    Some(html! { figure.picture { figcaption { "At stake" } (bars::out_of(1.0, &[bar])) } })
}

fn wasted_space(document: &Document, finding: &Finding) -> Option<Markup> {
    let inspection = document.inspection.as_ref().filter(|_| finding.id == "bloated-directory")?;
    let facts =
        inspection.directories.iter().find(|it| Some(&it.path) == finding.target.as_ref())?;
    let sizes =
        [("It takes", "bad", facts.bytes?), ("Its names need", "good", facts.needed_bytes?)];
    let bars = sizes.map(|(name, style, bytes)| Bar::new(name, style, bytes as f64, units::bytes));
    Some(picture(html! { "The directory's size" }, &bars))
}

/// Where no remedy was run, the figures that the finding rests on.
fn figures(finding: &Finding, cited: &[&Measurement]) -> Option<Markup> {
    let cited = &cited[..cited.len().min(MOST_BARS)];
    let rates: Option<Vec<_>> = cited.iter().map(|it| byte_rate(it)).collect();
    let times: Option<Vec<_>> =
        cited.iter().map(|it| Some(it.latency_ns?.p50 as f64 / 1e9)).collect();
    let (caption, values, words): (_, Vec<f64>, fn(f64) -> String) = match rates {
        Some(rates) => ("Throughput", rates, units::byte_rate),
        None => ("Time for each, at the median", times?, units::seconds),
    };
    let style = if finding.severity == Severity::Slow { "bad" } else { "quiet" };
    let names = plain::titles(cited.iter().copied());
    let bar = |(name, value): (String, _)| Bar::new(name, style, value, words);
    let bars: Vec<_> = names.into_iter().zip(values).map(bar).collect();
    // One bar alone has no scale.
    (bars.len() > 1).then(|| picture(html! { (caption) }, &bars))
}
