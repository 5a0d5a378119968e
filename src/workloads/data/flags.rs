//! The flags of `fswhy bench data`.

use super::{Data, DataPhase};
use crate::measure::Outcome;
use crate::results::refuse;
use crate::results::units::{parse_positive_count, parse_positive_size};
use crate::workloads::queue::LARGEST_BLOCK;
use crate::workloads::{Any, Sweep};

const FEWEST_BLOCKS: u64 = 8;

/// Streaming, per-character I/O and seeks
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fswhy bench data /mnt/data --size 1g --verify
  fswhy bench data /mnt/data --direct --queue-depth 32 --phases read,seek
  fswhy bench data /mnt/nfs --size 100g --duration 10s --workers 4")]
pub struct Flags {
    /// Bytes in all, shared among the workers
    #[arg(long, value_parser = parse_positive_size, default_value = "256m")]
    size: u64,
    /// Bytes in each read and write; a list makes a sweep [default: 1m, and 4k for seeks]
    #[arg(long, value_name = "SIZE,...", value_delimiter = ',', value_parser = parse_positive_size)]
    block_size: Vec<u64>,
    /// Bytes in each seek, if not the block size
    #[arg(long, value_name = "SIZE", value_parser = parse_positive_size)]
    seek_size: Option<u64>,
    /// Seeks in all, at most one for each block
    #[arg(long, value_name = "N", value_parser = parse_positive_count, default_value = "16384")]
    seeks: u64,
    /// Write none of the seeks back
    #[arg(long)]
    read_only_seeks: bool,
    /// Bypass the page cache in the block and seek phases (O_DIRECT)
    #[arg(long)]
    direct: bool,
    /// Check every byte read, inside the timing
    #[arg(long)]
    verify: bool,
    /// Keep this many requests in flight for each worker, through io_uring
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=4096),
          conflicts_with = "stonewall")]
    queue_depth: Option<u32>,
    /// Run only these, and `write`, which makes their file
    #[arg(long, value_name = "PHASE,...", value_delimiter = ',', ignore_case = true)]
    phases: Vec<DataPhase>,
}

impl Sweep for Flags {
    fn workloads(&self) -> Outcome<Vec<Any>> {
        if self.block_size.is_empty() {
            return Ok(vec![self.workload(None, true)?]);
        }
        let sizes = self.block_size.iter().enumerate();
        sizes.map(|(index, &size)| self.workload(Some(size), index == 0)).collect()
    }
}

impl Flags {
    /// Phases that the block size does not touch run only with the first of a sweep.
    fn workload(&self, block_size: Option<u64>, is_first: bool) -> Outcome<Any> {
        let usual = Data::of_size(self.size);
        // A small file gets smaller blocks, so that there are enough to share and to time.
        let fitting = (1 << (self.size / FEWEST_BLOCKS).max(4096).ilog2()).min(self.size);
        let seek_size = self.seek_size.or(block_size).unwrap_or(usual.seek_size.min(self.size));
        let block_size = block_size.unwrap_or(usual.block_size.min(fitting));
        if block_size.max(seek_size) > self.size.min(LARGEST_BLOCK) {
            refuse!("a block may be no larger than --size, and at most 1g; lower --block-size");
        }
        let runs = |phase: &DataPhase| {
            let repeats = matches!(phase, DataPhase::Putc | DataPhase::Getc)
                || (*phase == DataPhase::Seek && self.seek_size.is_some());
            (self.phases.is_empty() || self.phases.contains(phase)) && (is_first || !repeats)
        };
        Ok(Any::from(Data {
            block_size,
            seek_size,
            seeks: self.seeks,
            seeks_write: !self.read_only_seeks,
            direct: self.direct,
            verify: self.verify,
            queue_depth: self.queue_depth,
            phases: usual.phases.iter().copied().filter(runs).collect(),
            ..usual
        }))
    }
}
