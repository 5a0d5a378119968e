//! The flags that choose entries.

use std::ffi::OsString;
use std::time::SystemTime;

use anyhow::Result;
use clap::builder::{OsStringValueParser, TypedValueParser};

use super::moment;
use crate::jobs::scan::filter::{Filter, Time};
use crate::jobs::scan::format::KINDS;
use crate::jobs::scan::pattern::{PathExpression, Pattern};
use crate::jobs::scan::permissions::PermissionTest;
use crate::results::{refuse, units};
use crate::walk::Kind;

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterFlags {
    /// Keep names that match this shell pattern; repeat it for alternatives
    #[arg(long, value_name = "PATTERN", value_parser = name_pattern(false))]
    name: Vec<Pattern>,
    /// Like --name, in either case
    #[arg(long, value_name = "PATTERN", value_parser = name_pattern(true))]
    iname: Vec<Pattern>,
    /// Keep paths that match this shell pattern as a whole; * matches slashes too
    #[arg(long, value_name = "PATTERN", value_parser = path_pattern(false))]
    path: Vec<Pattern>,
    /// Like --path, in either case
    #[arg(long, value_name = "PATTERN", value_parser = path_pattern(true))]
    ipath: Vec<Pattern>,
    /// Keep paths that match this POSIX extended expression as a whole, such as '.*\.(c|h)'
    #[arg(long, value_name = "REGEX", value_parser = path_expression(false))]
    regex: Vec<PathExpression>,
    /// Like --regex, in either case
    #[arg(long, value_name = "REGEX", value_parser = path_expression(true))]
    iregex: Vec<PathExpression>,
    /// Neither show nor enter what matches: a name, or with a slash, a path or its end
    #[arg(long, value_name = "PATTERN")]
    pub exclude: Vec<OsString>,
    /// Keep these types: f, d, l, p, s, b or c, as for find
    #[arg(long = "type", short = 't', value_name = "TYPES", value_delimiter = ',', value_parser = parse_kind)]
    kinds: Vec<Kind>,
    /// Keep what this user owns; a name or a number
    #[arg(long, value_parser = parse_user)]
    user: Option<u32>,
    /// Keep what this group owns; a name or a number
    #[arg(long, value_parser = parse_group)]
    group: Option<u32>,
    /// Keep what is at least this long, such as 100M
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    min_size: Option<u64>,
    /// Keep what is at most this long
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    max_size: Option<u64>,
    /// Keep what is at least this many levels below DIR
    #[arg(long, value_name = "N")]
    pub min_depth: Option<usize>,
    /// Keep empty files and empty directories
    #[arg(long)]
    empty: bool,
    /// Keep this mode (644, u=rw), all of these bits (-644) or any of them (/222), as for find
    #[arg(long, value_name = "MODE", allow_hyphen_values = true)]
    perm: Vec<PermissionTest>,
    /// Keep what was modified within this age (90min, 7d) or after this local date (2025-01-31)
    #[arg(long, value_name = "WHEN", value_parser = moment_parser(), alias = "newer-than")]
    newer: Option<SystemTime>,
    /// Keep what was last modified at or before this age or date
    #[arg(long, value_name = "WHEN", value_parser = moment_parser(), alias = "older-than")]
    older: Option<SystemTime>,
    /// The time that --newer, --older and --by age go by [default: mtime]
    #[arg(long, value_name = "WHICH", ignore_case = true)]
    time: Option<Time>,
}

impl FilterFlags {
    /// `groups_by_age` gives --time a use beside the filters.
    pub fn filter(self, groups_by_age: bool) -> Result<Filter> {
        if self.time.is_some() && self.newer.or(self.older).is_none() && !groups_by_age {
            refuse!("--time is for --newer, --older and --by age; to print a time, use --fields");
        }
        if self.min_size.zip(self.max_size).is_some_and(|(least, most)| least > most) {
            refuse!("--min-size is above --max-size, so nothing could match; swap them");
        }
        if self.newer.zip(self.older).is_some_and(|(after, before)| after >= before) {
            refuse!("nothing could be both --newer and --older than these; swap them");
        }
        Ok(Filter {
            names: [self.name, self.iname].concat(),
            paths: [self.path, self.ipath].concat(),
            expressions: [self.regex, self.iregex].concat(),
            kinds: self.kinds,
            uid: self.user,
            gid: self.group,
            min_size: self.min_size,
            max_size: self.max_size,
            min_depth: self.min_depth.unwrap_or(0),
            permissions: self.perm,
            only_empty: self.empty,
            time: self.time.unwrap_or_default(),
            after: self.newer,
            before: self.older,
        })
    }
}

fn name_pattern(any_case: bool) -> impl TypedValueParser<Value = Pattern> {
    OsStringValueParser::new().try_map(move |text| Pattern::for_name(text, any_case))
}

fn path_pattern(any_case: bool) -> impl TypedValueParser<Value = Pattern> {
    OsStringValueParser::new().map(move |text| Pattern::for_path(text, any_case))
}

fn path_expression(any_case: bool) -> impl TypedValueParser<Value = PathExpression> {
    OsStringValueParser::new().try_map(move |text| PathExpression::new(text, any_case))
}

/// A month's name may be in an older encoding, as the locale's own names then are.
fn moment_parser() -> impl TypedValueParser<Value = SystemTime> {
    OsStringValueParser::new().try_map(|text| moment::parse(&text.to_string_lossy()))
}

fn parse_kind(text: &str) -> Result<Kind, String> {
    let text = text.trim().to_lowercase();
    let known = KINDS
        .iter()
        .find(|(_, letter, word)| text == *letter || (text.len() > 2 && word.starts_with(&text)));
    known.map(|(kind, ..)| *kind).ok_or_else(|| {
        let choices = KINDS.map(|(_, letter, word)| format!("{letter} ({word})"));
        format!("not a type: choose from {}", choices.join(", "))
    })
}

fn parse_user(text: &str) -> Result<u32, String> {
    let uid = uzers::get_user_by_name(text).map(|user| user.uid()).or(text.parse().ok());
    uid.ok_or_else(|| "no such user: give a name that this machine knows, or a number".into())
}

fn parse_group(text: &str) -> Result<u32, String> {
    let gid = uzers::get_group_by_name(text).map(|group| group.gid()).or(text.parse().ok());
    gid.ok_or_else(|| "no such group: give a name that this machine knows, or a number".into())
}
