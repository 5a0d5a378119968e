//! The flags of `fswhy bench load`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PathBufValueParser, TypedValueParser};

use super::{Flush, FlushCall, Load};
use crate::measure::Outcome;
use crate::results::units::{parse_duration, parse_positive_count, parse_positive_size};
use crate::results::{ByteString, refuse, unique};
use crate::workloads::queue::LARGEST_BLOCK;
use crate::workloads::{Any, Sweep};

const USUAL_SIZE: u64 = 256 << 20;
const USUAL_READ_PERCENT: u8 = 70;

/// A steady mix of reads, writes and flushes, at random offsets
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fswhy bench load /mnt/data --direct --queue-depth 1,4,16,64 --html load.html
  fswhy bench load /mnt/data --read-percent 0 --flush-every 8 --flush fdatasync
  fswhy bench load /mnt/data --direct --rate 2000 --duration 1m --csv load.csv
  fswhy bench load --file /mnt/data/big.img --direct --block-size 4k,64k")]
pub struct Flags {
    /// The share of requests that read; the rest write [default: 70; with --file, 100]
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    read_percent: Option<u8>,
    /// Bytes in each request; a list makes a sweep
    #[arg(long, value_name = "SIZE,...", value_delimiter = ',', value_parser = parse_positive_size,
          default_value = "4k")]
    block_size: Vec<u64>,
    /// Requests in flight for each worker; a list makes a sweep, and names its knee
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "1",
          value_parser = clap::value_parser!(u32).range(1..=4096))]
    queue_depth: Vec<u32>,
    /// Bytes that the requests range over [default: 256m; with --file, all of it]
    #[arg(long, value_parser = parse_positive_size)]
    size: Option<u64>,
    /// Bypass the page cache (O_DIRECT)
    #[arg(long)]
    direct: bool,
    /// Run each load for this long, uncounted, before --duration begins
    #[arg(long, value_name = "TIME", value_parser = parse_duration, default_value = "0s")]
    warm_up: Duration,
    /// Flush after every N writes of a worker [default: never; with --flush, 1]
    #[arg(long, value_name = "N", value_parser = parse_positive_count)]
    flush_every: Option<u64>,
    /// How to flush [default: fsync]
    #[arg(long, value_name = "CALL", ignore_case = true)]
    flush: Option<FlushCall>,
    /// Reads and writes a second, in all; latency then counts from when each was due
    #[arg(long, value_name = "N", value_parser = parse_rate)]
    rate: Option<u64>,
    /// Read this existing file, and write nothing; DIR is then not needed
    #[arg(long, value_name = "FILE", conflicts_with_all = ["flush", "flush_every"],
          value_parser = PathBufValueParser::new().try_map(resolve))]
    file: Option<PathBuf>,
}

fn parse_percent(text: &str) -> Result<u8, &'static str> {
    let percent = text.trim().trim_end_matches('%').parse().ok();
    percent.filter(|it| *it <= 100).ok_or("write a whole number from 0 to 100")
}

fn parse_rate(text: &str) -> Result<u64, String> {
    parse_positive_count(text.trim().trim_end_matches("/s"))
}

/// A link may lead to another filesystem. Anything but a file, a device above all, is never opened.
fn resolve(path: PathBuf) -> Result<PathBuf, String> {
    let path = path.canonicalize().map_err(|error| error.to_string())?;
    path.is_file().then_some(path).ok_or_else(|| "not a regular file".into())
}

impl Sweep for Flags {
    fn workloads(&self) -> Outcome<Vec<Any>> {
        let (usual_size, usual_percent) = match self.file {
            Some(_) => (u64::MAX, 100),
            None => (USUAL_SIZE, USUAL_READ_PERCENT),
        };
        let read_percent = self.read_percent.unwrap_or(usual_percent);
        let flush = (self.flush.is_some() || self.flush_every.is_some()).then(|| Flush {
            call: self.flush.unwrap_or(FlushCall::Fsync),
            every: self.flush_every.unwrap_or(1),
        });
        if self.file.is_some() && read_percent < 100 {
            refuse!("--file is never written; leave out --read-percent, or leave out --file");
        }
        if flush.is_some() && read_percent == 100 {
            refuse!("with --read-percent 100 there is nothing to flush; lower it");
        }
        if self.block_size.iter().any(|size| *size > LARGEST_BLOCK) {
            refuse!("a block may be at most 1g; lower --block-size");
        }
        let load = |block_size, queue_depth| Load {
            size: self.size.unwrap_or(usual_size),
            block_size,
            queue_depth,
            read_percent,
            direct: self.direct,
            warm_up: self.warm_up,
            flush,
            rate: self.rate,
            file: self.file.as_deref().map(ByteString::from),
            is_in_memory: false,
        };
        let depths = unique(&self.queue_depth);
        let of_size = |&size| depths.iter().map(move |&&depth| load(size, depth).into());
        Ok(unique(&self.block_size).into_iter().flat_map(of_size).collect())
    }

    fn usual_duration(&self) -> Option<Duration> {
        Some(Duration::from_secs(5))
    }

    fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }
}
