//! Stand-ins for names, and their use in running text.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;

use super::is_quantity;
use crate::results::ByteString;

/// Paths that advice mentions, and that are the same on every machine.
const PUBLIC_PATHS: [&str; 5] =
    ["/proc/sys/", "/etc/fstab", "/etc/fuse.conf", "/dev/fuse", "/dev/null"];

const CLOSING_MARKS: [char; 6] = ['.', ',', ';', ':', ')', '`'];

#[derive(Default)]
pub struct Aliases {
    given: HashMap<ByteString, String>,
    counts: HashMap<&'static str, u64>,
    /// Each way that a hidden name may be spelled in a sentence, and its alias.
    spellings: HashMap<String, String>,
    lengths: BTreeSet<usize>,
    /// Words that give nothing away, though some directory has the same name.
    spared: BTreeSet<String>,
}

impl Aliases {
    pub fn spare(&mut self, word: &str) {
        self.spared.insert(word.into());
    }

    pub fn host(&mut self, name: &str) -> String {
        let alias = self.hide("host", &name.into());
        let short = name.split('.').next().filter(|_| name.parse::<IpAddr>().is_err());
        short.into_iter().for_each(|short| self.spell(short, &alias));
        alias
    }

    pub fn path(&mut self, path: &ByteString) -> String {
        let text = path.to_string();
        // `/`, `.` and `-` say nothing.
        if text.bytes().all(|byte| b"/.-".contains(&byte)) {
            return text;
        }
        // A sentence may name a file without its directory. A plain word is more likely just that.
        for part in text.split('/').filter(|part| !part.bytes().all(|b| b.is_ascii_lowercase())) {
            self.spell(part, "hidden");
        }
        self.hide(if text.starts_with('/') { "/path" } else { "path" }, path)
    }

    /// Also hides the server of `server:/export`, `user@server:path` and `//server/share`.
    pub fn device(&mut self, device: &ByteString) -> String {
        let text = device.to_string();
        let share = text.strip_prefix("//").and_then(|rest| rest.split('/').next());
        let servers = share.or(text.rsplit_once(':').map(|(servers, _)| servers));
        for server in servers.into_iter().flat_map(|servers| servers.split(['@', ',', '#'])) {
            self.host(server);
        }
        self.hide("device", device)
    }

    pub fn option(&mut self, value: &str) -> String {
        self.spell(value, "hidden");
        "hidden".into()
    }

    /// `in_text` is whether to take the word out of sentences too.
    pub fn argument(&mut self, word: &ByteString, in_text: bool) -> String {
        if word.as_bytes().contains(&b'/') || word.as_bytes().iter().all(|byte| *byte == b'.') {
            self.path(word)
        } else if in_text {
            self.hide("word", word)
        } else {
            self.alias("word", word)
        }
    }

    fn alias(&mut self, kind: &'static str, name: &ByteString) -> String {
        let fresh = || {
            let count = self.counts.entry(kind.trim_start_matches('/')).or_default();
            *count += 1;
            format!("{kind}-{count}")
        };
        self.given.entry(name.clone()).or_insert_with(fresh).clone()
    }

    fn hide(&mut self, kind: &'static str, name: &ByteString) -> String {
        let alias = self.alias(kind, name);
        let raw = String::from_utf8_lossy(name.as_bytes()).into_owned();
        for spelling in [name.to_string(), name.shell_word(), raw] {
            self.spellings.remove(&spelling);
            self.spell(&spelling, &alias);
        }
        alias
    }

    /// A file named `100` must not change a figure.
    fn spell(&mut self, spelling: &str, alias: &str) {
        if spelling.contains(char::is_alphanumeric) && !is_quantity(spelling) {
            self.lengths.insert(spelling.len());
            self.spellings.entry(spelling.into()).or_insert_with(|| alias.into());
        }
    }

    /// `text` without absolute paths and, if it is `prose`, without addresses and hidden names.
    pub fn scrub(&mut self, text: &str, prose: bool) -> String {
        let mut clean = String::new();
        let (mut rest, mut before) = (text, ' ');
        while let Some(first) = rest.chars().next() {
            let found = if is_in_word(before) { None } else { self.find(rest, before, prose) };
            let (length, alias) = found.unwrap_or_else(|| (first.len_utf8(), first.into()));
            clean += &alias;
            before = rest[..length].chars().next_back().unwrap_or(first);
            rest = &rest[length..];
        }
        clean
    }

    /// The length of what must be hidden at the start of `text`, and its alias.
    fn find(&mut self, text: &str, before: char, prose: bool) -> Option<(usize, String)> {
        let known = self.known(text).filter(|_| prose);
        let below = |length: usize| is_path_start(&text[length..]) || text[..length].ends_with('/');
        let known_length = match known {
            Some((length, _)) if !below(length) => return known,
            Some((length, _)) => length,
            None if is_path_start(text) && !")%".contains(before) => 0,
            None => {
                return address_length(text).filter(|_| prose).map(|n| (n, self.host(&text[..n])));
            }
        };
        if let Some(public) = PUBLIC_PATHS.into_iter().find(|public| text.starts_with(public)) {
            return Some((public.len(), public.into()));
        }
        let length = known_length + path_length(&text[known_length..], before);
        Some((length, self.alias("/path", &text[..length].into())))
    }

    fn known(&self, text: &str) -> Option<(usize, String)> {
        self.lengths.range(..=text.len()).rev().find_map(|&length| {
            let (spelling, rest) = text.split_at_checked(length)?;
            let ends = spelling.ends_with('/') || !rest.starts_with(is_in_word);
            let alias = self.spellings.get(spelling).filter(|_| ends)?;
            (!self.spared.contains(spelling)).then(|| (length, alias.clone()))
        })
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric()
}

/// A slash with more than punctuation after it.
fn is_path_start(text: &str) -> bool {
    let word = text.strip_prefix('/').and_then(|rest| rest.split(' ').next());
    word.is_some_and(|word| !word.trim_end_matches(CLOSING_MARKS).is_empty())
}

/// Where a path of unknown spelling ends. It may hold spaces, so when in doubt, later.
fn path_length(text: &str, before: char) -> usize {
    if let Some(end) = text.find(before).filter(|_| "'\"`".contains(before)) {
        return end;
    }
    let word_end = |from: usize| text[from..].find(' ').map_or(text.len(), |end| from + end);
    let clause =
        [": ", ", ", "; ", ". ", " ("].into_iter().filter_map(|mark| text.find(mark)).min();
    let clause = &text[..clause.unwrap_or(text.len())];
    // An error reads `cannot open PATH: cause`.
    let end = if text[clause.len()..].starts_with(": ") {
        clause.len()
    } else {
        let inner = |(at, _): &(usize, &str)| {
            !clause[at + 1..].starts_with("s ") && !clause[..*at].ends_with(' ')
        };
        word_end(clause.rmatch_indices('/').find(inner).map_or(0, |(at, _)| at))
    };
    text[..end].trim_end_matches(CLOSING_MARKS).len()
}

fn address_length(text: &str) -> Option<usize> {
    const LONGEST: usize = 46;
    let in_address = |byte: &u8| byte.is_ascii_hexdigit() || b".:".contains(byte);
    let run = &text[..text.bytes().take(LONGEST).take_while(in_address).count()];
    let without_port = run.split(':').next().unwrap_or(run);
    let candidates = [run, without_port].map(|address| address.trim_end_matches(['.', ':']));
    let is_address = |address: &&str| address.len() > 4 && address.parse::<IpAddr>().is_ok();
    candidates.into_iter().find(is_address).map(str::len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_lose_their_names_and_keep_their_figures() {
        let mut aliases = Aliases::default();
        aliases.path(&"/srv/tax returns".into());
        aliases.path(&"100".into());
        aliases.device(&"filer.corp.example:/vol/hr".into());
        let sentences = [
            ("/srv/tax returns takes 100 MiB/s.", "/path-1 takes 100 MiB/s."),
            ("stats on /, one by one", "stats on /, one by one"),
            ("run `ls '/srv/tax returns'`", "run `ls /path-1`"),
            ("cannot open /srv/tax returns/Jo Doe.pdf: denied", "cannot open /path-3: denied"),
            ("in /home/jo/My Files/x and more", "in /path-4 and more"),
            ("filer at 10.1.2.3:2049 or fe80::1.", "host-1 at host-2:2049 or host-3."),
            ("raise /proc/sys/fs/file-max and/or wait", "raise /proc/sys/fs/file-max and/or wait"),
        ];
        for (sentence, clean) in sentences {
            assert_eq!(aliases.scrub(sentence, true), clean);
        }
    }
}
