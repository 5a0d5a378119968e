//! bonnie++'s flags.

use std::path::PathBuf;

use crate::cli::compat::{Ours, scaled, within};
use crate::workloads::compat::bonnie::{Cue, FileKind};

const USUAL_CHUNK: u64 = 8192;
const MOST_MEBIBYTES: u64 = 1 << 36;

/// The flags, work and output of bonnie++
#[derive(clap::Parser)]
#[command(bin_name = "fswhy bonnie++", args_override_self = true, max_term_width = 100)]
#[command(allow_negative_numbers = true)]
#[command(mut_arg("quiet", |flag| flag.help("No progress, and the text report on standard error, so that standard output is CSV")))]
#[command(after_help = "Examples:
  fswhy bonnie++ -d /mnt/data -s 512
  fswhy bonnie++ -d /mnt/data -s 8g:64k -n 128:4096:0:16 -f -u nobody --html run.html
  fswhy bonnie++ -d /mnt/data -q -x 3 | bon_csv2html > runs.html")]
pub struct Flags {
    /// Where to work
    #[arg(short = 'd', value_name = "DIR", default_value = ".")]
    pub directory: PathBuf,
    /// Data tests: MiB (or g, t), 0 for none; chunk in bytes [default: twice the memory:8192:8192:5]
    #[arg(short = 's', value_name = "SIZE[:CHUNK[:SEEKS[:SEEKERS]]]", value_parser = data_sizes)]
    pub data: Option<DataSizes>,
    /// File tests: files in units of 1024, 0 for none; sizes in bytes, MAX -1 for hard links and -2 for symlinks
    #[arg(short = 'n', value_name = "NUMBER[:MAX[:MIN[:DIRS[:CHUNK]]]]", value_parser = file_sizes, default_value = "16")]
    pub files: FileSizes,
    /// Size of the per-character tests; alone, leave them out
    #[arg(short = 'f', value_name = "MiB", value_parser = mebibytes, num_args = 0..=1, default_missing_value = "0", default_value = "3")]
    pub character_mebibytes: u64,
    /// The machine's memory, for the default size [default: detected]
    #[arg(short = 'r', value_name = "MiB", value_parser = mebibytes)]
    pub memory_mebibytes: Option<u64>,
    /// The name in the report [default: the host name]
    #[arg(short = 'm', value_name = "NAME", value_parser = name)]
    pub name: Option<String>,
    /// Run this many times, and print only CSV
    #[arg(short = 'x', value_name = "N", value_parser = clap::value_parser!(u64).range(1..=100_000))]
    pub runs: Option<u64>,
    /// Run as this user
    #[arg(short = 'u', value_name = "USER[:GROUP]")]
    pub user: Option<String>,
    /// Run in this group
    #[arg(short = 'g', value_name = "GROUP")]
    pub group: Option<String>,
    /// fsync after each create, delete and seek that writes
    #[arg(short = 'b')]
    pub flushes_each: bool,
    /// Move blocks with O_DIRECT
    #[arg(short = 'D')]
    pub direct: bool,
    /// Fills the concurrency field; as in bonnie++ 2.00, one stream runs
    #[arg(short = 'c', value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=200))]
    pub concurrency: u64,
    /// Make the semaphore at which N runs with `-y s` meet, and exit; -1 removes it
    #[arg(short = 'p', value_name = "N", value_parser = clap::value_parser!(i16).range(-1..=10_000), conflicts_with = "cue")]
    pub parties: Option<i16>,
    /// Before each phase, wait at the semaphore (s) or at a prompt (p)
    #[arg(short = 'y', value_name = "s|p", value_parser = cue)]
    pub cue: Option<Cue>,
    /// Seed of names, offsets and data [default: random]
    #[arg(short = 'z', value_name = "N")]
    pub seed: Option<u64>,
    /// Take that seed from a file of random bytes
    #[arg(short = 'Z', value_name = "FILE", conflicts_with = "seed")]
    pub random_file: Option<PathBuf>,
    #[command(flatten)]
    pub(in crate::cli::compat) ours: Ours,
}

#[derive(Clone, Copy)]
pub struct DataSizes {
    pub mebibytes: u64,
    pub chunk: u64,
    pub seeks: u64,
    pub seekers: u32,
}

#[derive(Clone, Copy)]
pub struct FileSizes {
    pub files: u64,
    pub kind: FileKind,
    pub directories: u64,
    pub chunk: u64,
}

impl DataSizes {
    pub fn usual(mebibytes: u64) -> Self {
        Self { mebibytes, chunk: USUAL_CHUNK, seeks: 8192, seekers: 5 }
    }
}

/// As in bonnie++, an empty field is passed over and the next takes its place.
fn fields<const COUNT: usize>(text: &str) -> Result<[Option<&str>; COUNT], String> {
    let mut given = text.split(':').filter(|field| !field.is_empty());
    let fields = std::array::from_fn(|_| given.next());
    given.next().map_or(Ok(fields), |_| Err(format!("it has more than {COUNT} fields")))
}

fn mebibytes(text: &str) -> Result<u64, String> {
    let number = scaled(text.strip_suffix(['m', 'M']).unwrap_or(text), "gt")?;
    within(number, 0..=MOST_MEBIBYTES, "a size in MiB")
}

fn chunk(field: Option<&str>) -> Result<u64, String> {
    let bytes = field.map_or(Ok(USUAL_CHUNK as i64), |text| scaled(text, "km"))?;
    let bytes = within(bytes, 256..=1 << 20, "the chunk")?;
    bytes.is_power_of_two().then_some(bytes).ok_or("the chunk must be a power of two".into())
}

fn data_sizes(text: &str) -> Result<DataSizes, String> {
    let [size, chunk_size, seeks, seekers] = fields(text)?;
    let usual = DataSizes::usual(mebibytes(size.unwrap_or_default())?);
    let count = |field: Option<&str>, usual, most, what| {
        field.map_or(Ok(usual), |text| within(scaled(text, "")?, 1..=most, what))
    };
    Ok(DataSizes {
        chunk: chunk(chunk_size)?,
        seeks: count(seeks, usual.seeks, 1 << 30, "the seeks")?,
        seekers: count(seekers, usual.seekers.into(), 1024, "the seekers")? as u32,
        ..usual
    })
}

fn file_sizes(text: &str) -> Result<FileSizes, String> {
    let [number, largest, smallest, directories, chunk_size] = fields(text)?;
    let files = 1024 * within(scaled(number.unwrap_or_default(), "")?, 0..=1 << 20, "the number")?;
    let size = |field: Option<&str>| scaled(field.unwrap_or("0"), "kmg");
    let kind = match size(largest)? {
        -1 => FileKind::HardLink,
        -2 => FileKind::Symlink,
        largest => {
            let max_size = within(largest, 0..=1 << 32, "the largest size")?;
            let min_size = within(size(smallest)?, 0..=max_size, "the smallest size")?;
            FileKind::Regular { min_size, max_size }
        }
    };
    let most_directories = if files == 0 { 99_999 } else { files.min(99_999) };
    let directories = scaled(directories.unwrap_or("1"), "")?;
    let directories = within(directories, 0..=most_directories, "the directories")?.max(1);
    Ok(FileSizes { files, kind, directories, chunk: chunk(chunk_size)? })
}

/// The CSV has no quoting, and goes into spreadsheets and web pages.
fn name(text: &str) -> Result<String, String> {
    let breaks = |letter: char| letter.is_control() || ",\"<>".contains(letter);
    if text.contains(breaks) || text.starts_with(['=', '+', '-', '@']) || text.len() > 255 {
        return Err("bonnie++'s CSV has no quoting, so a name may not hold , \" < > or a control \
                    character, start with = + - @, or pass 255 bytes"
            .into());
    }
    Ok(text.into())
}

fn cue(text: &str) -> Result<Cue, String> {
    match text.chars().next() {
        Some('s') => Ok(Cue::Semaphore),
        Some('p') => Ok(Cue::Prompt),
        _ => Err("give s for the semaphore, or p for a prompt".into()),
    }
}
