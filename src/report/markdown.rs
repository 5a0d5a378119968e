//! GitHub-flavoured Markdown, for tickets and pull requests.

use super::blocks::{Align, Block, Table};
use super::labels;
use super::sections::comparison::contest::contests;
use super::sections::comparison::tables::Layout;
use super::sections::comparison::{self, gate, standings};
use super::sections::verdict::{self, Verdict};
use super::sections::{self, changes, history, method};
use crate::results::{Document, Piece, code_span, pieces, printable};

const SIDE_BY_SIDE: &str = "Side by side";
const METHOD: &str = "### Machine and method";
const FOLD: &str = "<details>\n<summary>All the figures, the warnings and the method</summary>";
const END_OF_FOLD: &str = "</details>";

pub fn render(documents: &[Document]) -> String {
    let parts = match documents {
        [only] if only.comparison.is_some() => of_comparison(only),
        _ => in_full(documents),
    };
    parts.join("\n\n") + "\n"
}

/// For a pull request: the verdict and what changed, with the rest folded.
fn of_comparison(document: &Document) -> Vec<String> {
    let documents = std::slice::from_ref(document);
    let contests = contests(documents);
    let mut parts = vec![format!("## {}", literal(&labels::title_of_all(documents)))];
    if let Some(gate) = gate::outcome(document) {
        let counts = gate.counts.iter().map(|counts| format!(" {counts}"));
        parts.push([format!("**{}**", text(&gate.sentence))].into_iter().chain(counts).collect());
    }
    let wins = standings::verdicts(&contests).into_iter().filter(|it| it.word == standings::WINS);
    parts.extend(list(wins));
    parts.extend(list(verdict::findings(document).into_iter()));
    let changed = [comparison::changed, history::changed, changes::blocks];
    parts.extend(changed.iter().flat_map(|section| section(document)).map(|it| block(&it)));

    parts.push(FOLD.into());
    parts.extend(list(verdict::remarks(document).into_iter().chain(cautions(documents))));
    let rest = [
        comparison::side_by_side(documents, &contests, Layout::Full),
        comparison::blocks(document),
        history::blocks(document),
    ];
    parts.extend(rest.iter().flatten().map(block));
    parts.extend(machine_and_method(document));
    parts.push(END_OF_FOLD.into());
    parts
}

fn in_full(documents: &[Document]) -> Vec<String> {
    let contests = contests(documents);
    let mut parts = Vec::new();
    if !contests.is_empty() || documents.len() > 1 {
        let verdicts = comparison::verdicts(documents, &contests);
        parts.extend(list(verdicts.into_iter().chain(cautions(documents))));
        parts.extend(comparison::setups(documents).iter().map(block));
        parts
            .extend(comparison::side_by_side(documents, &contests, Layout::Full).iter().map(block));
    }
    let has_cautioned = !parts.is_empty();
    if has_cautioned {
        parts.insert(0, format!("## {SIDE_BY_SIDE}"));
    }
    for (document, title) in documents.iter().zip(labels::titles(documents)) {
        parts.push(format!("## {}", literal(&title)));
        parts.extend(document.targets.iter().map(|target| literal(&verdict::mount_line(target))));
        let cautions = if has_cautioned { Vec::new() } else { cautions(documents) };
        let verdicts = [
            verdict::outcomes(document),
            verdict::findings(document),
            verdict::remarks(document),
            cautions,
        ];
        parts.extend(list(verdicts.into_iter().flatten()));
        parts.extend(sections::figures(document).iter().map(block));
        parts.extend(machine_and_method(document));
    }
    parts
}

fn cautions(documents: &[Document]) -> Vec<Verdict<'static>> {
    verdict::cautions(documents).into_iter().map(Verdict::caution).collect()
}

fn machine_and_method(document: &Document) -> Vec<String> {
    [METHOD.into()].into_iter().chain(method::blocks(document).iter().map(block)).collect()
}

/// Whether `text` is a report from [`render`], and not a document that one was pasted into.
pub fn is_ours(text: &str) -> bool {
    let is_side_by_side = |section: &str| section.lines().next() == Some(SIDE_BY_SIDE);
    let is_report = |section: &str| {
        is_side_by_side(section) || (section.contains(METHOD) && section.contains("\n| Program | "))
    };
    let Some(sections) = text.strip_prefix("## ").map(|rest| rest.split("\n## ")) else {
        return false;
    };
    let last = text.lines().next_back().unwrap_or_default();
    let is_folded = last == END_OF_FOLD && text.matches(END_OF_FOLD).count() == 1;
    sections.clone().all(is_report)
        && (last.starts_with('|')
            || last == method::RATES
            || (is_folded && text.contains(FOLD))
            || sections.skip(1).last().is_some_and(is_side_by_side))
}

fn list<'a>(verdicts: impl Iterator<Item = Verdict<'a>>) -> Option<String> {
    verdicts.map(|verdict| item(&verdict)).reduce(|list, item| list + "\n" + &item)
}

fn item(verdict: &Verdict) -> String {
    let mut lines = vec![format!("- **{}:** {}", verdict.word, text(&verdict.sentence))];
    lines.extend(
        verdict.details.iter().map(|(lead, detail)| format!("  - {lead}: {}", text(detail))),
    );
    lines.join("\n")
}

fn block(block: &Block) -> String {
    match block {
        Block::Heading(words) => format!("### {}", literal(words)),
        Block::Paragraph(words) => text(words),
        Block::Verbatim(lines) => {
            let lines: Vec<_> = lines.iter().map(|line| printable(line)).collect();
            let lines = lines.join("\n");
            let fence = "`".repeat(3.max(longest_backtick_run(&lines) + 1));
            format!("{fence}\n{lines}\n{fence}")
        }
        Block::Table(cells) => table(cells),
    }
}

fn table(table: &Table) -> String {
    // A table is cut at its bars before code spans are read, so theirs are escaped too.
    let cell = |words: &String| literal(words).replace('|', r"\|");
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let rule = |(_, align): &(String, Align)| if *align == Align::Right { "--:" } else { ":--" };
    let head = [
        line(table.columns.iter().map(|(title, _)| cell(title)).collect()),
        line(table.columns.iter().map(|column| rule(column).into()).collect()),
    ];
    let body = table.rows.iter().map(|row| line(row.iter().map(cell).collect()));
    head.into_iter().chain(body).collect::<Vec<_>>().join("\n")
}

/// A sentence, in which only the code spans keep their meaning.
fn text(words: &str) -> String {
    let mut written = String::new();
    for piece in pieces(&printable(words.trim())) {
        let piece = match piece {
            Piece::Prose(words) => prose(words),
            Piece::Code(code) => code_span(code),
        };
        // Two spans that touch would be read as other spans.
        if written.ends_with('`') && piece.starts_with('`') {
            written.push(' ');
        }
        written += &piece;
    }
    opening_no_block(written)
}

/// A title or a cell, in which a backtick is a backtick.
fn literal(words: &str) -> String {
    opening_no_block(prose(&printable(words.trim())))
}

fn opening_no_block(written: String) -> String {
    // These would open a list, a rule or a heading's underline.
    let digits = written.bytes().take_while(u8::is_ascii_digit).count();
    match written.split_at(digits) {
        ("", rest) if rest.starts_with(['-', '+', '=']) && rest.len() > 1 => format!("\\{rest}"),
        (number, rest) if digits > 0 && (rest.starts_with(". ") || rest.starts_with(") ")) => {
            format!("{number}\\{rest}")
        }
        _ => written,
    }
}

fn prose(words: &str) -> String {
    let word = |word: &str| {
        // A forge turns these into links and notifications, whatever their backslashes.
        let cites =
            word.split('#').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        if cites || word.contains('@') || word.contains("://") || word.contains("www.") {
            return code_span(word);
        }
        let escaped = |c: char| r"\`*_[]<>&~#$".contains(c).then_some('\\').into_iter().chain([c]);
        word.chars().flat_map(escaped).collect()
    };
    words.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::text;

    #[test]
    fn markup_in_names_is_escaped() {
        assert_eq!(text("<img src=x> [a](b) *c* `d"), r"\<img src=x\> \[a\](b) \*c\* \`d");
        assert_eq!(text("ask @team about #12"), "ask `@team` about `#12`");
        assert_eq!(text("- a\n# b"), r"\- a\\x0a\# b");
        assert_eq!(text("1. a"), r"1\. a");
    }

    #[test]
    fn our_own_code_spans_are_kept() {
        assert_eq!(text("run `ls -l *` again"), "run `ls -l *` again");
    }
}
