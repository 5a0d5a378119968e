//! `fswhy compare`.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output::{OutputFlags, Screen};
use super::report::refuse_to_lose;
use super::status::{FailOn, say};
use crate::compare::{Side, compare, more_samples};
use crate::import::mountstats::ONE_SNAPSHOT;
use crate::jobs::load::load;
use crate::results::{ByteString, Comparison, Document, Profile, refuse};

const REGRESSION: u8 = 3;
/// Finding the steps in a history takes time as the square of its length.
const MOST_RESULTS: usize = 2000;

const EXAMPLES: &str = "\
Exit status: 3 for a regression, or a new finding at the --fail-on level; 1 if a measurement
is missing or failed, or nothing could be judged; otherwise 0.

Examples:
  fswhy compare before.json after.json
  fswhy compare main.json branch.json --fail-over 25% --markdown comment.md
  fswhy compare <(cat old-*.json) <(cat new-*.json)    several runs a side
  fswhy compare commit-*.json --html history.html      a trend for each measurement
  fswhy compare 2019.csv today.csv                     bonnie++ results";

/// Say what got faster or slower between two saved results, or through a history
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The baseline, then the result to judge; three or more are a history, the oldest first.
    /// Any file that `fswhy report` reads will do, and - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    fail_on: FailOn,
    #[command(flatten)]
    output: OutputFlags,
}

/// The flag of every command that can find a regression.
#[derive(clap::Args, Clone)]
pub struct GateFlags {
    /// Exit 3 if something is slower beyond the noise, and takes over this much longer
    #[arg(long, value_name = "PERCENT", default_value = "10%", value_parser = parse_percent)]
    pub fail_over: f64,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    refuse_to_lose(&args.files, &args.output)?;
    let outputs = args.output.prepare()?;
    outputs.refuse_to_replace_other_runs(&[])?;
    in_counting_order(&mut args.files);
    let sides = sides(&args.files)?;
    let advice = more_samples(&sides);
    let mut document = compare(sides, args.gate.fail_over);
    outputs.deliver(&mut document, Screen::Stdout)?;
    let Some(comparison) = document.comparison else { return Ok(ExitCode::FAILURE) };
    let status = status_with_advice(&comparison, advice);
    Ok(args
        .fail_on
        .judge(&Document { findings: comparison.new_findings, ..Document::default() }, status))
}

/// 3 for a regression, else 1 if the comparison is incomplete, else 0. Says why if not 0.
pub fn exit_status(comparison: &Comparison) -> ExitCode {
    status_with_advice(comparison, more_samples(&[]))
}

fn status_with_advice(comparison: &Comparison, more_samples: &str) -> ExitCode {
    if comparison.has_regression() {
        say(format_args!("{} has a regression against {}", comparison.new, comparison.old));
        ExitCode::from(REGRESSION)
    } else if comparison.is_complete() {
        ExitCode::SUCCESS
    } else if comparison.lacks_samples() {
        say(format_args!("nothing could be judged from one sample; {more_samples}"));
        ExitCode::FAILURE
    } else {
        say("measurements are missing or failed; run both sides to the end with the same flags");
        ExitCode::FAILURE
    }
}

/// A side for each file, or for each run of a lone file. Each is named by its label if it has one.
fn sides(files: &[PathBuf]) -> Result<Vec<Side>> {
    let mut sides = Vec::new();
    for path in files {
        let side = Side { name: ByteString::from(path.as_path()), runs: load(path)? };
        let has_figures = |run: &Document| {
            !run.measurements.is_empty()
                || run.profiles.iter().any(Profile::has_counts)
                || run.error.is_some()
        };
        anyhow::ensure!(
            side.runs.iter().any(has_figures),
            "{} holds no measurements or profile to compare; `fswhy report` shows what it does hold",
            side.name
        );
        anyhow::ensure!(
            side.runs.iter().flat_map(|run| &run.warnings).all(|it| it.id != ONE_SNAPSHOT),
            "{} is one copy of mountstats; put each side's two copies in one file, or give two \
             copies to `fswhy report`",
            side.name
        );
        sides.push(side);
    }
    if let [Side { name, runs }] = &mut sides[..] {
        if runs.len() < 2 {
            refuse!("{name} holds one result; give another to compare it with");
        }
        let numbered = |(at, run)| Side { name: format!("run {}", at + 1).into(), runs: vec![run] };
        sides = std::mem::take(runs).into_iter().enumerate().map(numbered).collect();
    }
    if sides.len() > MOST_RESULTS {
        refuse!("a history holds {MOST_RESULTS} results at most; give the latest ones");
    }
    let label = |side: &Side| {
        let first = side.runs.first()?.run.label.clone()?;
        side.runs.iter().all(|it| it.run.label.as_ref() == Some(&first)).then_some(first)
    };
    let labels: Vec<_> = sides.iter().map(label).collect();
    for (side, own) in sides.iter_mut().zip(&labels) {
        let Some(label) = own else { continue };
        match labels.iter().filter(|it| *it == own).count() {
            1 => side.name = label.clone().into(),
            all if all == labels.len() => {}
            _ => side.name = format!("{label} ({})", side.name).into(),
        }
    }
    Ok(sides)
}

/// A shell's `*` puts `run-10` before `run-2`, which is never the history that was meant.
fn in_counting_order(files: &mut [PathBuf]) {
    let is_digit = u8::is_ascii_digit;
    let numbers = |path: &PathBuf| -> Vec<Vec<u8>> {
        let digits = path.as_os_str().as_bytes().split(|it| !is_digit(it));
        digits.filter(|it| !it.is_empty()).map(Vec::from).collect()
    };
    let rest = |path: &PathBuf| -> Vec<u8> {
        path.as_os_str().as_bytes().iter().copied().filter(|it| !is_digit(it)).collect()
    };
    // Locales differ on whether `run-1.json` comes before `run-10.json`.
    let is_as_globbed = |a: &PathBuf, b: &PathBuf| {
        let unlike = numbers(a).into_iter().zip(numbers(b)).find(|(a, b)| a != b);
        rest(a) == rest(b) && unlike.is_none_or(|(a, b)| a < b || a.starts_with(&b))
    };
    if files.len() > 2 && files.is_sorted_by(is_as_globbed) {
        files.sort_by_cached_key(|it| {
            Vec::from_iter(numbers(it).into_iter().map(|it| (it.len(), it)))
        });
    }
}

/// Parses `10%` or `10` as 0.1.
fn parse_percent(text: &str) -> Result<f64, String> {
    let number = text.trim().strip_suffix('%').unwrap_or(text).trim();
    match number.parse::<f64>() {
        Ok(bare) if bare > 0.0 && bare < 1.0 && !text.contains('%') => {
            Err(format!("ambiguous: write {bare}% or {}%", (bare * 1e8).round() / 1e6))
        }
        Ok(percent) if percent.is_finite() && percent >= 0.0 => Ok(percent / 100.0),
        _ => Err("write a percentage of zero or more, such as 10% or 2.5%".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_globs_order_is_mended() {
        let order = |names: &str| {
            let mut files: Vec<_> = names.split(' ').map(PathBuf::from).collect();
            in_counting_order(&mut files);
            Vec::from_iter(files.iter().map(|it| it.to_str().unwrap())).join(" ")
        };
        assert_eq!(order("r1 r10 r2"), "r1 r2 r10");
        assert_eq!(order("v1.10 v1.1 v1.9"), "v1.1 v1.9 v1.10");
        for meant in ["r12 r11 r10", "r3 r1 r2", "a10 b2 c3", "r10 r2"] {
            assert_eq!(order(meant), meant);
        }
    }

    #[test]
    fn a_percentage_is_never_guessed() {
        for text in ["10%", "10", " 10 % ", "10.0%"] {
            assert_eq!(parse_percent(text), Ok(0.1), "{text}");
        }
        assert_eq!(parse_percent("0.1"), Err("ambiguous: write 0.1% or 10%".into()));
        for text in ["", "%", "-5%", "nan", "inf%", "2,5%"] {
            assert!(parse_percent(text).is_err(), "{text}");
        }
    }
}
