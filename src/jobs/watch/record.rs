//! What is kept of a run, in a space that does not grow with its length.

use std::collections::VecDeque;

use super::threads::Answer;
use crate::measure::Latencies;
use crate::results::{Probe, ProbeFigures, Recurrence, Stall, Stretch};

const MOST_STRETCHES: usize = 480;
const RECENT_PROBES: usize = 32;

/// Every stall is counted, and the longest are kept whole.
#[derive(Clone, Default)]
pub struct StallLog {
    pub by_cause: Vec<Recurrence>,
    pub longest: Vec<Stall>,
}

impl StallLog {
    pub fn add(&mut self, stall: Stall, at: f64, interval: f64) {
        let cause = stall.cause.unwrap_or_default();
        let index = self.by_cause.iter().position(|it| it.cause == cause).unwrap_or_else(|| {
            self.by_cause.push(Recurrence { cause, ..Recurrence::default() });
            self.by_cause.len() - 1
        });
        self.by_cause[index].add(&stall, at, interval);
        stall.keep_in(&mut self.longest);
    }
}

/// The answers to one kind of probe.
pub struct Answers {
    figures: ProbeFigures,
    latencies: Latencies,
    recent: VecDeque<u64>,
}

impl Answers {
    pub fn to(probe: Probe) -> Self {
        let figures = ProbeFigures { name: probe.name().into(), ..ProbeFigures::default() };
        Self { figures, latencies: Latencies::new(), recent: VecDeque::new() }
    }

    /// `latency` is absent where a pause spoilt it.
    pub fn add(&mut self, answer: Answer, latency: Option<u64>) {
        let reached_disk = match answer {
            Answer::Good { reached_disk } => reached_disk,
            Answer::Failed(error) => {
                self.figures.failed += 1;
                return self.figures.error = Some(error);
            }
        };
        self.figures.answered += 1;
        if let Some(reached) = reached_disk {
            *self.figures.reached_disk.get_or_insert(0) += u64::from(reached);
        }
        let Some(latency) = latency else { return };
        self.latencies.record(latency);
        if self.recent.len() == RECENT_PROBES {
            self.recent.pop_front();
        }
        self.recent.push_back(latency);
    }

    pub fn has_failed(&self) -> bool {
        self.figures.failed > 0
    }

    /// The lower quartile of the latest, which stays put even if every other probe stalls.
    pub fn usual_ns(&self) -> Option<u64> {
        let mut recent = Vec::from(self.recent.clone());
        recent.sort_unstable();
        recent.get(recent.len() / 4).copied()
    }

    pub fn figures(&self) -> ProbeFigures {
        let histogram = self.latencies.histogram();
        ProbeFigures { latency_ns: histogram.percentiles(), histogram, ..self.figures.clone() }
    }
}

#[derive(Clone)]
pub struct Timeline {
    /// Of each stretch.
    seconds: f64,
    pub stretches: Vec<Stretch>,
}

impl Timeline {
    pub fn new(interval: f64) -> Self {
        Self { seconds: interval, stretches: Vec::new() }
    }

    pub fn add_probe(&mut self, probe: Probe, at: f64, seconds: f64) {
        let index = self.reach(at);
        let slowest = self.stretches[index].slowest_mut(probe);
        *slowest = longer(*slowest, Some(seconds));
    }

    pub fn add_stall(&mut self, at: f64, seconds: f64) {
        let last = self.reach(at + seconds);
        for stretch in &mut self.stretches[(at / self.seconds) as usize..=last] {
            let end = (stretch.at_seconds + stretch.seconds).min(at + seconds);
            stretch.stalled_seconds += (end - stretch.at_seconds.max(at)).max(0.0);
        }
    }

    /// Grows until it holds `at`, and gives that stretch.
    fn reach(&mut self, at: f64) -> usize {
        while at / self.seconds >= MOST_STRETCHES as f64 {
            self.seconds *= 2.0;
            let joined = |pair: &[Stretch]| {
                let mut one = Stretch { seconds: self.seconds, ..pair[0] };
                for other in &pair[1..] {
                    one.stalled_seconds += other.stalled_seconds;
                    for probe in Probe::ALL {
                        *one.slowest_mut(probe) = longer(one.slowest(probe), other.slowest(probe));
                    }
                }
                one
            };
            self.stretches = self.stretches.chunks(2).map(joined).collect();
        }
        let (index, seconds) = ((at / self.seconds) as usize, self.seconds);
        let empty =
            |index| Stretch { at_seconds: index as f64 * seconds, seconds, ..Stretch::default() };
        self.stretches.extend((self.stretches.len()..=index).map(empty));
        index
    }
}

fn longer(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_week_fits_and_keeps_its_one_spike() {
        let mut timeline = Timeline::new(1.0);
        for second in 0..7 * 86_400 {
            timeline.add_probe(Probe::Read, f64::from(second), 0.001);
            if second == 1000 {
                timeline.add_probe(Probe::Read, 1000.0, 9.5);
                timeline.add_stall(1000.0, 9.5);
            }
        }
        let stretches = timeline.stretches;
        assert!(stretches.len() <= MOST_STRETCHES);
        let spikes: Vec<_> = stretches.iter().filter(|it| it.read_seconds > Some(0.001)).collect();
        let [spike] = spikes[..] else { panic!("{spikes:?}") };
        assert!((spike.at_seconds..spike.at_seconds + spike.seconds).contains(&1000.0));
        assert_eq!(stretches.iter().map(|it| it.stalled_seconds).sum::<f64>(), 9.5);
    }
}
