//! Shell patterns and regular expressions.

use std::ffi::{CStr, CString, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use rustix::path::Arg;

use crate::sys::locale::{Expression, Locale, fnmatch};

/// A shell pattern, as `find -name` reads it in the user's locale.
#[derive(Clone)]
pub struct Pattern {
    text: CString,
    any_case: bool,
    /// It means the same in every locale for a name in ASCII, which can skip the decoding.
    is_plain: bool,
}

impl Pattern {
    pub fn for_name(text: OsString, any_case: bool) -> Result<Self, &'static str> {
        if text.as_bytes().contains(&b'/') && text != "/" {
            return Err("a name has no slash, so this could never match");
        }
        Ok(Self::new(text.as_bytes(), any_case))
    }

    pub fn for_path(text: OsString, any_case: bool) -> Self {
        Self::new(text.as_bytes(), any_case)
    }

    pub(super) fn new(text: &[u8], any_case: bool) -> Self {
        Self {
            // An argument holds no NUL.
            text: CString::new(text).unwrap_or_default(),
            any_case,
            is_plain: !any_case && text.is_ascii() && !text.contains(&b'['),
        }
    }

    pub(super) fn matches(&self, text: &[u8]) -> bool {
        text.into_with_c_str(|text| Ok(self.matches_whole(text))) == Ok(true)
    }

    /// As for `du --exclude`: the whole path, or what follows any slash in it.
    pub(super) fn matches_end_of(&self, path: &[u8]) -> bool {
        let mut starts = (0..path.len()).filter(|at| *at == 0 || path[at - 1] == b'/');
        path.into_with_c_str(|path| Ok(starts.any(|at| self.matches_whole(&path[at..]))))
            == Ok(true)
    }

    fn matches_whole(&self, text: &CStr) -> bool {
        let locale = Locale::of_user().filter(|_| !(self.is_plain && text.to_bytes().is_ascii()));
        fnmatch(&self.text, text, self.any_case, locale)
    }
}

/// A regular expression for a whole path, as `find -regextype posix-extended` reads it.
#[derive(Clone)]
pub struct PathExpression(Arc<Expression>);

impl PathExpression {
    pub fn new(text: OsString, any_case: bool) -> Result<Self, String> {
        // Other dialects give these a meaning. Here they would quietly match nothing.
        let mut bytes = text.as_bytes().iter();
        while bytes.any(|byte| *byte == b'\\') {
            match bytes.next() {
                Some(b'|') => return Err(r"write (a|b) for \(a\|b\), or [|] for a bar".into()),
                Some(b'd') => return Err(r"write [0-9] for \d".into()),
                _ => {}
            }
        }
        // The anchor spares a search from each later byte.
        let text = CString::new([b"^", text.as_bytes()].concat()).unwrap_or_default();
        let expression = Expression::new(&text, any_case)
            .map_err(|cause| format!("not a POSIX extended regular expression: {cause}"))?;
        Ok(Self(Arc::new(expression)))
    }

    pub(super) fn matches(&self, path: &[u8]) -> bool {
        path.into_with_c_str(|path| Ok(self.0.matches_whole(path))) == Ok(true)
    }
}
