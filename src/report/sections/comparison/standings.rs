//! Who wins at what, by how much, and what is noise, in sentences.

use std::collections::HashMap;

use super::contest::{Contest, Outcome, Test};
use crate::report::labels;
use crate::report::plain::listed;
use crate::report::sections::verdict::{Verdict, inert};
use crate::results::{grouped, unique, units};

pub const WINS: &str = "Wins";
const ON_STORAGE: &str = "Of those not in memory, ";
const MOST_NAMED: usize = 4;
const MOST_WINNERS: usize = 6;

/// Of several contests, each sentence says which sides it is about.
pub fn verdicts(contests: &[Contest]) -> Vec<Verdict<'static>> {
    let of_one = |contest: &Contest| {
        let mut verdicts = verdicts_of(contest);
        for verdict in verdicts.iter_mut().filter(|_| contests.len() > 1) {
            let sides = inert(&labels::compared(&contest.sides));
            verdict.sentence = format!("{sides}: {}", verdict.sentence);
        }
        verdicts
    };
    contests.iter().flat_map(of_one).collect()
}

fn verdicts_of(contest: &Contest) -> Vec<Verdict<'static>> {
    let outcomes = by_outcome(contest);
    let mut verdicts = wins(contest, &outcomes, "");
    if let Some(on_storage) = &contest.on_storage {
        let lead = ON_STORAGE;
        let wins = wins(on_storage, &by_outcome(on_storage), lead);
        let level = without_memory(contest).filter(|_| wins.is_empty());
        verdicts.extend(level.map(|sentence| Verdict::new("Noise", "quiet", sentence)));
        verdicts.extend(wins);
    }
    let advice = if contest.took_turns && outcomes.len() == 1 { "; use --repeat 3" } else { "" };
    for (outcome, tests) in &outcomes {
        let (word, lead, advice) = match outcome {
            Outcome::Noise => ("Noise", "Noise could explain the difference", ""),
            Outcome::TooFewRepeats => ("Unknown", "Too few repeats to tell", advice),
            Outcome::UnlikeSizes => ("Unknown", "The sizes are too unlike to tell", ""),
            _ => continue,
        };
        let mut tests: Vec<_> = tests.iter().collect();
        tests.sort_by_key(|(_, test)| test.rank());
        let names = listed(&unique(tests.iter().map(|(name, _)| inert(name))), MOST_NAMED);
        let sentence = format!("{lead}{}: {names}{advice}.", share(tests.len(), contest));
        verdicts.push(Verdict::new(word, "quiet", sentence));
    }
    if contest.tests.is_empty() {
        let sentence = "These results have no measurement of the same kind and size in common.";
        verdicts.push(Verdict::new("Unknown", "quiet", sentence.into()));
    }
    verdicts
}

/// The whole outcome in a line.
pub fn headline(contest: &Contest) -> String {
    let outcomes = by_outcome(contest);
    let has = |wanted| outcomes.iter().any(|(outcome, _)| *outcome == wanted);
    match &winners(&outcomes)[..] {
        [] if has(Outcome::Noise) => "No difference clears the noise".into(),
        [] if has(Outcome::TooFewRepeats) => "Too few repeats to name a winner".into(),
        [] => "Nothing of the same kind and size to compare".into(),
        [(first, wins), rest @ ..] => {
            let count = |wins: &[&[Named]; 2]| wins[0].len() + wins[1].len();
            let second = rest.first().filter(|_| contest.sides.len() == 2);
            let second = second.map(|(sides, wins)| {
                format!(", and {} in {}", inert(&contest.sides[sides[0]]), count(wins))
            });
            let share = share(count(wins), contest);
            format!("{}{share}{}", is_faster(first, contest), second.unwrap_or_default())
        }
    }
}

/// The same for the sides that do not live in memory, if some do.
pub fn without_memory(contest: &Contest) -> Option<String> {
    let on_storage = contest.on_storage.as_ref()?;
    Some(match winners(&by_outcome(on_storage))[..] {
        [] => format!("{ON_STORAGE}none is shown to be ahead."),
        _ => format!("{ON_STORAGE}{}.", headline(on_storage)),
    })
}

/// A test, with its activity for a name if all the tests of that activity came out alike.
type Named<'a> = (String, &'a Test<'a>);
/// The tests that came out one way.
type Alike<'a> = (Outcome, Vec<Named<'a>>);

fn by_outcome<'a>(contest: &'a Contest) -> Vec<Alike<'a>> {
    let all: Vec<_> = contest.tests.iter().map(|test| (test.outcome(), test)).collect();
    let kinds = unique(
        all.iter().map(|(outcome, test)| (test.activity(), leaders(outcome).ok_or(outcome))),
    );
    let mut ways: HashMap<String, usize> = HashMap::new();
    kinds.into_iter().for_each(|(activity, _)| *ways.entry(activity).or_default() += 1);
    let named = |(outcome, test): (Outcome, &'a Test)| {
        let is_told_apart = matches!(outcome, Outcome::WonAtLargerSize(_));
        let is_alone = is_told_apart || ways[&test.activity()] == 1;
        (if is_alone { test.activity() } else { test.title.clone() }, test)
    };
    let groups = grouped(all, |(outcome, _)| outcome.clone()).into_iter();
    groups.map(|(outcome, tests)| (outcome, tests.into_iter().map(named).collect())).collect()
}

fn leaders(outcome: &Outcome) -> Option<&[usize]> {
    match outcome {
        Outcome::Won(sides) | Outcome::WonAtLargerSize(sides) => Some(sides),
        _ => None,
    }
}

/// The leaders with the most wins first: those at like sizes, and those at larger ones.
fn winners<'a>(outcomes: &'a [Alike]) -> Vec<(&'a [usize], [&'a [Named<'a>]; 2])> {
    let won = outcomes.iter().filter_map(|it| Some((leaders(&it.0)?, it)));
    let of_leaders = |(sides, own): (_, Vec<(_, &'a Alike)>)| {
        let at = |is_alike| own.iter().find(|(_, it)| matches!(it.0, Outcome::Won(_)) == is_alike);
        (sides, [true, false].map(|is_alike| at(is_alike).map_or(&[][..], |(_, it)| &it.1)))
    };
    let mut winners: Vec<_> = grouped(won, |it| it.0).into_iter().map(of_leaders).collect();
    winners.sort_by_key(|(_, [alike, larger])| std::cmp::Reverse(alike.len() + larger.len()));
    winners
}

fn wins(contest: &Contest, outcomes: &[Alike], lead: &str) -> Vec<Verdict<'static>> {
    let verdict = |(sides, [alike, larger]): (&[usize], [&[Named]; 2])| {
        let who = is_faster(sides, contest);
        let further = format!("going on to a larger size, {}", margins(larger, 2));
        let what = match (alike, larger) {
            (_, []) => margins(alike, MOST_NAMED),
            ([], _) => further,
            _ => format!("{}; and, {further}", margins(alike, MOST_NAMED)),
        };
        let share = share(alike.len() + larger.len(), contest);
        Verdict::new(WINS, "note", format!("{lead}{who}{share}: {what}."))
    };
    winners(outcomes).into_iter().take(MOST_WINNERS).map(verdict).collect()
}

fn is_faster(sides: &[usize], contest: &Contest) -> String {
    let names: Vec<_> = sides.iter().map(|side| inert(&contest.sides[*side])).collect();
    let verb = match (names.len(), contest.sides.len()) {
        (1, 2) => "is faster",
        (1, _) => "is fastest",
        _ => "share the lead",
    };
    format!("{} {verb}", listed(&names, MOST_NAMED))
}

/// Such as `2.34x at creating files`: the main phases first, and of those the widest gaps.
fn margins(tests: &[Named], most: usize) -> String {
    let range = |(name, tests): (&String, Vec<&Named>)| {
        let margins = || tests.iter().filter_map(|(_, test)| test.margin());
        let (least, most) = (margins().fold(f64::MAX, f64::min), margins().fold(0.0, f64::max));
        let ends = unique([least, most].map(units::times)).join(" to ");
        (tests[0].1.rank() == usize::MAX, least, format!("{ends} at {}", inert(name)))
    };
    let mut ranges: Vec<_> = grouped(tests, |(name, _)| name).into_iter().map(range).collect();
    ranges.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
    listed(&Vec::from_iter(ranges.into_iter().map(|(_, _, words)| words)), most)
}

/// With a space before it; empty where there is one test.
fn share(count: usize, contest: &Contest) -> String {
    match contest.tests.len() {
        1 => String::new(),
        all if all == count => format!(" in all {all} tests"),
        all => format!(" in {count} of {all} tests"),
    }
}
