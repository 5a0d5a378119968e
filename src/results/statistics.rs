//! Statistics over repeats. Rates are compared as logarithms, because their noise is relative.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// The variance of the median of normal data over that of their mean: 1.35 for three values,
/// rising to π/2 for many. The limit errs on the side of "can't tell".
const MEDIAN_PENALTY: f64 = std::f64::consts::FRAC_PI_2;

/// A ratio, and the range that the true one lies in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RatioInterval {
    pub ratio: f64,
    pub low: f64,
    pub high: f64,
}

impl RatioInterval {
    /// `margin` is in logarithms.
    pub fn around(ratio: f64, margin: f64) -> Option<Self> {
        let interval = Self { ratio, low: ratio / margin.exp(), high: ratio * margin.exp() };
        (is_rate(interval.low) && is_rate(interval.high)).then_some(interval)
    }
}

/// The variance of an estimate, and how well that variance is itself known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Uncertainty {
    pub variance: f64,
    pub degrees_of_freedom: f64,
}

impl Uncertainty {
    /// Of the logarithm of the median of `values`; `None` with fewer than two.
    pub fn of_median(values: &[f64]) -> Option<Self> {
        if values.len() < 2 || !values.iter().copied().all(is_rate) {
            return None;
        }
        let count = values.len() as f64;
        let mean = values.iter().map(|value| value.ln()).sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value.ln() - mean).powi(2)).sum();
        let variance = MEDIAN_PENALTY * squares / (count - 1.0) / count;
        Some(Self { variance, degrees_of_freedom: count - 1.0 })
    }

    /// Of the difference of two independent estimates, by the Welch-Satterthwaite equation.
    pub fn plus(self, other: Self) -> Self {
        let variance = self.variance + other.variance;
        let weight = |part: Self| part.variance.powi(2) / part.degrees_of_freedom;
        let welch = variance.powi(2) / (weight(self) + weight(other));
        let least = self.degrees_of_freedom.min(other.degrees_of_freedom);
        Self { variance, degrees_of_freedom: welch.max(least) }
    }

    /// Half the width of a two-sided interval.
    pub fn margin(self, confidence: f64) -> Option<f64> {
        let student = StudentsT::new(0.0, 1.0, self.degrees_of_freedom).ok()?;
        Some(student.inverse_cdf(upper_tail(confidence)?) * self.variance.sqrt())
    }
}

/// How many standard deviations either side of the mean hold `confidence` of a normal variable.
pub(crate) fn normal_margin(confidence: f64) -> Option<f64> {
    Some(Normal::standard().inverse_cdf(upper_tail(confidence)?))
}

fn upper_tail(confidence: f64) -> Option<f64> {
    (confidence > 0.0 && confidence < 1.0).then_some(0.5 + confidence / 2.0)
}

/// Whether `value` has a logarithm.
pub(crate) fn is_rate(value: f64) -> bool {
    value.is_finite() && value > 0.0
}

/// The middle value, or the mean of the middle two; `None` if there are none.
pub(crate) fn median(values: &[f64]) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let below = sorted.get(sorted.len().checked_sub(1)? / 2)?;
    Some(below.midpoint(sorted[sorted.len() / 2]))
}

/// The median of `b` over the median of `a`, with Welch's interval at `confidence`, such as 0.95.
///
/// A difference clears the noise if `low > 1` or `high < 1`. This is for repeats of one run: it
/// allows for no drift. `None` if a side has fewer than two values, or one that is not positive.
pub(crate) fn ratio_interval(a: &[f64], b: &[f64], confidence: f64) -> Option<RatioInterval> {
    let uncertainty = Uncertainty::of_median(a)?.plus(Uncertainty::of_median(b)?);
    RatioInterval::around(median(b)? / median(a)?, uncertainty.margin(confidence)?)
}

/// A standard deviation that holds when up to half of the values lie elsewhere: the Qn estimator
/// of Rousseeuw and Croux (1993), which scales the first quartile of all pairwise distances.
pub(crate) fn robust_deviation(values: &[f64]) -> Option<f64> {
    const NORMAL_CONSISTENCY: f64 = 2.2219;
    // The pairs grow as the square, and this many values fix the estimate well enough.
    const MOST_VALUES: usize = 500;
    let values: Vec<f64> =
        values.iter().copied().step_by(values.len().div_ceil(MOST_VALUES).max(1)).collect();
    let mut distances: Vec<f64> = (0..values.len())
        .flat_map(|first| (0..first).map(move |second| (first, second)))
        .map(|(first, second)| (values[first] - values[second]).abs())
        .collect();
    distances.sort_by(f64::total_cmp);
    distances.get(distances.len() / 4).map(|quartile| NORMAL_CONSISTENCY * quartile)
}

/// A draw from the standard normal distribution, for simulations.
#[cfg(test)]
pub(crate) fn normal_draw(random: &mut fastrand::Rng) -> f64 {
    Normal::standard().inverse_cdf(random.f64().max(f64::MIN_POSITIVE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_the_middle() {
        assert_eq!(median(&[]), None);
        assert_eq!(median(&[9.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(median(&[9.0, 1.0, 2.0, 4.0]), Some(3.0));
    }

    #[test]
    fn margins_match_the_tables() {
        let margin = Uncertainty { variance: 4.0, degrees_of_freedom: 4.0 }.margin(0.95).unwrap();
        assert!((margin - 2.0 * 2.776).abs() < 0.01, "{margin}");
        assert!((normal_margin(0.95).unwrap() - 1.96).abs() < 0.001);
    }

    #[test]
    fn too_little_or_senseless_data_gives_no_interval() {
        for bad in [&[][..], &[1.0], &[1.0, 0.0], &[1.0, -1.0], &[1.0, f64::NAN]] {
            assert_eq!(ratio_interval(bad, &[1.0, 2.0], 0.95), None, "{bad:?}");
        }
        assert_eq!(ratio_interval(&[1.0, 2.0], &[1.0, 2.0], 1.0), None);
    }

    #[test]
    fn repeats_that_agree_give_a_point() {
        let interval = ratio_interval(&[2.0, 2.0], &[6.0, 6.0], 0.95).unwrap();
        assert_eq!(interval, RatioInterval { ratio: 3.0, low: 3.0, high: 3.0 });
    }

    #[test]
    fn the_interval_covers_the_truth_as_often_as_it_claims() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut repeats = |rate: f64, noise: f64| -> Vec<f64> {
            (0..4).map(|_| rate * (noise * normal_draw(&mut random)).exp()).collect()
        };
        let intervals: Vec<_> = (0..1000)
            .map(|_| ratio_interval(&repeats(100.0, 0.05), &repeats(200.0, 0.15), 0.95).unwrap())
            .collect();
        let covering = intervals.iter().filter(|i| (i.low..=i.high).contains(&2.0)).count();
        assert!((945..998).contains(&covering), "{covering}");
        assert!(intervals.iter().filter(|interval| interval.low > 1.0).count() > 950);
    }

    #[test]
    fn a_cluster_far_away_does_not_swamp_the_robust_deviation() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut values: Vec<f64> = (0..400).map(|_| normal_draw(&mut random)).collect();
        assert!((robust_deviation(&values).unwrap() - 1.0).abs() < 0.1);
        values[..100].iter_mut().for_each(|value| *value += 1000.0);
        assert!(robust_deviation(&values).unwrap() < 2.0);
    }
}
