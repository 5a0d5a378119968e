//! From values to positions, with ticks at round numbers.

use crate::results::units;

const MOST_TICKS: f64 = 6.0;
const MOST_NAMES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Count,
    Seconds,
    Rate,
    ByteRate,
    Times,
    /// `1 / (1 - fraction)`, which spreads out the tail on a logarithmic axis.
    Percentile,
}

#[derive(Clone, Copy)]
pub struct Axis {
    title: &'static str,
    pub unit: Unit,
    pub logarithmic: bool,
}

/// An axis fitted to its values.
pub struct Scale {
    axis: Axis,
    pub ticks: Vec<f64>,
    /// The positions of the first and last tick.
    ends: (f64, f64),
}

impl Unit {
    /// Three significant digits.
    pub fn words(self, value: f64) -> String {
        match self {
            Self::Count => units::rate(value).trim_end_matches("/s").into(),
            Self::Seconds => units::seconds(value),
            Self::Rate => units::rate(value),
            Self::ByteRate => units::byte_rate(value),
            Self::Times => units::times(value),
            Self::Percentile => format!("{:.5}%", 100.0 - 100.0 / value),
        }
    }

    /// Without the zeros that a round number does not need.
    pub fn short(self, value: f64) -> String {
        let words = self.words(value);
        let digits = words.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(words.len());
        let (number, unit) = words.split_at(digits);
        let number = if number.contains('.') { number.trim_end_matches('0') } else { number };
        format!("{}{unit}", number.trim_end_matches('.'))
    }
}

impl Axis {
    /// Starts at zero.
    pub const fn linear(title: &'static str, unit: Unit) -> Self {
        Self { title, unit, logarithmic: false }
    }

    pub const fn logarithmic(title: &'static str, unit: Unit) -> Self {
        Self { title, unit, logarithmic: true }
    }

    pub fn title(&self) -> String {
        let marked = self.logarithmic && self.unit != Unit::Percentile;
        format!("{}{}", self.title, if marked { " (log scale)" } else { "" })
    }

    /// Whether `value` has a place on it. The bounds keep all later arithmetic finite.
    pub fn holds(&self, value: f64) -> bool {
        (1e-12..1e18).contains(&value) || (value == 0.0 && !self.logarithmic)
    }

    /// `None` if it holds none of the values.
    pub fn fit(self, values: impl Iterator<Item = f64>, ends: (f64, f64)) -> Option<Scale> {
        let held = values.filter(|value| self.holds(*value)).map(|value| (value, value));
        let (least, most) = held.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        let ticks = if self.logarithmic { self.powers(least, most) } else { self.steps(most) };
        Some(Scale { axis: self, ticks, ends })
    }

    /// From 1 to `count`, with room for a name at each tick.
    pub fn through(self, count: usize, ends: (f64, f64)) -> Scale {
        let gaps = count.clamp(2, MOST_NAMES) - 1;
        let tick = |index: usize| 1.0 + (index * (count.max(2) - 1)).div_ceil(gaps) as f64;
        Scale { axis: self, ticks: (0..=gaps).map(tick).collect(), ends }
    }

    fn steps(&self, most: f64) -> Vec<f64> {
        let most = if self.unit == Unit::Count || most == 0.0 { most.max(1.0) } else { most };
        // Byte rates are round in their binary unit.
        let binary = 1024f64.powf(most.log(1024.0).floor());
        let unit = if self.unit == Unit::ByteRate { binary } else { 1.0 };
        let rough = most / unit / 4.0;
        let decade = 10f64.powf(rough.log10().floor());
        let round =
            [1.0, 2.0, 5.0].into_iter().find(|times| times * decade >= rough).unwrap_or(10.0);
        let step = round * decade * unit;
        let step = if self.unit == Unit::Count { step.max(1.0) } else { step };
        (0..=(most / step).ceil() as u32).map(|index| f64::from(index) * step).collect()
    }

    fn powers(&self, least: f64, most: f64) -> Vec<f64> {
        let doubles = self.unit == Unit::ByteRate
            || (self.unit == Unit::Times && most / least < 1000.0)
            || (self.unit == Unit::Count && most < 1000.0);
        let base: f64 = if doubles { 2.0 } else { 10.0 };
        // The logarithm of an exact power can be off in its last digit.
        let first = (least.log(base) + 1e-9).floor();
        let last = (most.log(base) - 1e-9).ceil().max(first + 1.0);
        let wide_labels = matches!(self.unit, Unit::ByteRate | Unit::Percentile);
        let stride = ((last - first) / if wide_labels { 4.0 } else { MOST_TICKS }).ceil();
        let count = ((last - first) / stride).ceil() as u32;
        (0..=count).map(|index| base.powf(first + f64::from(index) * stride)).collect()
    }
}

impl Scale {
    pub fn place(&self, value: f64) -> f64 {
        let along = |value: f64| if self.axis.logarithmic { value.ln() } else { value };
        let (first, last) = (along(self.ticks[0]), along(self.ticks[self.ticks.len() - 1]));
        let fraction = ((along(value) - first) / (last - first)).clamp(0.0, 1.0);
        super::pixel(self.ends.0 + fraction * (self.ends.1 - self.ends.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis, values: [f64; 2]) -> String {
        let ticks = axis.fit(values.into_iter(), (0.0, 1.0)).unwrap().ticks;
        ticks.iter().map(|tick| axis.unit.short(*tick)).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn ticks_are_round_and_cover_the_values() {
        assert_eq!(labels(Axis::logarithmic("", Unit::Count), [1e3, 1e5]), "1k, 10k, 100k");
        assert_eq!(
            labels(Axis::logarithmic("", Unit::Seconds), [2e-6, 3e-5]),
            "1 us, 10 us, 100 us"
        );
        assert_eq!(
            labels(Axis::logarithmic("", Unit::Percentile), [1.0, 900.0]),
            "0%, 90%, 99%, 99.9%"
        );
        assert_eq!(
            labels(Axis::linear("", Unit::ByteRate), [0.0, 1e8]),
            "0 B/s, 50 MiB/s, 100 MiB/s"
        );
    }

    #[test]
    fn positions_follow_the_scale() {
        let scale = Axis::logarithmic("", Unit::Rate).fit([1.0, 100.0].into_iter(), (200.0, 0.0));
        assert_eq!(scale.unwrap().place(10.0), 100.0);
    }
}
