//! The place that one output goes to.

use std::fs::{self, OpenOptions};
use std::io::{self};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::fs::Access;

use super::file::{self, directory_of};
use super::{Format, print};
use crate::cli::status::say;
use crate::host::watchdog::{Unfinished, Watchdog};
use crate::results::{ByteString, Document};
use crate::sys::{signals, streams};

#[derive(Clone, PartialEq)]
pub enum Sink {
    Stdout,
    Stderr,
    /// A regular file, by its real path.
    File(PathBuf),
    /// A pipe, a terminal or another character device.
    Stream(PathBuf),
}

impl Sink {
    pub fn check(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Stdout);
        }
        let existing = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                if let Ok(link) = fs::read_link(path) {
                    return Self::check(&directory_of(path).join(link));
                }
                let name = path
                    .file_name()
                    .filter(|_| !path.as_os_str().as_encoded_bytes().ends_with(b"/"));
                let path = fs::canonicalize(directory_of(path))?.join(name.ok_or(error)?);
                return file::can_create(&path).map(|()| Self::File(path));
            }
            found => found?,
        };
        if existing.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        if existing.file_type().is_block_device() {
            return Err(io::Error::other("it is a block device"));
        }
        // A stream that is redirected to a file may have been opened to append.
        for (stream, sink) in
            [(rustix::stdio::stdout(), Self::Stdout), (rustix::stdio::stderr(), Self::Stderr)]
        {
            let is_it = |stat: rustix::fs::Stat| {
                (stat.st_dev, stat.st_ino) == (existing.dev(), existing.ino())
            };
            if rustix::fs::fstat(stream).is_ok_and(is_it) && path != Path::new("/dev/null") {
                return Ok(sink);
            }
        }
        rustix::fs::access(path, Access::WRITE_OK)?;
        Ok(if existing.is_file() {
            // A file that was passed as /dev/fd/N may have no name.
            Self::File(fs::canonicalize(path).unwrap_or(path.into()))
        } else {
            Self::Stream(path.into())
        })
    }

    /// What writing would replace.
    pub fn earlier(&self) -> io::Result<Vec<u8>> {
        match self {
            Self::File(path) => file::content(path),
            _ => Ok(Vec::new()),
        }
    }

    pub fn write(&self, format: Format, documents: Vec<Document>) -> Result<()> {
        let bytes = format.render(&documents).into_bytes();
        self.put(bytes, move |path, bytes| save(path, format, &documents, bytes))
    }

    /// Writes what a command has drawn itself.
    pub fn write_bytes(&self, format: Format, bytes: Vec<u8>) -> Result<()> {
        self.put(bytes, move |path, bytes| {
            earlier_of_ours(path, format, bytes)?;
            Ok(file::write(path, bytes)?)
        })
    }

    fn put(
        &self,
        bytes: Vec<u8>,
        save: impl Fn(&Path, &[u8]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let (path, written) = match self {
            Self::Stdout => return print(&bytes),
            Self::Stderr => {
                return streams::write_all(io::stderr(), &bytes)
                    .context("cannot write to standard error");
            }
            Self::File(path) => {
                let write = move |path: &Path| save(path, &bytes);
                (path, interruptibly(path, signals::LONG_GRACE, write))
            }
            Self::Stream(path) => {
                // Opening a named pipe waits for a reader.
                let open = |path: &Path| Ok(OpenOptions::new().write(true).open(path)?);
                let stream = interruptibly(path, signals::GRACE, open);
                (path, stream.and_then(|stream| Ok(streams::write_all(stream, &bytes)?)))
            }
        };
        written.with_context(|| format!("cannot write {}", ByteString::from(path)))
    }
}

/// Gives up on `action` if it still waits `grace` after a signal.
fn interruptibly<T: Send + 'static>(
    path: &Path,
    grace: Duration,
    action: impl Fn(&Path) -> Result<T> + Send + Sync + 'static,
) -> Result<T> {
    let action = Arc::new(action);
    let (shared, owned) = (action.clone(), path.to_owned());
    match Watchdog::until_a_signal(grace).run(move || shared(&owned), || (), Vec::new) {
        // A limit on threads must not cost the result.
        Err(Unfinished::NoThread(_)) => action(path),
        finished => finished?,
    }
}

/// Looks at the file again, since the user's command may have written there meanwhile.
fn earlier_of_ours(path: &Path, format: Format, bytes: &[u8]) -> Result<Vec<u8>> {
    let earlier = file::content(path)?;
    if !earlier.is_empty() && !format.wrote(&earlier) {
        let beside = ByteString::from(file::write_beside(path, bytes)?);
        bail!("something else was saved there during the run; the result is in {beside}");
    }
    Ok(earlier)
}

fn save(path: &Path, format: Format, documents: &[Document], bytes: &[u8]) -> Result<()> {
    let earlier = earlier_of_ours(path, format, bytes)?;
    let any_figures = |documents: &[Document]| documents.iter().any(Document::has_figures);
    // Monitoring must see that a run failed.
    let has_new = format == Format::Prometheus || (!bytes.is_empty() && any_figures(documents));
    let has_old = || {
        Document::all_from_json(&String::from_utf8_lossy(&earlier))
            .map_or(true, |old| any_figures(&old))
    };
    if !earlier.is_empty() && !has_new && has_old() {
        say(format_args!("nothing was measured, so {} is left as it was", ByteString::from(path)));
        return Ok(());
    }
    Ok(file::write(path, bytes)?)
}
