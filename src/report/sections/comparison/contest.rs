//! Any comparison in one shape: its sides, and how each did in each test.

use std::collections::HashMap;

use crate::compare::{judge_pairs, key_among};
use crate::report::blocks::ABSENT;
use crate::report::labels::{self, Subject};
use crate::report::plain;
use crate::results::names::{Param, fio, lab, prove, tools};
use crate::results::{
    Cache, Change, ComparedRate, Comparison, Difference, Document, Latency, Measurement, Params,
    Target, grouped, units,
};

/// A time limit can leave one plan at different sizes. Within this ratio they pass for one.
const ALIKE: f64 = 1.1;
const SIZES: [Param; 2] = [Param::FILES, Param::SIZE];

pub struct Contest<'a> {
    pub sides: Vec<String>,
    pub tests: Vec<Test<'a>>,
    pub took_turns: bool,
    /// Measurements that are left out, since no other side has their like.
    pub unshared: usize,
    /// The same without the sides that live in memory, which would win everything.
    pub on_storage: Option<Box<Self>>,
}

/// One measurement, on the sides that have it.
pub struct Test<'a> {
    /// What its table is headed with.
    pub group: String,
    pub workload: &'a str,
    pub phase: &'a str,
    /// The phase and its parameters, as in the JSON.
    pub name: String,
    /// The same in plain words.
    pub title: String,
    pub entries: Vec<Entry<'a>>,
    /// Where the result itself holds the verdict.
    pub difference: Option<&'a Difference>,
}

pub struct Entry<'a> {
    pub side: usize,
    pub params: &'a Params,
    pub rate: ComparedRate,
    /// Absent from the result of `compare`.
    pub measurement: Option<&'a Measurement>,
    pub standing: Standing,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// The fastest, or within the noise of it.
    Leading,
    /// The fastest is this many times faster.
    Behind(f64),
    Unjudged,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// These sides are ahead of another.
    Won(Vec<usize>),
    /// The same, and they went on to a larger size.
    WonAtLargerSize(Vec<usize>),
    Noise,
    TooFewRepeats,
    /// The leader did less, which may be why it leads.
    UnlikeSizes,
    /// A side lacks it, or failed.
    NotCompared,
}

/// Every comparison that the results hold or invite.
pub fn contests(documents: &[Document]) -> Vec<Contest<'_>> {
    let subjects = labels::subjects(documents);
    let mut subjects: Vec<_> = subjects.iter().collect();
    let mut contests = Vec::new();
    let mut took_turns = false;
    if let [only] = documents {
        if only.comparison.is_some() {
            return Vec::from_iter(Contest::of_two(only));
        }
        // A check-up shows the variants that it tried under its findings.
        for variant in only.variants.iter().filter(|_| only.run.command == lab::NAME) {
            contests.extend(variant.comparison.iter().map(|it| Contest::saved(only, it)));
            subjects.retain(|subject| subject.name != variant.label);
        }
        took_turns = only.run.rounds.is_some() || !only.variants.is_empty();
    }
    if subjects.len() > 1 {
        let mut contest = Contest::among(&subjects, took_turns);
        subjects.retain(|subject| !subject.target.is_some_and(Target::is_in_memory));
        if (2..contest.sides.len()).contains(&subjects.len()) {
            contest.on_storage = Some(Box::new(Contest::among(&subjects, took_turns)));
        }
        contests.insert(0, contest);
    }
    contests
}

impl<'a> Contest<'a> {
    /// The document's own comparison, unless it is a history or is of profiles alone.
    pub fn of_two(document: &'a Document) -> Option<Self> {
        let comparison = document.comparison.as_ref()?;
        let is_of_two = comparison.history.is_none() && !comparison.differences.is_empty();
        is_of_two.then(|| Self::saved(document, comparison))
    }

    fn saved(document: &'a Document, comparison: &'a Comparison) -> Self {
        let sides = vec![comparison.old.to_string(), comparison.new.to_string()];
        let measured: HashMap<_, _> =
            document.measurements.iter().map(|it| ((it.target.name(), &it.id), it)).collect();
        let test = |difference: &'a Difference| {
            let params = [None, difference.new_params.as_ref()];
            let entry = |(side, rate): (usize, Option<ComparedRate>)| {
                let measurement = measured.get(&(sides[side].clone(), &difference.id)).copied();
                let params = measurement.map(|it| &it.params).or(params[side]);
                let params = params.unwrap_or(&difference.params);
                let standing = standings(difference)[side];
                Some(Entry { side, params, rate: rate?, measurement, standing })
            };
            let entries = [difference.old, difference.new].into_iter().enumerate();
            let Difference { workload, phase, .. } = difference;
            let mut test = Test::new(workload, phase, entries.filter_map(entry).collect());
            test.group += &difference.place();
            Test { difference: Some(difference), ..test }
        };
        let tests = named(comparison.differences.iter().map(test).collect());
        Self { sides, tests, took_turns: comparison.paired, unshared: 0, on_storage: None }
    }

    fn among(subjects: &[&Subject<'a>], took_turns: bool) -> Self {
        let own = |(side, subject): (usize, &&Subject<'a>)| {
            Vec::from_iter(subject.measurements.iter().map(|it| (side, *it)))
        };
        let all = subjects.iter().enumerate().flat_map(own);
        let all = all.filter(|(_, it)| !it.is_incidental());
        let key = key_among(
            subjects.iter().map(|it| it.document),
            subjects.iter().map(|it| it.measurements.iter().copied()),
        );
        let mut alike = grouped(all, |(_, it)| (&it.workload, &it.phase, key(it)));
        alike.iter_mut().for_each(|(_, found)| found.dedup_by_key(|(side, _)| *side));
        let (shared, alone): (Vec<_>, Vec<_>) = alike.into_iter().partition(|it| it.1.len() > 1);

        let (mut tests, mut pairs, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for ((workload, phase, _), found) in shared {
            let speed = |index: &usize| found[*index].1.ops_per_second;
            let best = (0..found.len()).max_by(|a, b| speed(a).total_cmp(&speed(b))).unwrap_or(0);
            for other in (0..found.len()).filter(|other| *other != best) {
                let pair = [other.min(best), other.max(best)];
                pairs.push(pair.map(|index| (subjects[found[index].0].document, found[index].1)));
                places.push((tests.len(), pair, best));
            }
            tests.push(Test::new(workload, phase, found.into_iter().map(Entry::of).collect()));
        }
        for (difference, (test, pair, best)) in judge_pairs(&pairs, took_turns).iter().zip(places) {
            let entries = &mut tests[test].entries;
            for (index, standing) in pair.into_iter().zip(standings(difference)) {
                // The best leads once any pair is judged.
                if index != best || entries[index].standing == Standing::Unjudged {
                    entries[index].standing = standing;
                }
            }
        }
        let sides = subjects.iter().map(|subject| subject.name.clone()).collect();
        Self { sides, tests: named(tests), took_turns, unshared: alone.len(), on_storage: None }
    }
}

pub fn are_like_sizes<'a>(all: impl Iterator<Item = &'a Params> + Clone) -> bool {
    let sizes = all.filter_map(size);
    sizes.clone().fold(0.0, f64::max) <= ALIKE * sizes.fold(f64::INFINITY, f64::min)
}

fn size(params: &Params) -> Option<f64> {
    SIZES.iter().find_map(|param| params.get(param.name())?.as_f64())
}

/// Of the old side and the new.
fn standings(difference: &Difference) -> [Standing; 2] {
    match (difference.verdict, difference.ratio) {
        (Change::Faster, Some(ratio)) => [Standing::Behind(ratio), Standing::Leading],
        (Change::Slower, Some(ratio)) => [Standing::Leading, Standing::Behind(ratio.recip())],
        _ if difference.ratio_low.is_some() => [Standing::Leading; 2],
        _ => [Standing::Unjudged; 2],
    }
}

fn named(mut tests: Vec<Test>) -> Vec<Test> {
    // Each side states an unlike size for itself.
    let params = |test: &Test| {
        let first = test.entries.first().map(|entry| entry.params);
        let mut params =
            first.or(test.difference.map(|it| &it.params)).cloned().unwrap_or_default();
        params.retain(|name, _| test.has_like_sizes() || SIZES.iter().all(|it| it.name() != name));
        params
    };
    let params: Vec<Params> = tests.iter().map(params).collect();
    let stems = |stem: fn(&Test) -> String| tests.iter().map(stem).zip(&params);
    let names = labels::distinct(stems(|test| format!("{} {}", test.group, test.phase)));
    let titles =
        plain::distinct(stems(|test| test.activity() + &test.group[test.workload.len()..]));
    for (test, (name, title)) in tests.iter_mut().zip(names.into_iter().zip(titles)) {
        test.name = name.strip_prefix(&test.group).unwrap_or(&name).trim().into();
        test.title = if test.has_like_sizes() { title } else { title + " at unlike sizes" };
    }
    tests
}

impl<'a> Test<'a> {
    fn new(workload: &'a str, phase: &'a str, entries: Vec<Entry<'a>>) -> Self {
        let (group, name, title) = (workload.into(), String::new(), String::new());
        Self { group, workload, phase, name, title, entries, difference: None }
    }

    pub fn activity(&self) -> String {
        plain::activity(self.workload, self.phase)
    }

    /// Its place among the main phases; the others come last.
    pub fn rank(&self) -> usize {
        plain::rank(self.workload, self.phase).unwrap_or(usize::MAX)
    }

    pub fn has_like_sizes(&self) -> bool {
        are_like_sizes(self.entries.iter().map(|entry| entry.params))
    }

    pub fn outcome(&self) -> Outcome {
        let having = |is_meant: fn(Standing) -> bool| {
            self.entries.iter().filter(move |entry| is_meant(entry.standing))
        };
        let leaders = || having(|it| it == Standing::Leading);
        let behind = having(|it| matches!(it, Standing::Behind(_)));
        let least_of_leaders = leaders().filter_map(Entry::size).fold(f64::INFINITY, f64::min);
        let has_failed = self.difference.is_some_and(|it| it.verdict == Change::Failed);
        // The gate has judged these whatever their sizes, and we must not say otherwise.
        let is_gated = self.difference.is_some_and(|it| it.regression)
            || self.entries.iter().all(|it| it.measurement.is_none());
        let sides = leaders().map(|entry| entry.side).collect();
        match self.margin() {
            _ if self.entries.len() < 2 || has_failed => Outcome::NotCompared,
            Some(_) if self.has_like_sizes() => Outcome::Won(sides),
            Some(_) if behind.filter_map(Entry::size).all(|it| it <= ALIKE * least_of_leaders) => {
                Outcome::WonAtLargerSize(sides)
            }
            Some(_) if is_gated => Outcome::Won(sides),
            Some(_) => Outcome::UnlikeSizes,
            None if leaders().count() > 1 => Outcome::Noise,
            None => Outcome::TooFewRepeats,
        }
    }

    /// How many times faster the best is than the nearest side that is clearly behind.
    pub fn margin(&self) -> Option<f64> {
        let behind = |entry: &Entry| match entry.standing {
            Standing::Behind(ratio) => Some(ratio),
            _ => None,
        };
        self.entries.iter().filter_map(behind).reduce(f64::min)
    }

    /// Whether one operation is a whole command, which is told by its time.
    pub fn is_of_a_command(&self) -> bool {
        [lab::NAME, prove::NAME, tools::NAME].contains(&self.workload)
    }

    /// Each entry's figure, as a number and in words. All are in one unit.
    pub fn figures(&self) -> Vec<(f64, String)> {
        let in_bytes = labels::streams(self.workload, self.phase)
            && self.entries.iter().all(|entry| entry.rate.bytes_per_second.is_some());
        let figure = |entry: &Entry| {
            let ComparedRate { ops_per_second, bytes_per_second, .. } = entry.rate;
            let seconds = entry.measurement.map(|it| it.seconds).filter(|_| self.is_of_a_command());
            match (seconds, bytes_per_second.filter(|_| in_bytes)) {
                (Some(seconds), _) => (seconds, units::seconds(seconds)),
                (_, Some(bytes)) => (bytes, units::byte_rate(bytes)),
                _ if ops_per_second == 0.0 => (0.0, ABSENT.into()),
                _ => (ops_per_second, units::rate(ops_per_second)),
            }
        };
        self.entries.iter().map(figure).collect()
    }

    /// Each entry's latency, where that is what a program waits for. Otherwise empty.
    pub fn latencies(&self) -> Vec<Option<Latency>> {
        let of = |it: &Entry| it.rate.latency_ns.or(it.measurement.and_then(|it| it.latency_ns));
        let all: Vec<_> = self.entries.iter().map(of).collect();
        let params = self.entries.first().map(|entry| entry.params.clone()).unwrap_or_default();
        let like = Measurement::new(self.workload, self.phase, params, Target::default());
        let matters = like.is_about_latency() || like.is(fio::SYNC);
        if matters && all.iter().any(Option::is_some) { all } else { Vec::new() }
    }

    /// For each entry, whether it may come from a cache where another was proven cold.
    pub fn doubts(&self) -> Vec<bool> {
        let is_cold = |entry: &Entry| entry.measurement.map(|it| it.cache == Cache::Cold);
        let is_any_cold = self.entries.iter().any(|entry| is_cold(entry) == Some(true));
        self.entries.iter().map(|entry| is_any_cold && is_cold(entry) == Some(false)).collect()
    }
}

impl<'a> Entry<'a> {
    fn of((side, measurement): (usize, &'a Measurement)) -> Self {
        let Measurement { ops_per_second, bytes_per_second, latency_ns, .. } = *measurement;
        Self {
            side,
            params: &measurement.params,
            rate: ComparedRate { ops_per_second, bytes_per_second, latency_ns, runs: 1 },
            measurement: Some(measurement),
            standing: Standing::Unjudged,
        }
    }

    fn size(&self) -> Option<f64> {
        size(self.params)
    }

    /// Such as `7,007 files`.
    pub fn size_in_words(&self) -> String {
        let mut sizes = self.params.clone();
        sizes.retain(|name, _| SIZES.iter().any(|param| param.name() == name));
        plain::settings(&sizes)
    }
}
