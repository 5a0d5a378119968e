//! A list of names as users make them, and where each one leads.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::prefetch::predict::start::normalize;

/// The longest path, with each byte written as an escape.
const LONGEST_LINE: usize = 5 * LONGEST_NAME;
const LONGEST_NAME: usize = libc::PATH_MAX as usize;
const MOST_REMEMBERED: usize = 10_000;

/// Without a byte order mark, and from UTF-16 if that says so. Other bytes stay as they are.
pub fn decoded(saved: impl Read) -> impl BufRead {
    BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(saved))
}

pub struct Names<R> {
    text: R,
    has_lines: bool,
}

impl<R: BufRead> Names<R> {
    /// No name holds a NUL, so one ends a name whatever the flags say.
    pub fn new(text: R, end_with_nuls: bool) -> Self {
        Self { text, has_lines: !end_with_nuls }
    }

    /// It skips what is empty, or too long to be a path.
    pub fn next(&mut self) -> io::Result<Option<Vec<u8>>> {
        while let Some(line) = self.line()? {
            let name = match (self.has_lines, line.trim_ascii()) {
                (false, _) if line.len() > LONGEST_NAME && line.contains(&b'\n') => {
                    return Err(io::Error::other("its names end with line breaks; leave out -0"));
                }
                _ if line.len() > LONGEST_LINE => continue,
                (false, _) => line,
                // As git writes a name with unusual bytes.
                (true, [b'"', quoted @ .., b'"']) => unescaped(quoted),
                (true, bare) => bare.into(),
            };
            if !name.is_empty() {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    /// Of one that is too long, only enough is kept to show that.
    fn line(&mut self) -> io::Result<Option<Vec<u8>>> {
        let (mut line, ends): (_, &[u8]) =
            (Vec::new(), if self.has_lines { b"\0\n\r" } else { b"\0" });
        loop {
            let text = self.text.fill_buf()?;
            if text.is_empty() {
                return Ok((!line.is_empty()).then_some(line));
            }
            let end = text.iter().position(|byte| ends.contains(byte));
            let length = end.unwrap_or(text.len());
            if line.len() <= LONGEST_LINE {
                line.extend(&text[..length]);
            }
            self.text.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                return Ok(Some(line));
            }
        }
    }
}

/// Undoes the escapes of C.
pub fn unescaped(mut text: &[u8]) -> Vec<u8> {
    let number =
        |digits: &[u8], radix| u8::from_str_radix(str::from_utf8(digits).ok()?, radix).ok();
    let mut bytes = Vec::with_capacity(text.len());
    while let Some(first) = text.first() {
        let escape = match text {
            [b'\\', b'x', _, _, ..] => number(&text[2..4], 16).zip(Some(4)),
            [b'\\', b'0'..=b'3', _, _, ..] => number(&text[1..4], 8).zip(Some(4)),
            [b'\\', letter, ..] => (b"abtnvfr\"\\".iter().position(|it| it == letter))
                .map(|at| (b"\x07\x08\t\n\x0b\x0c\r\"\\"[at], 2)),
            _ => None,
        };
        let (byte, length) = escape.unwrap_or((*first, 1));
        bytes.push(byte);
        text = &text[length..];
    }
    bytes
}

/// The ways in which a name may lead under the root.
pub struct Spellings {
    /// Its real path, and its path as the user gave it.
    roots: [PathBuf; 2],
    working: PathBuf,
    /// Where other absolute directories lead, from the root.
    resolved: HashMap<PathBuf, Option<PathBuf>>,
}

impl Spellings {
    pub fn new(root: &Path, as_given: &Path, working: &Path) -> Self {
        let roots = [root.into(), normalize(as_given)];
        Self { roots, working: working.into(), resolved: HashMap::new() }
    }

    /// A relative name starts in the working directory or, if it then misses the root, in the root.
    pub fn under_root(&mut self, name: &[u8]) -> Option<PathBuf> {
        let name = Path::new(OsStr::from_bytes(name));
        let path = normalize(&self.working.join(name));
        let below = |path: &Path| {
            self.roots.iter().find_map(|it| path.strip_prefix(it).ok()).map(Into::into)
        };
        if let Some(path) = below(&path) {
            return Some(path);
        }
        let in_root = below(&normalize(&self.roots[0].join(name)));
        self.through_links(&path).or(in_root)
    }

    fn through_links(&mut self, path: &Path) -> Option<PathBuf> {
        if self.resolved.len() >= MOST_REMEMBERED {
            self.resolved.clear();
        }
        let (parent, root) = (path.parent()?, &self.roots[0]);
        let resolve = || Some(parent.canonicalize().ok()?.strip_prefix(root).ok()?.into());
        Some(
            self.resolved
                .entry(parent.into())
                .or_insert_with(resolve)
                .as_ref()?
                .join(path.file_name()?),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(saved: &[u8], nuls: bool) -> Vec<Vec<u8>> {
        let mut names = Names::new(decoded(saved), nuls);
        std::iter::from_fn(|| names.next().unwrap()).collect()
    }

    #[test]
    fn a_list_reads_the_same_however_it_was_saved() {
        let utf_16 = "\u{feff}a b\r\né\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let too_long = format!("a b\n{}\né", "x".repeat(100_000)).into_bytes();
        let others = [
            "a b\né",
            "a b\ré\r",
            "a b \n é\t\n",
            "a b\0é",
            "\u{feff}a b\r\n\r\né\r\n",
            "a b\n\"\\303\\251\"\n",
        ]
        .map(Vec::from);
        for saved in others.into_iter().chain([utf_16, too_long]) {
            assert_eq!(read(&saved, false), [b"a b", "é".as_bytes()]);
        }
        assert_eq!(read(b"a\xff\r\n\0\"b\"\0", true), [&b"a\xff\r\n"[..], b"\"b\""]);
    }

    #[test]
    fn a_name_leads_under_the_root_from_here_or_from_there() {
        let from = |working: &str, name: &str| {
            let [root, given, working] = ["/real/set", "/given/./set", working].map(Path::new);
            let path = Spellings::new(root, given, working).under_root(name.as_bytes());
            path.map(|path| path.display().to_string())
        };
        for (working, name) in [
            ("/real/set/a", "./b"),
            ("/real/set/c", "../a//b"),
            ("/real", "set/a/b"),
            ("/elsewhere", "a/b"),
            ("/elsewhere", "/given/set/a/b"),
        ] {
            assert_eq!(from(working, name).as_deref(), Some("a/b"), "{working} {name}");
        }
        assert_eq!([from("/real/set", "../b"), from("/real/set", "/real/settle")], [None, None]);
    }
}
