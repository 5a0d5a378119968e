//! Output as people save it: coloured, quoted in a mail, or labelled by a launcher or a log.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

/// Launchers cut a longer line into labelled pieces of this size or a little more.
const PIECE_BYTES: usize = 1000;

/// Quotation marks, and the times that CI logs put first.
static MARGIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?: ?>+ ?|\[?[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+(?:Z|[+-][0-9:]+)?\]?(?: |$))+")
});
/// Who wrote the line, by srun, Open MPI 4, Open MPI 5, MPICH and Docker Compose.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?: *[0-9]{1,7}:(?: |$)|\[[0-9]+,[0-9]+\]<std(?:out|err)>:|",
        r"\[[^ \]]+,[0-9]+\]<std(?:out|err)>: ?|\[[0-9]{1,6}\](?: |$)|",
        r"[a-z][a-z0-9_.-]*[_-][0-9]+ +\|(?: |$))"
    ))
});
/// By pdsh and clush.
static HOST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[A-Za-z0-9][A-Za-z0-9_.-]*:(?: |$)"));

/// What one rank or host wrote, with `\n` at the end of each line.
pub struct Stream {
    /// Empty for the lines that have none.
    pub tag: String,
    pub text: String,
}

/// Takes off what was added to the lines of one file.
#[derive(Clone, Copy)]
pub struct Cleaner {
    /// Tools begin a few lines with a word and a colon too, so it is a host only if most do.
    has_hosts: bool,
}

impl Cleaner {
    pub fn fitting(head: &str) -> Self {
        let (mut all, mut hosted) = (0, 0);
        for line in lines(head).filter(|line| !line.trim().is_empty()).take(200) {
            all += 1;
            hosted += usize::from(HOST.is_match(unquoted(&uncoloured(line))));
        }
        Self { has_hosts: all > 2 && 5 * hosted > 4 * all }
    }

    /// Gives `take` the line's tag, and the line as the tool wrote it.
    pub fn clean<T>(self, line: &str, take: impl FnOnce(&str, &str) -> T) -> T {
        let line = uncoloured(line);
        let line = with_plain_spaces(&line);
        let line = unquoted(&line);
        let tag = TAG.find(line).or_else(|| self.has_hosts.then(|| HOST.find(line))?);
        let (tag, rest) = line.split_at(tag.map_or(0, |tag| tag.end()));
        // A job of fio's may have a number for its name.
        if rest.starts_with("(g=") || rest.starts_with("(groupid=") {
            return take("", line);
        }
        take(tag.split('<').next().unwrap_or(tag).trim(), rest)
    }

    /// The lines in the order written, whoever wrote them.
    pub fn merged(self, text: &str) -> String {
        let mut merged = String::with_capacity(text.len());
        lines(text).for_each(|line| self.clean(line, |_, line| merged.extend([line, "\n"])));
        merged
    }

    /// The lines of each writer, so that runs made side by side do not mix.
    pub fn streams(self, text: &str) -> Vec<Stream> {
        let (mut streams, mut positions) = (Vec::<Stream>::new(), HashMap::new());
        let mut last = 0;
        for whole in text.split_terminator('\n') {
            // A progress line is redrawn after a bare `\r`, with no new tag.
            for (index, line) in whole.trim_end_matches('\r').split('\r').enumerate() {
                self.clean(line, |tag, line| {
                    let is_same = streams.get(last).is_some_and(|stream| stream.tag == tag);
                    if !is_same && (index == 0 || !tag.is_empty()) {
                        last = *positions.entry(tag.to_owned()).or_insert_with(|| {
                            streams.push(Stream { tag: tag.into(), text: String::new() });
                            streams.len() - 1
                        });
                    }
                    let text = &mut streams[last].text;
                    let is_json =
                        line.starts_with("{\"") || !(text.is_empty() || text.ends_with('\n'));
                    let is_cut = is_json && !tag.is_empty() && line.len() >= PIECE_BYTES;
                    text.extend([line, if is_cut { "" } else { "\n" }]);
                });
            }
        }
        streams
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_terminator('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'))
}

/// Each appended file may bring its own byte order mark.
fn uncoloured(line: &str) -> Cow<'_, str> {
    let line = line.trim_start_matches('\u{feff}');
    match line.contains('\x1b') {
        true => anstream::adapter::strip_str(line).to_string().into(),
        false => line.into(),
    }
}

/// Web pages keep columns with no-break spaces. Within JSON, one may be part of a name.
fn with_plain_spaces(line: &str) -> Cow<'_, str> {
    const NO_BREAK: char = '\u{a0}';
    match line.trim_start() {
        _ if !line.contains(NO_BREAK) => line.into(),
        json if json.starts_with('"') || json.contains("\":") => json.into(),
        _ => line.replace(NO_BREAK, " ").into(),
    }
}

fn unquoted(line: &str) -> &str {
    // That is a frame of `strace -k`.
    let margin = MARGIN.find(line).filter(|_| !line.starts_with(" > /"));
    margin.map_or(line, |margin| &line[margin.end()..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_tool_prints_itself_is_no_prefix() {
        let own = [
            "4: (groupid=0, jobs=1): err= 0",
            " > /lib/libc.so.6(read+0x12) [0xf8]",
            "[   3] close(3) = 0",
            "[0000000000401000] close(3) = 0",
            "10:00:00 close(3) = 0",
            "     | 99.00th=[  260]",
            "[RESULT] find 1.0 kIOPS",
            "age:\t32",
        ];
        let text = own.join("\n") + "\n";
        assert_eq!(Cleaner::fitting(&text).merged(&text), text);
    }
}
