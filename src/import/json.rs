//! Finds the JSON results in a text, among banners and the messages that tools print in between.

use anyhow::{Result, ensure};

use super::limits::{self, DEEPEST_JSON};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Writer {
    Fswhy,
    Fio,
    Ior,
}

pub struct Object<'a> {
    pub writer: Writer,
    pub json: String,
    /// The text since the result before.
    pub before: &'a str,
}

#[derive(Default)]
pub struct Found<'a> {
    pub objects: Vec<Object<'a>>,
    /// The text after the last of them.
    pub after: &'a str,
    /// Whether the text ends within an object.
    pub is_truncated: bool,
    /// The results that break off where another begins.
    pub cut_short: usize,
}

/// A list or an object that has not ended yet.
struct Open {
    /// Where it begins in the text, and in the copy.
    at: (usize, usize),
    writer: Option<Writer>,
    jobs: usize,
}

/// Where the first object with a key begins.
pub fn start(text: &str) -> Option<usize> {
    let has_key = |at: &usize| text[at + 1..].trim_start().starts_with('"');
    text.match_indices('{').map(|(at, _)| at).find(has_key)
}

pub fn find(text: &str) -> Result<Found<'_>> {
    let mut scanner = Scanner { text, at: 0, given: 0, found: Found::default() };
    while let Some(offset) = start(&text[scanner.at..]) {
        scanner.at += offset;
        scanner.object()?;
    }
    let after = &text[scanner.given..];
    let is_truncated = scanner.found.is_truncated || after.trim_end().ends_with("\n{");
    Ok(Found { after, is_truncated: is_truncated || after.trim() == "{", ..scanner.found })
}

struct Scanner<'a> {
    text: &'a str,
    at: usize,
    /// The end of the last result.
    given: usize,
    found: Found<'a>,
}

impl Scanner<'_> {
    /// Goes through one object, and notes the results that it is or holds.
    fn object(&mut self) -> Result<()> {
        let (mut open, mut copy) = (Vec::<Open>::new(), String::new());
        let mut previous = b':';
        let begins_line = self.text[..self.at]
            .trim_end_matches([' ', '\t'])
            .chars()
            .next_back()
            .is_none_or(|last| last == '\n');
        while let Some(&first) = self.text.as_bytes().get(self.at) {
            let rest = &self.text[self.at..];
            let token = &rest[..token_length(rest)];
            let mut kept = token;
            match first {
                b'{' if !b"[,:".contains(&previous) || self.begins_a_result(previous) => {
                    self.found.cut_short += usize::from(open.iter().any(|it| it.writer.is_some()));
                    return Ok(());
                }
                b'{' | b'[' => {
                    ensure!(
                        open.len() < DEEPEST_JSON,
                        "its JSON is nested too deeply: the limit is {DEEPEST_JSON} levels"
                    );
                    open.push(Open { at: (self.at, copy.len()), writer: None, jobs: 0 });
                }
                b'"' => note_key(token, &rest[token.len()..], &mut open)?,
                // C prints these where a time was zero.
                _ if ["nan", "inf"].contains(&token.trim_start_matches('-')) => kept = "null",
                _ if is_message(token, rest) => {
                    self.at += rest.find('\n').unwrap_or(rest.len());
                    continue;
                }
                _ => {}
            }
            copy += kept;
            self.at += token.len();
            previous = if first.is_ascii_whitespace() { previous } else { first };
            if let b'}' | b']' = first {
                if let Some(Open { at, writer: Some(writer), .. }) = open.pop()
                    && at.0 >= self.given
                {
                    let (json, before) = (copy.split_off(at.1), &self.text[self.given..at.0]);
                    self.found.objects.push(Object { writer, json, before });
                    self.given = self.at;
                }
                if open.is_empty() {
                    return Ok(());
                }
            }
        }
        // A brace within a message need never close.
        self.found.is_truncated = begins_line || open.iter().any(|it| it.writer.is_some());
        Ok(())
    }

    /// Whether the brace here begins a line after a comma, and has a result's first key.
    fn begins_a_result(&self, previous: u8) -> bool {
        let key = self.text[self.at + 1..].trim_start();
        previous == b','
            && self.text[..self.at].ends_with('\n')
            && ["\"format\"", "\"fio version\"", "\"Version\""].iter().any(|it| key.starts_with(it))
    }
}

/// A string, a word or number, a run of spaces, or else one character.
fn token_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let run = |within: fn(&u8) -> bool| bytes.iter().take_while(|byte| within(byte)).count();
    if bytes[0] != b'"' {
        let word = run(|byte| byte.is_ascii_alphanumeric() || *byte > 127 || b"+-.".contains(byte));
        return word.max(run(u8::is_ascii_whitespace)).max(1);
    }
    let mut is_escaped = false;
    let ends = |byte: &u8| {
        let ends = *byte == b'\n' || (*byte == b'"' && !is_escaped);
        is_escaped = *byte == b'\\' && !is_escaped;
        ends
    };
    bytes[1..].iter().position(ends).map_or(bytes.len(), |end| end + 2)
}

fn is_message(token: &str, rest: &str) -> bool {
    let is_word = token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '#');
    // A value that is a bare word is damage, which the parser will name.
    let is_value = rest[token.len()..].starts_with([',', '}', ']']);
    is_word && !is_value && !["true", "false", "null"].contains(&token)
}

/// Tells the writer by a key that only it has.
fn note_key(string: &str, after: &str, open: &mut [Open]) -> Result<()> {
    let value = || after.trim_start().strip_prefix(':').map(str::trim_start);
    let (writer, object) = match (string, open) {
        ("\"format\"", [only])
            if value().is_some_and(|it| it.starts_with(|first: char| first.is_ascii_digit())) =>
        {
            (Writer::Fswhy, only)
        }
        ("\"fio version\"", [.., last]) if value().is_some() => (Writer::Fio, last),
        // Its first versions did not name themselves.
        ("\"groupid\"", [.., output, _, _]) if value().is_some() => (Writer::Fio, output),
        ("\"jobname\"", [.., output, _, _]) => {
            output.jobs += 1;
            return limits::check_rows(output.jobs);
        }
        ("\"Began\"", [.., last]) if value().is_some() => (Writer::Ior, last),
        _ => return Ok(()),
    };
    object.writer.get_or_insert(writer);
    Ok(())
}
