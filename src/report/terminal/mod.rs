//! The screen: a verdict, then the figures, in the width and the characters that it has.

mod ascii;
mod table;
mod wrap;

use unicode_width::UnicodeWidthStr;

use self::wrap::{fill, wrap};
use super::blocks::{Block, Table};
use super::labels;
use super::sections::comparison::contest::{Contest, contests};
use super::sections::comparison::tables::Layout;
use super::sections::comparison::{self, gate, standings};
use super::sections::{self, verdict};
use crate::results::{ByteString, Document, Finding, Severity, Status, Target, printable, units};

const USUAL_WIDTH: usize = 80;
/// Margins would leave no room for text in less.
const LEAST_WIDTH: usize = 32;
const INDENT: &str = "  ";

const BOLD: &str = "1";
const RED: &str = "1;31";
const GREEN: &str = "1;32";
const YELLOW: &str = "1;33";
const CYAN: &str = "36";

/// What a screen can show.
#[derive(Clone, Copy)]
pub struct Look {
    pub colour: bool,
    /// `None` for a file or a pipe, where sentences take eighty columns and rows stay whole.
    pub width: Option<usize>,
    pub is_utf8: bool,
}

/// Draws the results: how they compare, then each one, then the warnings of all.
pub fn render_all(documents: &[Document], look: Look) -> String {
    let mut screen = Screen { text: String::new(), look };
    let contests = contests(documents);
    let cautions = verdict::cautions(documents);
    match documents {
        [only] if contests.is_empty() && only.comparison.is_none() => {
            screen.result(only, &cautions)
        }
        [only] if comparison::is_gate(only) => {
            screen.comparison(documents, &contests);
            screen.cautions(&cautions);
            screen.blocks(&sections::main_figures(only));
        }
        [only] => {
            screen.comparison(documents, &contests);
            screen.findings(only, &cautions);
        }
        _ => {
            screen.comparison(documents, &contests);
            for document in documents {
                screen.result(document, &[]);
                screen.gap();
            }
            screen.cautions(&cautions);
        }
    }
    screen.finish()
}

struct Screen {
    text: String,
    look: Look,
}

impl Screen {
    fn width(&self) -> usize {
        self.look.width.unwrap_or(USUAL_WIDTH).max(LEAST_WIDTH)
    }

    /// `text` in characters that this screen shows.
    fn legible(&self, text: &str) -> String {
        let text = printable(text);
        if self.look.is_utf8 { text.into() } else { ascii::of(&text) }
    }

    fn comparison(&mut self, documents: &[Document], contests: &[Contest]) {
        let only = documents.first().filter(|_| documents.len() == 1);
        let gate = only.and_then(gate::outcome);
        let verdicts = comparison::verdicts(documents, contests);
        if contests.is_empty() && verdicts.is_empty() && gate.is_none() {
            return;
        }
        self.line("", BOLD, &labels::title_of_all(documents));
        only.into_iter().for_each(|document| self.early_end(document));
        // Between two directories, the standings say all but why the exit status is not 0.
        if let Some(gate) =
            gate.filter(|it| !it.has_passed || only.is_some_and(comparison::is_gate))
        {
            self.wrapped(INDENT, &gate.in_full());
        }
        for verdict in verdicts {
            match verdict.word {
                "Unknown" => self.tagged("?", CYAN, &verdict.sentence),
                standings::WINS => self.tagged("WINS", GREEN, &verdict.sentence),
                word => self.tagged(&word.to_uppercase(), CYAN, &verdict.sentence),
            }
        }
        self.blocks(&comparison::side_by_side(documents, contests, Layout::Brief));
        self.gap();
    }

    fn result(&mut self, document: &Document, cautions: &[String]) {
        if let Some(label) = &document.run.label {
            self.line("", BOLD, label);
        }
        self.targets(document);
        self.early_end(document);
        if let Some(gate) = gate::outcome(document) {
            self.wrapped(INDENT, &gate.in_full());
        }
        self.remainder(document, cautions);
    }

    fn findings(&mut self, document: &Document, cautions: &[String]) {
        self.targets(document);
        self.remainder(document, cautions);
    }

    /// Each of several has its own findings.
    fn targets(&mut self, document: &Document) {
        for target in &document.targets {
            self.target(target);
            if document.targets.len() > 1 {
                self.verdicts(document, |about| about.as_ref() == Some(&target.path));
                self.gap();
            }
        }
        self.cost(document);
        self.gap();
    }

    fn early_end(&mut self, document: &Document) {
        if let Some(cause) = verdict::early_end(document) {
            let word = if document.status == Status::Partial { "PART" } else { "FAIL" };
            self.tagged(word, RED, &format!("Ended early: {cause}"));
        }
    }

    /// What concerns no one target, and the figures.
    fn remainder(&mut self, document: &Document, cautions: &[String]) {
        self.verdicts(document, |about| verdict::concerned(document, about).is_none());
        for sentence in verdict::untested(document) {
            self.tagged("?", CYAN, &sentence);
        }
        self.cautions(cautions);
        self.blocks(&sections::main_figures(document));
    }

    fn cautions(&mut self, cautions: &[String]) {
        cautions.iter().for_each(|caution| self.tagged("!", YELLOW, caution));
    }

    /// Options that do not fit beside the name go below it.
    fn target(&mut self, target: &Target) {
        let options = target.options_that_matter();
        let name =
            verdict::kind(target).iter().fold(target.name(), |name, kind| name + "  " + kind);
        let whole = format!("{name}  {}", options.join(","));
        if self.legible(whole.trim_end()).width() <= self.width() || options.is_empty() {
            return self.line("", BOLD, whole.trim_end());
        }
        self.line("", BOLD, &name);
        let words: Vec<_> = options.iter().map(|option| self.legible(option)).collect();
        let lines = fill(&words, ",", self.width() - INDENT.len() - 1);
        for line in lines.join(",\n").lines() {
            self.line(INDENT, BOLD, line);
        }
    }

    fn cost(&mut self, document: &Document) {
        let run = &document.run;
        let (Some(seconds), Some(written)) = (run.seconds, run.written_bytes) else { return };
        if written == 0 && run.limits.is_some_and(|limits| limits.held_files == 0) {
            let seconds = units::seconds(seconds);
            return self.line("", "", &format!("{seconds}, read-only, nothing written"));
        }
        let litter = if run.left_behind.is_empty() { "all removed" } else { "NOT all removed" };
        let (seconds, written) = (units::seconds(seconds), units::bytes(written as f64));
        self.line("", "", &format!("{seconds}, {written} written, {litter}"));
    }

    fn verdicts(&mut self, document: &Document, shown: impl Fn(&Option<ByteString>) -> bool) {
        for (finding, summary) in verdict::distinct_findings(document) {
            if shown(&finding.target) {
                self.finding(finding, &summary);
            }
        }
        if let Some(sentence) = verdict::healthy(document, &shown) {
            self.tagged("OK", GREEN, &sentence);
        }
    }

    fn finding(&mut self, finding: &Finding, summary: &str) {
        let (word, colour) = match finding.severity {
            Severity::Slow => ("SLOW", RED),
            Severity::Warning | Severity::Unknown(_) => ("WARN", YELLOW),
            Severity::Note => ("NOTE", CYAN),
        };
        self.tagged(word, colour, &format!("{summary} [{}]", finding.id));
        if verdict::calls_for_action(finding) {
            self.wrapped("        Fix    ", &finding.marked_fix());
        }
        if let Some(proof) = &finding.proof {
            self.wrapped("        Tried  ", &verdict::tried(proof));
        }
    }

    fn blocks(&mut self, blocks: &[Block]) {
        let mut after_heading = false;
        for block in blocks {
            if !after_heading {
                self.gap();
            }
            after_heading = matches!(block, Block::Heading(_));
            match block {
                Block::Heading(text) => self.line("", BOLD, text),
                Block::Paragraph(text) => self.wrapped(INDENT, text),
                // To be pasted, so its bytes stay in any locale.
                Block::Verbatim(lines) => {
                    lines.iter().for_each(|line| self.text.extend(["    ", &printable(line), "\n"]))
                }
                Block::Table(table) => self.table(table),
            }
        }
    }

    fn table(&mut self, table: &Table) {
        let room = self.width() - INDENT.len();
        for line in table::lines(table, |it| self.legible(it), room, self.look.width.is_some()) {
            self.text.extend([if line.is_empty() { "" } else { INDENT }, &line, "\n"]);
        }
    }

    /// A verdict: a short word in the margin, and text beside it.
    fn tagged(&mut self, word: &str, colour: &str, text: &str) {
        let start = self.text.len() + INDENT.len();
        self.wrapped(&format!("{INDENT}{word:<6}"), text);
        let painted = self.painted(colour, word);
        self.text.replace_range(start..start + word.len(), &painted);
    }

    fn wrapped(&mut self, lead: &str, text: &str) {
        let hanging = " ".repeat(lead.len());
        let lines = wrap(&printable(text), self.width() - lead.len(), |prose| self.legible(prose));
        for (index, line) in lines.iter().enumerate() {
            self.text.extend([if index == 0 { lead } else { &hanging }, line, "\n"]);
        }
    }

    fn line(&mut self, lead: &str, colour: &str, text: &str) {
        let text = self.legible(text);
        let words: Vec<_> = text.split(' ').map(String::from).collect();
        let room = self.look.width.map_or(usize::MAX, |_| self.width() - lead.len());
        let lines = if text.width() <= room { vec![text] } else { fill(&words, " ", room) };
        for line in lines {
            let painted = self.painted(colour, &line);
            self.text.extend([lead, &painted, "\n"]);
        }
    }

    fn painted(&self, colour: &str, text: &str) -> String {
        if self.look.colour && !colour.is_empty() {
            format!("\x1b[{colour}m{text}\x1b[0m")
        } else {
            text.into()
        }
    }

    fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    fn finish(mut self) -> String {
        if self.text.ends_with("\n\n") {
            self.text.pop();
        }
        self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_of_options_is_wrapped_and_never_cut() {
        let options = "rw,relatime,vers=3,rsize=1048576,wsize=1048576,soft,nocto,nolock,proto=tcp,\
                       nconnect=4,timeo=50,nordirplus,lookupcache=none";
        let (fs_type, mount_options) = ("nfs".into(), format!("{options},addr=10.0.0.1"));
        let target = Target { path: "/mnt".into(), fs_type, mount_options, ..Target::default() };
        let page = verdict::mount_line(&target);
        assert_eq!(page, format!("/mnt on nfs ({})", options.replace(',', ", ")));

        let screen = render_all(
            &[Document { targets: vec![target], ..Document::default() }],
            Look { colour: false, width: None, is_utf8: true },
        );
        let header: Vec<_> = screen.lines().take(3).collect();
        assert!(header.iter().all(|line| line.width() <= USUAL_WIDTH), "{screen}");
        assert_eq!(header.concat().replace(INDENT, ""), format!("/mntnfs{options}"));
    }
}
