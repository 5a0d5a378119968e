//! Describes a series as a straight line or as level stretches, whichever says it in fewer terms.

use std::ops::Range;

/// The median distance between two draws of a normal variable, in standard deviations.
const MEDIAN_DISTANCE: f64 = 0.954;

/// The ends of a series, as the better description has them.
#[derive(Debug)]
pub struct Shape {
    pub start: f64,
    pub end: f64,
    /// The level stretches; none for a line.
    pub stretches: Vec<(Range<usize>, f64)>,
    /// The variance of `end - start`, over that of one value.
    pub leverage: f64,
    /// The sum of the squares of what the description leaves unexplained.
    pub residual: f64,
}

impl Shape {
    /// `values` are at least three. `least_noise` is a standard deviation that they surely have.
    pub fn of(values: &[f64], least_noise: f64) -> Self {
        let mut moves: Vec<f64> = values.windows(2).map(|it| (it[1] - it[0]).abs()).collect();
        moves.sort_by(f64::total_cmp);
        let noise = (moves[(moves.len() - 1) / 2] / MEDIAN_DISTANCE).max(least_noise);
        // Schwarz's criterion, with one term for a slope and three for a step: its height, and
        // twice for its place, which is chosen from many.
        let term = noise.powi(2) * (values.len() as f64).ln().max(2.0);
        let (line, steps) = (Self::line(values), Self::steps(values, 3.0 * term));
        let cuts = steps.stretches.len() - 1;
        let steps_are_better = steps.residual + 3.0 * term * (cuts as f64) < line.residual + term;
        if cuts > 0 && steps_are_better { steps } else { line }
    }

    /// The numbers that were fitted.
    pub fn terms(&self) -> usize {
        self.stretches.len().max(2)
    }

    fn line(values: &[f64]) -> Self {
        let (span, level) = ((values.len() - 1) as f64, mean(values));
        let points =
            || values.iter().enumerate().map(|(at, y)| (at as f64 - span / 2.0, y - level));
        let width: f64 = points().map(|(x, _)| x * x).sum();
        let slope = points().map(|(x, y)| x * y).sum::<f64>() / width;
        Self {
            start: level - slope * span / 2.0,
            end: level + slope * span / 2.0,
            stretches: Vec::new(),
            leverage: span * span / width,
            residual: points().map(|(x, y)| (y - slope * x).powi(2)).sum(),
        }
    }

    /// The optimal partitioning of Jackson and others (2005): each cut must save `penalty`.
    fn steps(values: &[f64], penalty: f64) -> Self {
        // For each length, the least cost of that many values, and where their last stretch begins.
        let mut best = vec![(0.0, 0)];
        for end in 1..=values.len() {
            let (mut sum, mut squares, mut least) = (0.0, 0.0, (f64::INFINITY, 0));
            for begin in (0..end).rev() {
                let value = values[begin] - values[end - 1];
                (sum, squares) = (sum + value, squares + value * value);
                let cost = best[begin].0 + squares - sum * sum / (end - begin) as f64 + penalty;
                if cost < least.0 {
                    least = (cost, begin);
                }
            }
            best.push(least);
        }
        let (mut stretches, mut end) = (Vec::new(), values.len());
        while end > 0 {
            let stretch = best[end].1..end;
            end = stretch.start;
            stretches.push((stretch.clone(), mean(&values[stretch])));
        }
        stretches.reverse();
        let (first, last) = (&stretches[0], &stretches[stretches.len() - 1]);
        Self {
            start: first.1,
            end: last.1,
            leverage: 1.0 / first.0.len() as f64 + 1.0 / last.0.len() as f64,
            residual: (best[values.len()].0 - penalty * stretches.len() as f64).max(0.0),
            stretches,
        }
    }
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
