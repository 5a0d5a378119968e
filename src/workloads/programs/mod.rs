//! What programs do to make a change durable, for `check --for`. Each file follows the program's
//! own source, and `docs/fitness.md` says where.

mod etcd;
mod maildir;
mod postgres;

use serde::{Deserialize, Serialize};

pub use postgres::Method;

use super::Any;
use crate::measure::{Named, Outcome, Worker, Workload};
use crate::results::names;
use crate::scratch::Needs;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Routine {
    Etcd,
    Postgres(Method),
    Maildir,
}

impl From<Routine> for Any {
    fn from(routine: Routine) -> Self {
        Self::Program(routine)
    }
}

impl Named for Routine {
    fn name(&self) -> &'static str {
        match self {
            Self::Etcd => names::etcd::NAME,
            Self::Postgres(_) => names::postgres::NAME,
            Self::Maildir => names::maildir::NAME,
        }
    }
}

impl Workload for Routine {
    fn params(&self) -> crate::results::Params {
        match self {
            Self::Maildir => maildir::params(),
            _ => Default::default(),
        }
    }

    fn needs(&self, _workers: u32) -> Needs {
        match self {
            Self::Etcd => Needs::files(1, etcd::SEGMENT),
            Self::Postgres(_) => Needs::files(1, postgres::FILE),
            Self::Maildir => Needs::files(maildir::MESSAGES, maildir::MESSAGE),
        }
    }

    fn most_written(&self, workers: u32) -> u64 {
        match self {
            Self::Etcd => etcd::APPENDS * etcd::APPEND,
            Self::Postgres(_) => postgres::FILE + postgres::COMMITS * postgres::PAGE,
            Self::Maildir => self.needs(workers).bytes,
        }
    }

    fn phase_count(&self) -> u32 {
        1
    }

    fn run(&self, worker: &mut Worker) -> Outcome<()> {
        match self {
            Self::Etcd => etcd::run(worker),
            Self::Postgres(method) => postgres::run(worker, *method),
            Self::Maildir => maildir::run(worker),
        }
    }
}
