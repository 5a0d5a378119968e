//! Sizes, counts and times as people type and read them.

use std::time::Duration;

/// Parses `4k`, `1.5GiB` or `512`. Every suffix is a power of 1024.
pub(crate) fn parse_size(text: &str) -> Result<u64, String> {
    const HINT: &str = "write a size such as 4096, 4k or 1.5GiB";
    let (number, suffix) = split_number(text, HINT)?;
    let prefix = suffix.strip_suffix("ib").or(suffix.strip_suffix('b')).unwrap_or(&suffix);
    let power = ["", "k", "m", "g", "t", "p"].iter().position(|known| *known == prefix);
    let power = power.ok_or_else(|| format!("unknown unit `{suffix}`: {HINT}"))?;
    whole(number, 1024u64.pow(power as u32), power > 0, HINT)
}

/// Parses `10k` or `2M`. Every suffix is a power of 1000.
pub(crate) fn parse_count(text: &str) -> Result<u64, String> {
    const HINT: &str = "write a count such as 500, 10k or 2M";
    let (number, suffix) = split_number(text, HINT)?;
    let power = ["", "k", "m", "g"].iter().position(|known| *known == suffix);
    let power = power.ok_or_else(|| format!("unknown unit `{suffix}`: {HINT}"))?;
    whole(number, 1000u64.pow(power as u32), false, HINT)
}

/// Like [`parse_size`], and refuses zero.
pub(crate) fn parse_positive_size(text: &str) -> Result<u64, String> {
    positive(parse_size(text)?)
}

/// Like [`parse_count`], and refuses zero.
pub(crate) fn parse_positive_count(text: &str) -> Result<u64, String> {
    positive(parse_count(text)?)
}

/// Parses `250us`, `1.5s` or `2m`. A bare number is seconds.
pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    const HINT: &str = "write a time such as 250us, 1.5s or 2m";
    const LONGEST: Duration = Duration::from_secs(366 * 86_400);
    let text = text.trim().to_lowercase().replace(['µ', 'μ'], "u");
    let bare = text.ends_with(|last: char| last.is_ascii_digit());
    let leading_zero = if text.starts_with('.') { "0" } else { "" };
    let unit = if bare { "s" } else { "" };
    match humantime::parse_duration(&format!("{leading_zero}{text}{unit}")) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err("longer than the limit of one year".into()),
        Err(_) => Err(format!("not a time: {HINT}")),
    }
}

/// Like [`parse_duration`], and refuses zero.
pub(crate) fn parse_positive_duration(text: &str) -> Result<Duration, String> {
    positive(parse_duration(text)?)
}

fn positive<T: Default + PartialEq>(value: T) -> Result<T, String> {
    if value == T::default() { Err("must be more than zero".into()) } else { Ok(value) }
}

/// The digits, and the unit in lower case.
fn split_number(text: &str, hint: &str) -> Result<(String, String), String> {
    let text = text.trim().replace('_', "").to_lowercase();
    if text.contains(',') {
        return Err(format!("a comma in a number is ambiguous: {hint}"));
    }
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    if end == 0 {
        return Err(format!("not a number of zero or more: {hint}"));
    }
    Ok((text[..end].into(), text[end..].trim().into()))
}

fn whole(number: String, unit: u64, may_round: bool, hint: &str) -> Result<u64, String> {
    // Sums and offsets made from the value must still fit the kernel's signed 64 bits.
    const LARGEST: f64 = (1u64 << 60) as f64;
    let value = number.parse::<f64>().map_err(|_| format!("not a number: {hint}"))? * unit as f64;
    if value > LARGEST {
        Err("too large".into())
    } else if !may_round && (value - value.round()).abs() > 1e-6 {
        Err(format!("not a whole number: {hint}"))
    } else if unit == 1 && number.contains('.') {
        Err(format!("a point in a whole number is ambiguous: {hint}"))
    } else {
        Ok(value.round() as u64)
    }
}

/// Three significant digits: `1.20`, `12.0`, `120`.
pub(crate) fn significant(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size if size >= 99.95 => format!("{value:.0}"),
        size if size >= 9.995 => format!("{value:.1}"),
        size if size >= 0.9995 => format!("{value:.2}"),
        size => format!("{value:.*}", (2.0 - size.log10().floor()).min(9.0) as usize),
    }
}

/// `512 B`, `4 KiB`, `1.50 GiB`.
pub(crate) fn bytes(amount: f64) -> String {
    let (value, unit) = scaled(amount, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
    if value.fract() == 0.0 {
        format!("{value} {unit}")
    } else {
        format!("{} {unit}", significant(value))
    }
}

/// `830 ns`, `1.20 ms`, `12.0 s`.
pub(crate) fn seconds(amount: f64) -> String {
    const DAY: f64 = 86_400.0;
    if amount == 0.0 {
        return "0 s".into();
    } else if amount >= 2.0 * DAY {
        return format!("{} days", significant(amount / DAY));
    }
    let (value, unit) = scaled(amount * 1e9, 1000.0, &["ns", "us", "ms", "s"]);
    format!("{} {unit}", significant(value))
}

/// Like [`seconds`], from nanoseconds.
pub(crate) fn nanoseconds(amount: u64) -> String {
    seconds(amount as f64 / 1e9)
}

/// `830/s`, `1.20M/s`.
pub(crate) fn rate(per_second: f64) -> String {
    let (value, unit) = scaled(per_second, 1000.0, &["", "k", "M", "G"]);
    format!("{}{unit}/s", significant(value))
}

/// `108 MiB/s`.
pub(crate) fn byte_rate(per_second: f64) -> String {
    format!("{}/s", bytes(per_second))
}

/// An exact count: `10,000`.
pub(crate) fn count(amount: u64) -> String {
    let digits = amount.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `31.0x`.
pub(crate) fn times(ratio: f64) -> String {
    format!("{}x", significant(ratio))
}

/// `42%` from 0.42; one decimal below 10%.
pub(crate) fn percent(fraction: f64) -> String {
    format!("{:.*}%", usize::from(fraction.abs() < 0.0995), fraction * 100.0)
}

fn scaled(mut value: f64, step: f64, units: &[&'static str]) -> (f64, &'static str) {
    let mut index = 0;
    while value.abs() >= 999.5 && index + 1 < units.len() {
        value /= step;
        index += 1;
    }
    (value, units[index])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_binary_and_counts_decimal() {
        for text in ["4k", "4K", "4KiB", "4kb", " 4 KB ", "4096", "4_096", "4096B"] {
            assert_eq!(parse_size(text), Ok(4096), "{text}");
        }
        assert_eq!(parse_size("1.5GiB"), Ok(3 << 29));
        assert_eq!(parse_count("10k"), Ok(10_000));
        assert_eq!(parse_count("1.1M"), Ok(1_100_000));
    }

    #[test]
    fn nonsense_is_refused() {
        for text in
            ["", "-1", "k", "1x", "1.5", "1.000", "1,000", "1..2k", "nan", "9999999p", "1e3"]
        {
            assert!(parse_size(text).is_err(), "{text}");
            assert!(parse_count(text).is_err(), "{text}");
        }
        for text in ["", "-1s", "soon", "1,5s", "9999years"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn times_take_any_usual_spelling() {
        for text in ["1.5", "1.5s", "1.5 S", "1500ms", "1500000µs", "1s 500ms", ".025m"] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(1500)), "{text}");
        }
        assert_eq!(parse_duration("0"), Ok(Duration::ZERO));
    }

    #[test]
    fn figures_have_three_digits() {
        assert_eq!(seconds(0.0012), "1.20 ms");
        assert_eq!(seconds(0.0009999), "1.00 ms");
        assert_eq!(bytes(4096.0), "4 KiB");
        assert_eq!(byte_rate(113_500_000.0), "108 MiB/s");
        assert_eq!(rate(1_234_567.0), "1.23M/s");
        assert_eq!(count(1_234_567), "1,234,567");
    }
}
