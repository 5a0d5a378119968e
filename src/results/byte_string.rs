//! File names and arguments: any bytes, carried through JSON without loss.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A path, name or argument.
///
/// In JSON it is a string in which a backslash is written `\\` and a byte that is not UTF-8
/// is written `\xNN`. `Display` also escapes control characters, so it is safe on a terminal.
///
/// ```
/// use fswhy::results::ByteString;
///
/// let name = ByteString::from_bytes(b"caf\xe9\n".to_vec());
/// assert_eq!(name.to_string(), r"caf\xe9\x0a");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ByteString(Vec<u8>);

impl ByteString {
    /// Wraps exact bytes.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self(bytes.into())
    }

    /// The exact bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The bytes as a path.
    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    /// The bytes as one word of a shell command that a user may paste.
    pub(crate) fn shell_word(&self) -> String {
        let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+:,=@%".contains(byte);
        if !self.0.is_empty() && self.0.iter().all(plain) {
            return self.to_string();
        }
        match str::from_utf8(&self.0) {
            Ok(text) if !text.chars().any(is_unprintable) => {
                format!("'{}'", text.replace('\'', r"'\''"))
            }
            _ => format!("$'{}'", self.to_string().replace('\'', r"\'")),
        }
    }

    fn escaped(&self, also: fn(char) -> bool) -> String {
        let mut text = String::with_capacity(self.0.len());
        for chunk in self.0.utf8_chunks() {
            for character in chunk.valid().chars() {
                match character {
                    '\\' => text.push_str(r"\\"),
                    _ if also(character) => push_character_as_hex(&mut text, character),
                    _ => text.push(character),
                }
            }
            push_hex(&mut text, chunk.invalid());
        }
        text
    }

    fn unescaped(text: &str) -> Self {
        let hex = |digit: u8| char::from(digit).to_digit(16).map(|value| value as u8);
        let mut bytes = Vec::with_capacity(text.len());
        let mut rest = text.as_bytes();
        while let [first, tail @ ..] = rest {
            let escape = match rest {
                [b'\\', b'\\', tail @ ..] => Some((b'\\', tail)),
                [b'\\', b'x', high, low, tail @ ..] => {
                    hex(*high).zip(hex(*low)).map(|(high, low)| (high << 4 | low, tail))
                }
                _ => None,
            };
            let (byte, tail) = escape.unwrap_or((*first, tail));
            bytes.push(byte);
            rest = tail;
        }
        Self(bytes)
    }
}

/// `text` with everything that could steer a terminal or reorder a line written as `\xNN`.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_unprintable) {
        return text.into();
    }
    let mut safe = String::new();
    for character in text.chars() {
        if is_unprintable(character) {
            push_character_as_hex(&mut safe, character);
        } else {
            safe.push(character);
        }
    }
    safe.into()
}

fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn push_character_as_hex(text: &mut String, character: char) {
    push_hex(text, character.encode_utf8(&mut [0; 4]).as_bytes());
}

fn push_hex(text: &mut String, bytes: &[u8]) {
    for byte in bytes {
        let _ = write!(text, "\\x{byte:02x}");
    }
}

impl<T: AsRef<OsStr>> From<T> for ByteString {
    fn from(name: T) -> Self {
        Self(name.as_ref().as_bytes().to_vec())
    }
}

impl fmt::Display for ByteString {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.escaped(is_unprintable))
    }
}

impl Serialize for ByteString {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.escaped(|_| false))
    }
}

impl<'de> Deserialize<'de> for ByteString {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::unescaped(&String::deserialize(deserializer)?))
    }
}

impl schemars::JsonSchema for ByteString {
    fn schema_name() -> Cow<'static, str> {
        "ByteString".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "type": "string",
            "description": r"Any bytes: a backslash is \\ and a byte that is not UTF-8 is \xNN.",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn awkward_names() -> impl Iterator<Item = ByteString> {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet = b"\\x4fF'\"$` \n\x1b\xff\xc3\xa9<";
        (0..300).map(move |_| {
            let length = random.usize(0..10);
            ByteString((0..length).map(|_| alphabet[random.usize(..alphabet.len())]).collect())
        })
    }

    #[test]
    fn any_bytes_survive_json() {
        for name in awkward_names() {
            let json = serde_json::to_string(&name).unwrap();
            assert_eq!(serde_json::from_str::<ByteString>(&json).unwrap(), name);
        }
    }

    #[test]
    fn a_shell_reads_back_the_same_bytes() {
        let words: Vec<_> = awkward_names().map(|name| name.shell_word()).collect();
        let script = format!("printf '%s\\0' {}", words.join(" "));
        let printed = std::process::Command::new("bash").args(["-c", &script]).output().unwrap();
        let expected: Vec<u8> =
            awkward_names().flat_map(|name| [name.0, vec![0]].concat()).collect();
        assert_eq!(printed.stdout, expected);
    }

    #[test]
    fn terminal_escapes_are_defused() {
        assert_eq!(printable("\x1b[2J\u{202e}é"), r"\x1b[2J\xe2\x80\xaeé");
    }
}
