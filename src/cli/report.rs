//! `fswhy report`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

use super::output::{OutputFlags, Screen};
use crate::jobs::load::load_all;
use crate::results::{ByteString, Document, refuse, unique};

const EXAMPLES: &str = "\
Examples:
  fswhy report run.json                            the screen again
  fswhy report nfs.json ssd.json --html both.html  side by side, with charts
  fswhy report run.json --redact --markdown        for a public ticket
  fswhy report strace.log                          from strace -f -T -y -o strace.log CMD
  fswhy report bonnie.csv --json bonnie.json       convert old results";

/// Show saved results, or turn them into a page, Markdown or CSV
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// fswhy JSON; the output of fio, IOR, IO500, mdtest, bonnie++, Bonnie or strace; or two
    /// copies of /proc/self/mountstats. - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn run(args: Args) -> Result<ExitCode> {
    refuse_to_lose(&args.files, &args.output)?;
    let outputs = args.output.prepare()?;
    let mut loaded: Vec<_> = args.files.iter().zip(load_all(&args.files)?).collect();
    loaded.retain(|(_, documents)| !documents.is_empty());
    // Side by side, results need names. A file's name may give away what --redact hides.
    if loaded.len() > 1 && !args.output.redact {
        let names_differ = unique(loaded.iter().map(|it| it.0.file_name())).len() == loaded.len();
        for (path, documents) in &mut loaded {
            let name = path.file_name().filter(|_| names_differ).unwrap_or(path.as_os_str());
            for document in documents {
                document.run.label.get_or_insert_with(|| ByteString::from(name).to_string());
            }
        }
    }
    let mut documents: Vec<Document> = loaded.into_iter().flat_map(|it| it.1).collect();
    match (args.output.label, documents.as_mut_slice()) {
        (None, _) => {}
        (label, [only]) => only.run.label = label,
        (_, all) => refuse!("--label names one result, and there are {}; leave it out", all.len()),
    }
    outputs.refuse_to_replace_other_runs(&documents)?;
    outputs.publish(&mut documents, Screen::Stdout)?;
    Ok(ExitCode::SUCCESS)
}

/// Refuses an output that would replace an input, and standard input given twice.
pub fn refuse_to_lose(inputs: &[PathBuf], output: &OutputFlags) -> Result<()> {
    let is_stream = |path: &Path| path == Path::new("-");
    if inputs.iter().filter(|path| is_stream(path)).count() > 1 {
        refuse!("standard input can be read only once; give the other result as a file");
    }
    let identity = |path: &Path| {
        let file = fs::metadata(path).ok().filter(|file| file.is_file() && !is_stream(path))?;
        Some((file.dev(), file.ino()))
    };
    let redirected =
        rustix::fs::fstat(std::io::stdin()).ok().map(|file| (file.st_dev, file.st_ino));
    let source = |path: &PathBuf| if is_stream(path) { redirected } else { identity(path) };
    let read: Vec<_> = inputs.iter().filter_map(source).collect();
    for path in [&output.json, &output.csv, &output.html, &output.markdown].into_iter().flatten() {
        if identity(path).is_some_and(|written| read.contains(&written)) {
            refuse!("{} is also an input; write the output elsewhere", ByteString::from(path));
        }
    }
    Ok(())
}
