//! A delivery to a maildir, as Dovecot makes it: a file is written and flushed in `tmp`, and
//! renamed into `new`, which is then flushed.

use crate::measure::{During, Outcome, Phase, Worker};
use crate::results::Params;
use crate::results::names::{Param, maildir, params};
use crate::workloads::files::{self, Contents};

pub const MESSAGES: u64 = 2000;
/// A short message with its headers.
pub const MESSAGE: u64 = 8192;

pub fn params() -> Params {
    params! { FILES => MESSAGES, FILE_SIZE => MESSAGE }
}

pub fn run(worker: &Worker) -> Outcome<()> {
    worker.once(|| {
        let area = worker.open(".")?;
        ["tmp", "new"].into_iter().try_for_each(|name| files::make_directory(&area, name))
    })?;
    let count = worker.part_of(worker.allowed(MESSAGES));
    let phase = Phase::new(maildir::DELIVER, count).defines(Param::FILES, 1).writes(true);
    worker.phase(phase, |meter| {
        let (tmp, new) = (worker.open("tmp")?, worker.open("new")?);
        let (mut names, mut contents) = (worker.names(), Contents::new(worker, 0, MESSAGE));
        meter.repeat(0..count, |index| {
            let name = names.get(index);
            let message = files::open(&tmp, name, files::NEW)?;
            contents.write(&message, index)?;
            files::fsync(&message)?;
            files::close(message)?;
            rustix::fs::renameat(&tmp, name, &new, name).during("rename")?;
            // Dovecot goes on where a directory cannot be flushed, as on SMB.
            match files::fdatasync(&new) {
                Err(failure) if failure.is_fatal() => Err(failure),
                _ => Ok(MESSAGE),
            }
        })
    })
}
