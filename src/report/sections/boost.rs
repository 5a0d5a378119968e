//! What `fswhy boost` fetched, in one line.

use crate::report::blocks::Block;
use crate::results::{Document, PauseReason, units};

pub fn blocks(document: &Document) -> Vec<Block> {
    line(document).map(|line| Block::Paragraph(format!("Boost {line}."))).into_iter().collect()
}

/// Counts only: the command ran once, so how much it gained is not known.
pub fn line(document: &Document) -> Option<String> {
    let boost = document.boost.as_ref()?;
    let fetched = boost.fetched.as_ref()?;
    let mut parts = Vec::new();
    // With a list, nothing is walked.
    if fetched.entries + fetched.directories > 0 || fetched.files == 0 {
        let entries = counted(fetched.entries, "entry", "entries");
        parts.push(format!(
            "{entries} in {}",
            counted(fetched.directories, "directory", "directories")
        ));
    }
    if fetched.files > 0 {
        let (bytes, files) = (fetched.bytes as f64, counted(fetched.files, "file", "files"));
        parts.push(format!("{} of {files}", units::bytes(bytes)));
    }
    let mut line = format!("fetched {}", parts.join(" and "));
    let requests = counted(fetched.waits, "request", "requests");
    line += &format!(" ({requests}, {})", units::seconds(boost.seconds));
    if fetched.paused_for(PauseReason::Cached) && fetched.waits * 100 < fetched.entries {
        line += "; they were cached already, so it stood by";
    }
    Some(line)
}

fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", units::count(count), if count == 1 { one } else { many })
}
