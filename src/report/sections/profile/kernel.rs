//! The flat profile of the kernel.

use crate::report::blocks::{Block, Table, cell};
use crate::results::units::{count, percent, seconds};
use crate::results::{KernelProfile, Profile};

const ROWS: usize = 15;

pub fn blocks(profile: &Profile) -> Vec<Block> {
    let Some(kernel) = &profile.kernel else { return Vec::new() };
    let whole = kernel.functions.iter().map(|function| function.self_seconds).sum::<f64>();
    let share = |time: f64| cell((whole > 0.0).then(|| time / whole), percent);
    let mut parts = Table::new(["share", "total", "<subsystem"]);
    for part in &kernel.subsystems {
        parts.row([share(part.seconds), seconds(part.seconds), part.name.clone()]);
    }
    let heading = format!("Kernel functions, from {} samples", count(kernel.samples));
    let mut blocks = vec![Block::Heading(heading), Block::Table(functions(kernel, share))];
    let counted = kernel.functions.iter().filter_map(|function| function.counted_seconds);
    if let Some(longest) = counted.reduce(f64::max) {
        blocks.push(Block::Paragraph(format!(
            "Calls are counted from when a function proved hot: at most the last {}.",
            seconds(longest)
        )));
    }
    blocks.extend([Block::Heading("By subsystem".into()), Block::Table(parts)]);
    blocks
}

fn functions(kernel: &KernelProfile, share: impl Fn(f64) -> String) -> Table {
    let mut table = Table::new(["share", "cumulative", "self", "calls", "per call", "<function"]);
    let mut cumulative = 0.0;
    for (rank, function) in kernel.functions.iter().enumerate() {
        cumulative += function.self_seconds;
        if rank < ROWS
            || function.calls.is_some()
            || ["[user]", "[idle]"].contains(&&*function.name)
        {
            table.row([
                share(function.self_seconds),
                seconds(cumulative),
                seconds(function.self_seconds),
                cell(function.calls, count),
                cell(function.seconds_per_call, seconds),
                function.name.clone(),
            ]);
        }
    }
    table.ending_in_paths().without_empty_columns()
}
