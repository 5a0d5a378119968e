//! The user's locale, for the few calls that need it. The process itself stays in the C locale.

use std::ffi::CStr;
use std::ptr;
use std::sync::LazyLock;

#[cfg(target_env = "gnu")]
const ALL_CATEGORIES: libc::c_int = libc::LC_ALL_MASK;
#[cfg(not(target_env = "gnu"))]
const ALL_CATEGORIES: libc::c_int = libc::c_int::MAX;

/// Never changed and never freed.
pub struct Locale(libc::locale_t);

// SAFETY: any number of threads may use a locale object that nobody changes or frees.
#[allow(unsafe_code)]
unsafe impl Sync for Locale {}
// SAFETY: it belongs to no thread.
#[allow(unsafe_code)]
unsafe impl Send for Locale {}

impl Locale {
    /// The one that the environment names, or `None` where find would be in the C locale.
    pub fn of_user() -> Option<&'static Self> {
        static USER: LazyLock<Option<Locale>> = LazyLock::new(Locale::load);
        USER.as_ref()
    }

    #[allow(unsafe_code)]
    fn load() -> Option<Self> {
        // With nothing set, musl would choose UTF-8.
        let mut settings = std::env::vars_os().filter(|(_, value)| !value.is_empty());
        settings.find(|(name, _)| name == "LANG" || name.as_encoded_bytes().starts_with(b"LC_"))?;
        // SAFETY: the name ends with a NUL, and a null base asks for a new object.
        let locale = unsafe { libc::newlocale(ALL_CATEGORIES, c"".as_ptr(), ptr::null_mut()) };
        (!locale.is_null()).then_some(Self(locale))
    }

    /// A word of the locale, such as `libc::MON_1`.
    #[allow(unsafe_code)]
    pub fn word(&self, item: libc::nl_item) -> String {
        // SAFETY: the locale is valid, and the call returns a string, empty for an unknown item.
        let word = unsafe { CStr::from_ptr(libc::nl_langinfo_l(item, self.0)) };
        word.to_string_lossy().into_owned()
    }
}

/// Whether a shell pattern matches, by the call that `find -name` makes. With no `locale`, a
/// character is a byte.
#[allow(unsafe_code)]
pub fn fnmatch(pattern: &CStr, text: &CStr, any_case: bool, locale: Option<&Locale>) -> bool {
    let flags = if any_case { libc::FNM_CASEFOLD } else { 0 };
    // glibc falls back to bytes for what is not text. musl, which knows only UTF-8, does not.
    let is_text = || pattern.to_str().is_ok() && text.to_str().is_ok();
    let locale = locale.filter(|_| cfg!(target_env = "gnu") || is_text());
    // SAFETY: both strings end with a NUL.
    within(locale, || unsafe { libc::fnmatch(pattern.as_ptr(), text.as_ptr(), flags) }) == 0
}

#[allow(unsafe_code)]
fn within<T>(locale: Option<&Locale>, call: impl FnOnce() -> T) -> T {
    // SAFETY: the locale is valid, or null, which changes nothing. It is set for this thread alone.
    let earlier = unsafe { libc::uselocale(locale.map_or(ptr::null_mut(), |locale| locale.0)) };
    let outcome = call();
    // SAFETY: it was in use a moment ago.
    unsafe { libc::uselocale(earlier) };
    outcome
}

/// A POSIX extended regular expression, in the user's locale.
pub struct Expression(Box<libc::regex_t>);

// SAFETY: POSIX lets any number of threads match against one compiled expression.
#[allow(unsafe_code)]
unsafe impl Sync for Expression {}
// SAFETY: it belongs to no thread.
#[allow(unsafe_code)]
unsafe impl Send for Expression {}

#[allow(unsafe_code)]
impl Expression {
    /// The error is the C library's description of the mistake.
    pub fn new(text: &CStr, any_case: bool) -> Result<Self, String> {
        let flags = libc::REG_EXTENDED | if any_case { libc::REG_ICASE } else { 0 };
        // SAFETY: it holds only integers and pointers, for which zero is valid.
        let mut compiled: Box<libc::regex_t> = Box::new(unsafe { std::mem::zeroed() });
        // SAFETY: the text ends with a NUL, and there is room for the result.
        let compile = || unsafe { libc::regcomp(&mut *compiled, text.as_ptr(), flags) };
        let code = within(Locale::of_user(), compile);
        if code == 0 {
            return Ok(Self(compiled));
        }
        let mut message = [0u8; 128];
        // SAFETY: the call writes no more than the length that it is given.
        unsafe { libc::regerror(code, &*compiled, message.as_mut_ptr().cast(), message.len()) };
        Err(CStr::from_bytes_until_nul(&message).unwrap_or_default().to_string_lossy().into())
    }

    /// Whether it matches `text` from its first byte to its last.
    pub fn matches_whole(&self, text: &CStr) -> bool {
        let mut found = libc::regmatch_t { rm_so: -1, rm_eo: -1 };
        // SAFETY: the expression is compiled, the text ends with a NUL, and `found` holds one match.
        let search = || unsafe { libc::regexec(&*self.0, text.as_ptr(), 1, &mut found, 0) };
        // The call gives the longest of the matches that start first.
        within(Locale::of_user(), search) == 0
            && (found.rm_so, found.rm_eo as usize) == (0, text.count_bytes())
    }
}

impl Drop for Expression {
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        // SAFETY: it was compiled, and is freed only here.
        unsafe { libc::regfree(&mut *self.0) }
    }
}
