//! Breaks a sentence into lines, and never within a command.

use unicode_width::UnicodeWidthStr;

use crate::results::{Piece, pieces};

/// At least one line. Only a long word or a command is wider than `width`. All but the commands
/// goes through `legible`.
pub fn wrap(text: &str, width: usize, legible: impl Fn(&str) -> String) -> Vec<String> {
    let pieces = pieces(text);
    let (mut lines, mut words) = (Vec::new(), vec![String::new()]);
    let mut follows_command = false;
    for (index, piece) in pieces.iter().enumerate() {
        match *piece {
            Piece::Prose(prose) => {
                // After a command on its own line, these have nothing to cling to.
                let stray: &[char] = if follows_command { &['.', ',', ';', ' '] } else { &[] };
                let prose = legible(prose.trim_start_matches(stray));
                let mut parts = prose.split(' ');
                extend_last(&mut words, parts.next().unwrap_or_default());
                words.extend(parts.map(String::from));
                follows_command = false;
            }
            // With its backticks, a pasted command would have its output run as well.
            Piece::Code(code) if stands_alone(code, &pieces, index, width) => {
                lines.extend(fill(&std::mem::take(&mut words), " ", width));
                lines.push(code.into());
                follows_command = true;
            }
            Piece::Code(code) if code.contains('`') => extend_last(&mut words, code),
            Piece::Code(code) => extend_last(&mut words, &format!("`{code}`")),
        }
    }
    lines.extend(fill(&words, " ", width));
    if lines.is_empty() { vec![String::new()] } else { lines }
}

/// A command that a colon offers, or that fits no line, gets a line with nothing else on it.
fn stands_alone(code: &str, pieces: &[Piece<'_>], index: usize, width: usize) -> bool {
    let is_offered = matches!(pieces[..index], [.., Piece::Prose(it)] if it.ends_with(": "));
    let ends_clause = match pieces.get(index + 1) {
        Some(Piece::Prose(rest)) => rest.starts_with(['.', ';']),
        next => next.is_none(),
    };
    let is_awkward = code.contains('`') || code.width() + "``.".len() > width;
    code.contains(' ') && (is_offered && ends_clause || index + 1 == pieces.len() || is_awkward)
}

fn extend_last(words: &mut Vec<String>, text: &str) {
    match words.last_mut() {
        Some(word) => word.push_str(text),
        None => words.push(text.into()),
    }
}

/// As many words on each line as fit, with a `separator` of one column between them.
pub fn fill(words: &[String], separator: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + word.width() <= width => {
                line.extend([separator, word])
            }
            _ if word.is_empty() => {}
            _ => lines.push(word.clone()),
        }
    }
    lines.iter().map(|line| line.trim_end().into()).collect()
}

#[cfg(test)]
mod tests {
    fn wrap(text: &str, width: usize) -> Vec<String> {
        super::wrap(text, width, str::to_owned)
    }

    #[test]
    fn a_command_within_a_sentence_moves_to_the_next_line_whole() {
        assert_eq!(
            wrap("Try it (`ls  -l`), then stop.", 14),
            ["Try it", "(`ls  -l`),", "then stop."]
        );
    }

    #[test]
    fn an_offered_command_has_a_line_to_itself() {
        let lines = wrap("See: `env | grep a`; then run `rm -r -i b`", 40);
        assert_eq!(lines, ["See:", "env | grep a", "then run", "rm -r -i b"]);
    }

    #[test]
    fn a_command_may_be_wider_than_the_screen() {
        assert_eq!(wrap("Run `rm -r a --dry-run` now.", 10), ["Run", "rm -r a --dry-run", "now."]);
    }
}
