//! Text for a locale that is not UTF-8.

use std::fmt::Write;

const SPARKS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const PLAIN_SPARKS: [char; 8] = ['_', '.', '-', ':', '=', '+', '*', '#'];

/// Our own signs get their usual stand-ins. Other characters are written as their bytes.
pub fn of(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            _ if character.is_ascii() => plain.push(character),
            '±' => plain.push_str("+-"),
            '×' => plain.push('x'),
            '…' => plain.push_str("..."),
            '→' => plain.push_str("->"),
            '·' => plain.push('-'),
            _ => match SPARKS.iter().position(|spark| *spark == character) {
                Some(height) => plain.push(PLAIN_SPARKS[height]),
                None => (character.encode_utf8(&mut [0; 4]).bytes())
                    .for_each(|byte| _ = write!(plain, "\\x{byte:02x}")),
            },
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    #[test]
    fn signs_have_stand_ins_and_names_keep_their_bytes() {
        assert_eq!(super::of("±2% ▁▄█ café"), r"+-2% _:# caf\xc3\xa9");
    }
}
