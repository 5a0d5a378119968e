//! One line of a log: who, when, and which piece of a call.

use crate::import::figure;
use crate::results::CallKind;

/// Larger than any process id, and than any gap between two calls.
const SMALLEST_EPOCH: f64 = 1e8;

#[derive(Debug, PartialEq)]
pub struct Line<'a> {
    /// Absent while strace follows only one process.
    pub pid: Option<u32>,
    pub stamp: Option<Stamp>,
    pub body: Body<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stamp {
    /// `-t`, in whole seconds since midnight.
    Coarse(f64),
    /// `-tt` or `-ttt`.
    Absolute(f64),
    /// `-r`: since the line before.
    Relative(f64),
}

#[derive(Debug, PartialEq)]
pub enum Body<'a> {
    /// A name, and all that follows its opening bracket.
    Call(&'a str, &'a str),
    /// The rest of a call that another thread's line interrupted.
    Resumed(&'a str, &'a str),
    /// The status as a shell would report it, where the line says.
    Exit(Option<u8>),
    /// A signal, a stack frame, or a remark of strace's own.
    Remark,
    Unknown,
}

/// How a call ended.
#[derive(Debug, PartialEq)]
pub struct Outcome<'a> {
    /// Such as `3</etc/passwd>`, `-1` or `?`.
    pub value: &'a str,
    pub error: Option<&'a str>,
    pub seconds: Option<f64>,
}

impl<'a> Line<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (pid, rest) = pid(text.trim_start());
        let (stamp, mut rest) = stamp(rest);
        // The call's number from -n, and its address from -i.
        while let Some((_, after)) = rest.strip_prefix('[').and_then(|r| r.split_once("] ")) {
            rest = after;
        }
        Self { pid, stamp, body: body(rest) }
    }

    pub fn is_piece(&self) -> bool {
        matches!(self.body, Body::Call(..) | Body::Resumed(..) | Body::Exit(_))
    }

    /// Any text may hold `f(x) = 1`, so without a time the name must be a system call's.
    pub fn is_whole_call(&self) -> bool {
        let (Body::Call(name, rest) | Body::Resumed(name, rest)) = self.body else { return false };
        let is_known = || CallKind::of(name).is_some() || name.parse::<syscalls::Sysno>().is_ok();
        outcome(rest).is_some_and(|(_, end)| end.seconds.is_some() || is_known())
    }
}

fn pid(text: &str) -> (Option<u32>, &str) {
    let (number, closer) = match text.strip_prefix("[pid ") {
        Some(bracketed) => (bracketed.trim_start(), "]"),
        None => (text, ""),
    };
    let (digits, rest) = number.split_at(number.bytes().take_while(u8::is_ascii_digit).count());
    // -Y adds the program's name.
    let rest = rest.strip_prefix('<').and_then(|r| r.split_once('>')).map_or(rest, |(_, r)| r);
    match (digits.parse(), rest.strip_prefix(closer)) {
        (Ok(pid), Some(rest))
            if rest.starts_with([' ', '\t']) && f64::from(pid) < SMALLEST_EPOCH =>
        {
            (Some(pid), rest.trim_start())
        }
        _ => (None, text),
    }
}

fn stamp(text: &str) -> (Option<Stamp>, &str) {
    let (word, rest) = text.split_once(' ').unwrap_or((text, ""));
    let seconds = word.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + figure(part)?));
    let Some(seconds) = seconds else { return (None, text) };
    let rest = rest.trim_start();
    // With -r as well, the gap follows in brackets. Some versions leave the calls' time out of it.
    let bracketed = rest.strip_prefix("(+").and_then(|r| r.split_once(") "));
    let (gap, rest) = bracketed.map_or((None, rest), |(gap, rest)| (figure(gap.trim()), rest));
    let stamp = if !word.contains('.') {
        gap.map_or(Stamp::Coarse(seconds), Stamp::Relative)
    } else if word.contains(':') || seconds >= SMALLEST_EPOCH {
        Stamp::Absolute(seconds)
    } else {
        Stamp::Relative(seconds)
    };
    (Some(stamp), rest)
}

fn body(text: &str) -> Body<'_> {
    const REMARKS: [&str; 6] = ["--- ", "> ", "| ", "strace: ", "Process ", "[ Process "];
    let is_name = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_lowercase() || first == '_')
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
    };
    if let Some((name, rest)) = text.strip_prefix("<... ").and_then(|r| r.split_once(" resumed>")) {
        Body::Resumed(name, rest)
    } else if let Some((name, rest)) = text.split_once('(').filter(|(name, _)| is_name(name)) {
        Body::Call(name, rest)
    } else if let Some(how) = text.strip_prefix("+++ ") {
        let status =
            how.strip_prefix("exited with ").and_then(|r| r.split(' ').next()?.parse().ok());
        Body::Exit(status)
    } else if text.is_empty() || REMARKS.iter().any(|start| text.starts_with(start)) {
        Body::Remark
    } else {
        Body::Unknown
    }
}

/// The arguments and the outcome, if `text` runs to the end of a call.
pub fn outcome(text: &str) -> Option<(&str, Outcome<'_>)> {
    let timed = text.strip_suffix('>').and_then(|text| text.rsplit_once(" <"));
    let timed = timed.and_then(|(text, seconds)| Some((text, figure(seconds)?)));
    let (text, seconds) = timed.map_or((text, None), |(text, seconds)| (text, Some(seconds)));
    // From the right, since an argument may hold the same letters; so may a path from -y.
    text.rmatch_indices(" = ").find_map(|(at, separator)| {
        let arguments = text[..at].trim_end().strip_suffix(')')?;
        let value = &text[at + separator.len()..];
        let (number, rest) = value.split_at(value.find([' ', '<']).unwrap_or(value.len()));
        let is_number = number.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '?')
            && number.bytes().all(|byte| byte.is_ascii_hexdigit() || b"-?x".contains(&byte));
        let ends_well = rest.is_empty() || rest.ends_with(['>', ')']);
        let error = rest.split(' ').nth(1).filter(|_| number == "-1" || number == "?");
        let error = error.filter(|name| name.starts_with(['E', '(']));
        (is_number && ends_well).then_some((arguments, Outcome { value, error, seconds }))
    })
}

/// Whether `next` is only the end of the result in `line`, with its time.
pub fn is_wrapped_end(line: &str, next: &str) -> bool {
    let is_timed = |text: &str| outcome(text).is_some_and(|(_, end)| end.seconds.is_some());
    next.ends_with('>')
        && !next.contains(" = ")
        && !line.ends_with('>')
        && !Line::parse(next).is_piece()
        && is_timed(&format!("{line} {next}"))
}

/// The arguments so far, if `text` ends by saying that the rest will come later, or never.
pub fn interrupted(text: &str) -> Option<&str> {
    let (arguments, _) = text.strip_suffix(" ...>")?.rsplit_once('<')?;
    Some(arguments.strip_suffix(' ').unwrap_or(arguments))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_prefix_leads_to_the_same_call() {
        let prefixes = [
            ("", None, None),
            ("42    ", Some(42), None),
            ("[pid    42] 00:01:02 ", Some(42), Some(Stamp::Coarse(62.0))),
            ("42<a b> 01:00:00.5 [  3] [00007fb7] ", Some(42), Some(Stamp::Absolute(3600.5))),
            ("1700000000.25 ", None, Some(Stamp::Absolute(1_700_000_000.25))),
            ("[pid 42<ls>]      0.25 ", Some(42), Some(Stamp::Relative(0.25))),
            ("12:01:17 (+     0.5) ", None, Some(Stamp::Relative(0.5))),
            ("00:01:02.5 (+     0.25) ", None, Some(Stamp::Absolute(62.5))),
        ];
        for (prefix, pid, stamp) in prefixes {
            let text = format!("{prefix}close(3) = 0");
            assert_eq!(
                Line::parse(&text),
                Line { pid, stamp, body: Body::Call("close", "3) = 0") }
            );
        }
    }

    #[test]
    fn text_in_arguments_and_paths_is_not_an_outcome() {
        let (arguments, end) = outcome(r#"1, "f() = 7 <9.0>", 13)   = 13 <0.5>"#).unwrap();
        assert_eq!(
            (arguments, end.value, end.seconds),
            (r#"1, "f() = 7 <9.0>", 13"#, "13", Some(0.5))
        );
        assert_eq!(outcome(r#""a") = 3</x/f() = y> <0.5>"#).unwrap().1.value, "3</x/f() = y>");
        assert_eq!(outcome(r#"1, "f() = 7 <9.0>", 13"#), None);
        assert_eq!(outcome("3) = 0 <0.0"), None);
    }

    #[test]
    fn errors_are_named() {
        let error = |text| outcome(text).unwrap().1.error;
        assert_eq!(error(") = -1 ENOENT (No such file or directory) <0.1>"), Some("ENOENT"));
        assert_eq!(error(") = ? ERESTARTSYS (To be restarted) <0.1>"), Some("ERESTARTSYS"));
        assert_eq!(error(") = 0x8000 (flags O_RDONLY) <0.1>"), None);
    }
}
