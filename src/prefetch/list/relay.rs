//! Gives standard input to both the prefetcher and the command, which may want the list too.
//!
//! Either may read far ahead of the other, or never read, so neither waits for the other. It is a
//! process of its own: the command may outlive fswhy, and a list that is cut ends in half a name.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, PipeReader, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::Scope;

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender};
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;

use super::spawn;
use crate::sys::helper::{self, Channel, Helper};

pub const ROLE: &str = "relay";
const PROCESS_NAME: &CStr = c"boost-relay";
const PIECE_BYTES: usize = 64 * 1024;
/// Reading pauses while each reader has this much waiting.
const BYTES_AHEAD: usize = 4 * PIECE_BYTES;
/// Further behind, the prefetcher gets no more, and the command is waited for.
const MOST_BYTES_BEHIND: usize = 256 << 20;

/// A pipe that is filled from a queue.
struct Outlet {
    pipe: Arc<File>,
    pieces: Sender<Arc<[u8]>>,
    queued_bytes: Arc<AtomicUsize>,
}

/// Returns a copy of standard input for the prefetcher, and one for the command.
pub fn split_input() -> io::Result<[PipeReader; 2]> {
    let ((for_prefetcher, first), (for_command, second)) = (io::pipe()?, io::pipe()?);
    let setup = [first.as_raw_fd(), second.as_raw_fd()];
    let Helper { mut process, .. } = Helper::start(ROLE, &setup, |relay| {
        helper::pass(relay.current_dir("/").stdin(Stdio::inherit()), first.as_fd());
        helper::pass(relay, second.as_fd())
    })?;
    spawn(move || _ = process.wait())?;
    Ok([for_prefetcher, for_command])
}

/// Lasts until both readers have had everything, or have gone.
pub fn serve(mut parent: Channel) -> Result<()> {
    helper::outlive_parent(PROCESS_NAME)?;
    let [first, second] = parent.receive::<[RawFd; 2]>()?.map(helper::inherited);
    let pipes = [first?, second?];
    helper::close_other_inherited()?;
    std::thread::scope(|scope| {
        let (progress, woken) = crossbeam_channel::bounded(1);
        let outlets = pipes.map(|pipe| Some(Outlet::start(scope, pipe.into(), progress.clone())));
        drop(progress);
        copy_input(outlets, &woken);
    });
    Ok(())
}

fn copy_input(mut outlets: [Option<Outlet>; 2], woken: &Receiver<()>) {
    let (input, mut buffer) = (rustix::stdio::stdin(), vec![0; PIECE_BYTES]);
    while outlets.iter().any(Option::is_some) {
        let are_full = outlets.iter().flatten().all(|it| it.behind() >= BYTES_AHEAD)
            || outlets[1].as_ref().is_some_and(|command| command.behind() >= MOST_BYTES_BEHIND);
        if are_full && woken.recv().is_ok() {
            continue;
        }
        // A pipe with no reader reports an error, whatever is asked.
        let pipes = outlets.iter().flatten().map(|it| PollFd::new(&it.pipe, PollFlags::empty()));
        let mut events: Vec<_> = pipes.chain([PollFd::new(&input, PollFlags::IN)]).collect();
        _ = rustix::event::poll(&mut events, None);
        let happened: Vec<bool> = events.iter().map(|it| !it.revents().is_empty()).collect();
        let open = outlets.iter_mut().filter(|it| it.is_some());
        open.zip(&happened).filter(|(_, has_gone)| **has_gone).for_each(|(it, _)| *it = None);
        if happened.last() != Some(&true) {
            continue;
        }
        let piece: Arc<[u8]> = match rustix::io::read(input, &mut buffer[..]) {
            Err(Errno::INTR | Errno::AGAIN) => continue,
            Ok(0) | Err(_) => return,
            Ok(bytes) => buffer[..bytes].into(),
        };
        outlets[0].take_if(|prefetcher| prefetcher.behind() >= MOST_BYTES_BEHIND);
        outlets.iter().flatten().for_each(|it| it.send(&piece));
    }
}

impl Outlet {
    /// `progress` hears of each piece that has gone into the pipe.
    fn start<'s>(scope: &'s Scope<'s, '_>, pipe: File, progress: Sender<()>) -> Self {
        let (pipe, (pieces, queue)) = (Arc::new(pipe), crossbeam_channel::unbounded::<Arc<[u8]>>());
        let outlet = Self { pipe, pieces, queued_bytes: Arc::default() };
        let (pipe, queued_bytes) = (Arc::clone(&outlet.pipe), Arc::clone(&outlet.queued_bytes));
        scope.spawn(move || {
            // With no reader left, the rest fail at once, and so the queue empties all the same.
            for piece in queue {
                _ = (&*pipe).write_all(&piece);
                queued_bytes.fetch_sub(piece.len(), Relaxed);
                _ = progress.try_send(());
            }
        });
        outlet
    }

    fn send(&self, piece: &Arc<[u8]>) {
        self.queued_bytes.fetch_add(piece.len(), Relaxed);
        _ = self.pieces.send(Arc::clone(piece));
    }

    fn behind(&self) -> usize {
        self.queued_bytes.load(Relaxed)
    }
}
