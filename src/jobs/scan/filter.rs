//! Which entries a scan keeps.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::SystemTime;

use globset::{GlobBuilder, GlobMatcher};

use crate::walk::{Entry, Fields, Kind, Selection};

/// An entry must pass every test that is set.
#[derive(Default)]
pub struct Filter {
    /// Any one may match.
    pub names: Vec<Pattern>,
    pub excluded: Vec<Pattern>,
    pub kinds: Vec<Kind>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub min_size: Option<u64>,
    pub max_size: Option<u64>,
    pub modified_after: Option<SystemTime>,
    pub modified_before: Option<SystemTime>,
}

impl Filter {
    pub fn fields(&self) -> Fields {
        let tests = [
            (self.uid.is_some(), Fields::UID),
            (self.gid.is_some(), Fields::GID),
            (self.min_size.or(self.max_size).is_some(), Fields::SIZE),
            (self.modified_after.or(self.modified_before).is_some(), Fields::MODIFIED),
        ];
        tests
            .into_iter()
            .filter(|(is_set, _)| *is_set)
            .fold(Fields::NONE, |all, (_, one)| all | one)
    }

    /// The tests that need no attributes.
    pub fn select(&self, entry: &Entry<'_>) -> Selection {
        if self.excluded.iter().any(|pattern| pattern.excludes(entry)) {
            Selection::Prune
        } else if (self.names.is_empty() || self.names.iter().any(|name| name.names(entry)))
            && (entry.kind() == Kind::Unknown || self.has_kind(entry))
        {
            Selection::Take
        } else {
            Selection::Pass
        }
    }

    /// The rest. An attribute that the filesystem lacks passes no test.
    pub fn accepts(&self, entry: &Entry<'_>) -> bool {
        self.has_kind(entry)
            && self.uid.is_none_or(|uid| entry.uid() == Some(uid))
            && self.gid.is_none_or(|gid| entry.gid() == Some(gid))
            && self.min_size.is_none_or(|least| entry.size().is_some_and(|size| size >= least))
            && self.max_size.is_none_or(|most| entry.size().is_some_and(|size| size <= most))
            && self.modified_after.is_none_or(|time| entry.modified().is_some_and(|at| at > time))
            && self.modified_before.is_none_or(|time| entry.modified().is_some_and(|at| at <= time))
    }

    fn has_kind(&self, entry: &Entry<'_>) -> bool {
        self.kinds.is_empty() || self.kinds.contains(&entry.kind())
    }
}

/// A shell pattern, as `find -name` reads it in the C locale.
#[derive(Clone)]
pub struct Pattern {
    matcher: GlobMatcher,
    has_slash: bool,
}

const CLASSES: [(&str, &str); 7] = [
    ("[:alnum:]", "0-9A-Za-z"),
    ("[:alpha:]", "A-Za-z"),
    ("[:digit:]", "0-9"),
    ("[:lower:]", "a-z"),
    ("[:space:]", " \t-\r"),
    ("[:upper:]", "A-Z"),
    ("[:xdigit:]", "0-9A-Fa-f"),
];

impl Pattern {
    pub fn for_name(text: &str) -> Result<Self, String> {
        Self::new(text, false)?.without_slash()
    }

    pub fn for_name_in_any_case(text: &str) -> Result<Self, String> {
        Self::new(text, true)?.without_slash()
    }

    /// A final slash, which shells add to a directory's name, is ignored.
    pub fn for_exclusion(text: &str) -> Result<Self, String> {
        Self::new(
            Some(text.trim_end_matches('/')).filter(|rest| !rest.is_empty()).unwrap_or(text),
            false,
        )
    }

    fn without_slash(self) -> Result<Self, String> {
        if self.has_slash && self.matcher.glob().glob() != "/" {
            return Err("a name has no slash, so this could never match".into());
        }
        Ok(self)
    }

    fn new(text: &str, any_case: bool) -> Result<Self, String> {
        let glob = in_globset_syntax(text)?;
        let mut builder = GlobBuilder::new(&glob);
        builder.case_insensitive(any_case).backslash_escape(true).allow_unclosed_class(true);
        let matcher = builder.build().map_err(|error| error.kind().to_string())?.compile_matcher();
        Ok(Self { matcher, has_slash: text.contains('/') })
    }

    fn names(&self, entry: &Entry<'_>) -> bool {
        self.matcher.is_match(entry.name())
    }

    /// As for `du --exclude`: the whole path, or what follows any slash in it.
    fn excludes(&self, entry: &Entry<'_>) -> bool {
        if !self.has_slash {
            return self.names(entry);
        }
        let path = entry.path().as_os_str().as_bytes();
        let starts = (0..path.len()).filter(|at| *at == 0 || path[at - 1] == b'/');
        let mut tails = starts.map(|at| Path::new(std::ffi::OsStr::from_bytes(&path[at..])));
        tails.any(|tail| self.matcher.is_match(tail))
    }
}

/// Takes away the meaning that globset gives to braces and `**`, and spells out named classes.
fn in_globset_syntax(text: &str) -> Result<String, String> {
    let text =
        CLASSES.iter().fold(text.to_owned(), |text, (name, range)| text.replace(name, range));
    let (mut glob, mut rest) = (String::new(), text.as_str());
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' => rest.chars().take(2).map(char::len_utf8).sum(),
            '[' => bracket_length(rest).unwrap_or(1),
            '*' => rest.len() - rest.trim_start_matches('*').len(),
            _ => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        match first {
            '[' if !token.is_ascii() || token[1..].contains("[:") => {
                let names = CLASSES.map(|(name, _)| name).join(" ");
                return Err(format!("brackets may hold only ASCII characters and {names}"));
            }
            '*' => glob.push('*'),
            '{' | '}' => glob.extend(['\\', first]),
            _ => glob.push_str(token),
        }
    }
    Ok(glob)
}

/// The length of the `[...]` that `text` starts with. Its first member may be `]`.
fn bracket_length(text: &str) -> Option<usize> {
    let first_member = if text[1..].starts_with(['!', '^']) { 2 } else { 1 };
    Some(first_member + 2 + text.bytes().skip(first_member + 1).position(|byte| byte == b']')?)
}
