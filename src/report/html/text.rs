//! Sentences, paragraphs and tables.

use maud::{Markup, html};

use crate::report::blocks::{Align, Block, Table};
use crate::results::{Piece, pieces, printable};

pub fn sentence(text: &str) -> Markup {
    const SHORT: usize = 26;
    html! {
        @for piece in pieces(&printable(text)) {
            @match piece {
                Piece::Prose(words) => (words),
                // A long command scrolls, and so may be parted from the bracket before it.
                Piece::Code(code) if code.len() <= SHORT => code.short { (code) },
                Piece::Code(code) => code { (code) },
            }
        }
    }
}

pub fn blocks(blocks: &[Block]) -> Vec<Markup> {
    let block = |block: &Block| match block {
        Block::Heading(text) => html! { h3 { (printable(text)) } },
        Block::Paragraph(text) => html! { p { (sentence(text)) } },
        Block::Verbatim(lines) => html! { pre { @for line in lines { (printable(line)) "\n" } } },
        Block::Table(cells) => table(cells),
    };
    blocks.iter().map(block).collect()
}

fn table(table: &Table) -> Markup {
    /// A cell longer than this may wrap; shorter ones keep a table's rows on one line.
    const LONG: usize = 24;
    let is_figure = |column: usize| table.columns[column].1 == Align::Right;
    let mut order: Vec<usize> = (0..table.columns.len()).collect();
    // A terminal has the names last. On a phone that would put them out of sight.
    if order.last().is_some_and(|last| is_figure(0) && !is_figure(*last)) {
        order.rotate_right(1);
    }
    html! {
        div.scroll tabindex="0" {
            table {
                thead { tr {
                    @for &column in &order {
                        th.figure[is_figure(column)] scope="col" {
                            (printable(table.columns[column].0.trim()))
                        }
                    }
                } }
                tbody { @for row in &table.rows { tr {
                    @for &column in &order {
                        td.figure[is_figure(column)].long[row[column].len() > LONG] {
                            (printable(&row[column]))
                        }
                    }
                } } }
            }
        }
    }
}
