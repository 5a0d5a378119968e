//! Strings and descriptors, as strace prints them.

/// The arguments of a call, split at the commas that are not within anything.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut closer, mut escaped) = (0usize, None, false);
    let at_comma = move |character: char| {
        match (closer, character) {
            _ if escaped => escaped = false,
            (_, '\\') => escaped = true,
            (Some(awaited), _) => closer = closer.filter(|_| character != awaited),
            (None, '"') => closer = Some('"'),
            (None, '<') => closer = Some('>'),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth = depth.saturating_sub(1),
            (None, ',') => return depth == 0,
            (None, _) => {}
        }
        false
    };
    text.split(at_comma).map(str::trim)
}

/// The items of an argument in square brackets.
pub fn items(argument: &str) -> impl Iterator<Item = &str> {
    split(argument.strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or(""))
}

/// The bytes of a quoted argument. One that strace cut short keeps its `...`.
pub fn string(argument: &str) -> Option<Vec<u8>> {
    let (inside, cut) = argument.strip_prefix('"')?.rsplit_once('"')?;
    Some([unescaped(inside), cut.into()].concat())
}

/// A descriptor's number, and what `-y` says it is. `AT_FDCWD` has no number.
pub fn descriptor(argument: &str) -> (Option<u32>, Option<Vec<u8>>) {
    let (number, rest) = argument.split_once('<').unwrap_or((argument, ""));
    // -yy nests a device's numbers in further brackets.
    let described = rest.split_once(['<', '>']).map(|(path, _)| unescaped(path));
    (number.split(' ').next().and_then(|digits| digits.parse().ok()), described)
}

/// The bytes that escapes as in C stand for.
pub fn unescaped(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let [first, tail @ ..] = rest {
        let (byte, tail) = match (first, tail) {
            (b'\\', [b'x', digits @ ..]) => number(digits, 16, 2),
            (b'\\', [b'0'..=b'7', ..]) => number(tail, 8, 3),
            (b'\\', [letter, tail @ ..]) => {
                let control = b"tnvfr".iter().position(|known| known == letter);
                (control.map_or(*letter, |offset| b'\t' + offset as u8), tail)
            }
            _ => (*first, tail),
        };
        bytes.push(byte);
        rest = tail;
    }
    bytes
}

fn number(text: &[u8], radix: u32, most_digits: usize) -> (u8, &[u8]) {
    let digits = text.iter().take(most_digits).map_while(|byte| char::from(*byte).to_digit(radix));
    let (value, used) =
        digits.fold((0, 0), |(value, used), digit| (value * radix + digit, used + 1));
    (value as u8, &text[used..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_within_names_and_structures_do_not_split() {
        let found: Vec<_> = split(r#"3</a,"b>, "c\",d", {e, f}, 0"#).collect();
        assert_eq!(found, [r#"3</a,"b>"#, r#""c\",d""#, "{e, f}", "0"]);
    }

    #[test]
    fn escapes_give_back_the_bytes() {
        assert_eq!(string(r#""a\n\377\x41\"\\\0011""#).unwrap(), b"a\n\xffA\"\\\x011");
        assert_eq!(descriptor(r"3</a\76b>"), (Some(3), Some(b"/a>b".to_vec())));
        assert_eq!(descriptor("1</dev/null<char 1:3>>"), (Some(1), Some(b"/dev/null".to_vec())));
    }
}
