//! Reads files of results, ours or another tool's.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::diagnose::imported::{diagnose_log, diagnose_mountstats};
use crate::import::{self, Contents, Kind, mountstats};
use crate::results::{ByteString, Document, LARGEST_DOCUMENT, ReadError, decoded};

/// A file is recognised by this much of its start.
const HEAD_BYTES: u64 = 1 << 20;
const COMPRESSED: [&[u8]; 5] = [b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh", b"PK\x03"];

/// The documents in the file at `path`; `-` is standard input.
pub(crate) fn load(path: &Path) -> Result<Vec<Document>> {
    Ok(load_all(&[path.into()])?.pop().unwrap_or_default())
}

/// The documents of each file. Snapshots of mountstats are joined, under the last that has any.
pub(crate) fn load_all(paths: &[PathBuf]) -> Result<Vec<Vec<Document>>> {
    let failure = |path: &Path| format!("cannot read {}", ByteString::from(path));
    let (mut all, mut snapshots, mut last) = (Vec::new(), Vec::new(), None);
    for path in paths {
        let contents = open(path).and_then(read).with_context(|| failure(path))?;
        if !contents.snapshots.is_empty() {
            last = Some(all.len());
        }
        snapshots.extend(contents.snapshots);
        all.push(contents.documents);
    }
    if let Some(last) = last {
        let mut joined =
            mountstats::documents(&snapshots).with_context(|| failure(&paths[last]))?;
        joined.iter_mut().for_each(diagnose_mountstats);
        all[last].extend(joined);
    }
    all.iter_mut().flatten().for_each(Document::hide_credentials);
    Ok(all)
}

fn open(path: &Path) -> Result<File> {
    Ok(match path == Path::new("-") {
        true => io::stdin().as_fd().try_clone_to_owned()?.into(),
        false => File::open(path)?,
    })
}

fn read(file: File) -> Result<Contents> {
    let (length, mut file) = (file.metadata()?.len(), BufReader::new(file));
    let start = file.fill_buf()?;
    if COMPRESSED.iter().any(|magic| start.starts_with(magic)) {
        bail!("it is compressed, or a spreadsheet; unpack it, or save it as CSV");
    }
    let (mut rest, mut bytes) = (decoded(file), Vec::new());
    rest.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes)?;
    let (head, whole) = (String::from_utf8_lossy(&bytes), bytes.as_slice().chain(rest));
    let mut contents = match Kind::of(&head) {
        Kind::Log(log) => {
            Contents { logs: log.read(BufReader::new(whole))?, ..Contents::default() }
        }
        _ if length > LARGEST_DOCUMENT => bail!(ReadError::Oversized),
        Kind::Unknown => bail!(import::unrecognised(&head)),
        Kind::Results => match io::read_to_string(whole.take(LARGEST_DOCUMENT + 1))? {
            text if text.len() as u64 > LARGEST_DOCUMENT => bail!(ReadError::Oversized),
            text => import::read(&text)?,
        },
    };
    for mut log in contents.logs.drain(..) {
        diagnose_log(&mut log);
        contents.documents.push(log);
    }
    Ok(contents)
}
