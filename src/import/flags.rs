//! The command lines that IOR and mdtest print.

use std::collections::HashMap;

/// Each one-letter flag and its value: `-z 2`, `-z2`, `-z=2` or `-Fuz 2`. A switch's value is 1.
/// `switches` are the flags that take no value, and so may have others after them in one word.
pub fn short_flags<'a>(words: &'a [String], switches: &str) -> HashMap<char, &'a str> {
    let mut flags = HashMap::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let group = word.strip_prefix('-').filter(|group| !group.starts_with('-')).unwrap_or("");
        for (at, flag) in group.char_indices() {
            let rest = &group[at + flag.len_utf8()..];
            if switches.contains(flag) && !rest.starts_with('=') {
                flags.insert(flag, "1");
                continue;
            }
            let value =
                if rest.is_empty() { words.next().map_or("", String::as_str) } else { rest };
            flags.insert(flag, value.trim_start_matches('='));
            break;
        }
    }
    flags
}
