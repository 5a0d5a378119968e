//! Fits a table to the screen: paths lose their start, then text wraps, then columns move below.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::wrap::fill;
use crate::report::blocks::{Align, Table};

const GAP: &str = "  ";
/// No path or text is squeezed into less.
const NARROWEST: usize = 20;

struct Column {
    align: Align,
    has_paths: bool,
    width: usize,
    /// The title, then the rows.
    cells: Vec<String>,
}

/// Unless it `may_fold`, each row stays on one line, however wide.
pub fn lines(
    table: &Table,
    legible: impl Fn(&str) -> String,
    room: usize,
    may_fold: bool,
) -> Vec<String> {
    let column = |(index, (title, align)): (usize, &(String, Align))| {
        let cells = [title].into_iter().chain(table.rows.iter().map(|row| &row[index]));
        let cells: Vec<_> = cells.map(|cell| legible(cell)).collect();
        let has_paths = table.ends_in_paths && index + 1 == table.columns.len();
        Column {
            align: *align,
            has_paths,
            width: cells.iter().map(|it| it.width()).max().unwrap_or(0),
            cells,
        }
    };
    let mut columns: Vec<_> = table.columns.iter().enumerate().map(column).collect();
    squeeze(&mut columns, |it| it.has_paths, room);
    if may_fold {
        squeeze(&mut columns, |it| it.align == Align::Left, room);
    }
    let bands = bands(&columns, if may_fold { room } else { usize::MAX });
    let of_band = |band: &Vec<&Column>| -> Vec<String> {
        (0..=table.rows.len()).flat_map(|index| row(band, index)).collect()
    };
    bands.iter().map(of_band).collect::<Vec<_>>().join(&String::new())
}

fn total<'a>(columns: impl IntoIterator<Item = &'a Column>) -> usize {
    let spaced: usize = columns.into_iter().map(|column| column.width + GAP.len()).sum();
    spaced.saturating_sub(GAP.len())
}

/// Narrows the columns of one kind, the widest first.
fn squeeze(columns: &mut [Column], is_wanted: fn(&Column) -> bool, room: usize) {
    let mut excess = total(&*columns).saturating_sub(room);
    let mut alike: Vec<_> = columns.iter_mut().filter(|it| is_wanted(it)).collect();
    alike.sort_by_key(|column| std::cmp::Reverse(column.width));
    for column in alike {
        let words = column.cells.iter().flat_map(|cell| cell.split(' '));
        let longest_word = words.map(|word| word.width() + 1).max().filter(|_| !column.has_paths);
        let given = column.width.saturating_sub(NARROWEST.max(longest_word.unwrap_or(0)));
        column.width -= given.min(excess);
        excess -= given.min(excess);
    }
}

/// Runs of columns that fit, each with the one that names the rows.
fn bands(columns: &[Column], room: usize) -> Vec<Vec<&Column>> {
    let (first, last, figures) = match columns {
        [figures @ .., name] if columns[0].align == Align::Right && name.align != Align::Right => {
            (None, Some(name), figures)
        }
        [name, figures @ ..] => (Some(name), None, figures),
        [] => return Vec::new(),
    };
    let mut bands: Vec<Vec<&Column>> = vec![Vec::new()];
    // A column without a title, such as a spread, belongs to the one before it.
    for joined in figures.chunk_by(|_, next| next.cells[0].is_empty()) {
        let band = bands.last_mut().expect("there is one from the start");
        if band.is_empty()
            || total(band.iter().copied().chain(joined).chain(first.or(last))) <= room
        {
            band.extend(joined);
        } else {
            bands.push(joined.iter().collect());
        }
    }
    bands.into_iter().map(|band| first.into_iter().chain(band).chain(last).collect()).collect()
}

fn row(columns: &[&Column], index: usize) -> Vec<String> {
    let cells: Vec<_> = columns.iter().map(|column| column.fitted(index)).collect();
    let line = |depth: usize| {
        let padded = |(column, lines): (&&Column, &Vec<String>)| {
            let text = lines.get(depth).map_or("", String::as_str);
            let padding = " ".repeat(column.width.saturating_sub(text.width()));
            if column.align == Align::Right { padding + text } else { format!("{text}{padding}") }
        };
        columns.iter().zip(&cells).map(padded).collect::<Vec<_>>().join(GAP).trim_end().into()
    };
    (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(line).collect()
}

impl Column {
    fn fitted(&self, index: usize) -> Vec<String> {
        let cell = &self.cells[index];
        if cell.width() <= self.width {
            vec![cell.clone()]
        } else if self.has_paths {
            vec![tail(cell, self.width)]
        } else {
            // Indented, so that the rest of a cell is not taken for a row.
            let words = Vec::from_iter(cell.split(' ').map(String::from));
            let mut lines = fill(&words, " ", self.width - 1);
            lines.iter_mut().skip(1).for_each(|line| line.insert(0, ' '));
            lines
        }
    }
}

/// The end of a path, which tells most, within `width`.
fn tail(path: &str, width: usize) -> String {
    let mut used = "...".len();
    let fits = |(_, character): &(usize, char)| {
        used += character.width().unwrap_or(1);
        used <= width
    };
    let start = path.char_indices().rev().take_while(fits).last().map_or(path.len(), |it| it.0);
    format!("...{}", &path[start..])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(table: &Table, room: usize) -> String {
        lines(table, str::to_owned, room, true).join("\n")
    }

    #[test]
    fn a_path_keeps_as_much_of_its_end_as_fits() {
        let mut table = Table::new(["calls", "<file"]).ending_in_paths();
        table.row(["7".into(), "/mnt/projects/current/src/main.rs".into()]);
        assert!(drawn(&table, 40).ends_with("7  /mnt/projects/current/src/main.rs"));
        assert!(drawn(&table, 30).ends_with("7  .../current/src/main.rs"));
    }

    #[test]
    fn columns_that_do_not_fit_go_below_with_the_names() {
        let mut table = Table::new(["<phase", "rate", "<", "p99"]);
        table.row(["write", "10/s", "±2%", "1 ms"].map(String::from));
        assert_eq!(drawn(&table, 16), "phase  rate\nwrite  10/s  ±2%\n\nphase   p99\nwrite  1 ms");
    }
}
