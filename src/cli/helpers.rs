//! Every role in which fswhy starts itself as a helper process.

use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::compat::mdtest::workload::Mdtest;
use crate::lab::disk;
use crate::measure::team;
use crate::prefetch::list::relay;
use crate::prefetch::open_ahead::guardian;
use crate::prefetch::prefetcher;
use crate::sys::helper::Channel;
use crate::workloads::Any;

pub fn serve(role: &str, parent: Channel) -> Result<ExitCode> {
    match role {
        disk::ROLE => disk::serve(parent)?,
        prefetcher::ROLE => prefetcher::serve(parent)?,
        guardian::ROLE => guardian::serve(parent)?,
        relay::ROLE => relay::serve(parent)?,
        _ if role == team::role::<Any>() => team::serve::<Any>(parent)?,
        _ if role == team::role::<Mdtest>() => team::serve::<Mdtest>(parent)?,
        _ => bail!("there is no helper called {role}"),
    }
    Ok(ExitCode::SUCCESS)
}
