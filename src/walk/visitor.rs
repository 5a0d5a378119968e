//! How a walk hands over what it finds.

use std::os::fd::BorrowedFd;

use super::{Entry, Error, Place};

/// What to do after an entry or an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flow {
    /// Go on.
    Continue,
    /// Go on, but do not enter this directory.
    Prune,
    /// End the walk. Other threads may still deliver the entry that they are fetching.
    Stop,
}

/// Whether an entry is worth fetching.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Selection {
    /// Fetch it and deliver it.
    Take,
    /// Do not deliver it, but enter it if it is a directory.
    Pass,
    /// Neither deliver it nor enter it.
    Prune,
}

/// Receives entries on one of a walk's threads.
///
/// ```
/// use std::path::PathBuf;
/// use fswhy::walk::{Entry, Error, Fields, Flow, Selection, Visitor, Walk};
///
/// #[derive(Default)]
/// struct EmptyLogs(Vec<PathBuf>, Vec<Error>);
///
/// impl Visitor for EmptyLogs {
///     fn select(&mut self, entry: &Entry<'_>) -> Selection {
///         match entry.path().extension() {
///             _ if entry.name() == ".git" => Selection::Prune,
///             Some(extension) if extension == "log" => Selection::Take,
///             _ => Selection::Pass,
///         }
///     }
///
///     fn entry(&mut self, entry: &Entry<'_>) -> Flow {
///         if entry.size() == Some(0) {
///             self.0.push(entry.path().into());
///         }
///         Flow::Continue
///     }
///
///     fn error(&mut self, error: Error) -> Flow {
///         self.1.push(error);
///         Flow::Continue
///     }
/// }
///
/// # let tree = tempfile::tempdir()?;
/// # for name in ["a.log", "b.txt"] { std::fs::write(tree.path().join(name), "")?; }
/// let visitors = Walk::new(tree.path()).fields(Fields::SIZE).visit(EmptyLogs::default);
/// let logs: Vec<_> = visitors.into_iter().flat_map(|visitor| visitor.0).collect();
/// assert_eq!(logs, [tree.path().join("a.log")]);
/// # Ok::<(), std::io::Error>(())
/// ```
pub trait Visitor: Send {
    /// Judges an entry by what the listing told: it has no attributes yet, and its kind may be
    /// [`Unknown`](super::Kind::Unknown).
    fn select(&mut self, _entry: &Entry<'_>) -> Selection {
        Selection::Take
    }

    /// Receives an entry. A directory comes before anything in it; there is no other order.
    fn entry(&mut self, entry: &Entry<'_>) -> Flow;

    /// Hears of a mount point that the walk stays out of, even if it is not to be delivered.
    fn boundary(&mut self, _entry: &Entry<'_>) {}

    /// Receives a failure.
    fn error(&mut self, error: Error) -> Flow;

    /// Follows every batch of up to a few hundred entries, before any directory among them is
    /// entered. This is the time to pass on buffered output.
    fn flush(&mut self) -> Flow {
        Flow::Continue
    }
}

/// A directory that has been listed to its end.
pub(crate) struct Listed<'a> {
    pub place: Place,
    pub descriptor: BorrowedFd<'a>,
    /// Without `.` and `..`.
    pub entries: u64,
    pub name_bytes: u64,
    /// Whether it is the top of a mount.
    pub is_mount_point: bool,
}

/// A closure that all threads share.
pub(super) struct Shared<'a, F>(pub &'a F);

impl<F: Fn(Result<&Entry<'_>, Error>) -> Flow + Sync> Visitor for Shared<'_, F> {
    fn entry(&mut self, entry: &Entry<'_>) -> Flow {
        self.0(Ok(entry))
    }

    fn error(&mut self, error: Error) -> Flow {
        self.0(Err(error))
    }
}
