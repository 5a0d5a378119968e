//! Measurements as tables: one layout for each experiment, and a plain one for the rest.

pub(super) mod cells;
mod dirops;
mod meta;
mod overview;
mod plain;
mod ranks;
mod readdir;

use crate::report::blocks::Block;
use crate::results::{Document, Measurement, grouped, names, unique};

/// Every figure, target by target.
pub fn blocks(document: &Document) -> Vec<Block> {
    let all = shown(document);
    let by_target = grouped(all.iter().copied(), |it| &it.target.path);
    let mut blocks = Vec::new();
    for (_, of_target) in &by_target {
        for (_, of_workload) in grouped(of_target.iter().copied(), |it| &it.workload) {
            let first = of_workload[0];
            let place = if by_target.len() > 1 {
                format!(" on {}", first.target.name())
            } else {
                String::new()
            };
            blocks.push(Block::Heading(format!(
                "{}{place}  {}",
                first.workload,
                cells::common(&of_workload)
            )));
            let imported = of_workload.iter().any(|it| it.cpu.is_none());
            blocks.extend(match first.workload.as_str() {
                names::meta::NAME if !imported => meta::blocks(&of_workload),
                names::dirops::NAME if !imported => dirops::blocks(&of_workload),
                names::readdir::NAME if !imported => readdir::blocks(&of_workload),
                _ => plain::blocks(&of_workload),
            });
        }
    }
    blocks.extend(ranks::blocks(document));
    blocks
}

/// For a screen: a check-up's main figures alone, and none where targets stand side by side.
pub fn main_blocks(document: &Document) -> Vec<Block> {
    let all = shown(document);
    let on_several = all.iter().any(|it| it.target.path != all[0].target.path);
    if on_several && unique(all.iter().map(|it| &it.id)).len() < all.len() {
        Vec::new()
    } else if (document.run.command == "check" || document.run.limits.is_some()) && !on_several {
        overview::of_check_up(&all)
    } else {
        blocks(document)
    }
}

/// `bench tools`, `bench load`, `profile --prove` and a lab's command have sections of their own.
fn shown(document: &Document) -> Vec<&Measurement> {
    let elsewhere = [names::tools::NAME, names::prove::NAME, names::lab::NAME, names::load::NAME];
    document.measurements.iter().filter(|it| !elsewhere.contains(&it.workload.as_str())).collect()
}
