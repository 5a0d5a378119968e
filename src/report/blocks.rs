//! What a report says, apart from how it looks. The terminal, Markdown and HTML all draw these,
//! and each escapes the text for its own medium.

pub enum Block {
    Heading(String),
    Paragraph(String),
    /// Lines whose spacing matters, such as commands to paste.
    Verbatim(Vec<String>),
    Table(Table),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Align {
    Left,
    Right,
}

pub struct Table {
    pub columns: Vec<(String, Align)>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// Columns hold figures and align right, unless the title starts with `<`.
    pub fn new<T: AsRef<str>>(titles: impl IntoIterator<Item = T>) -> Self {
        let column = |title: T| match title.as_ref().strip_prefix('<') {
            Some(title) => (title.to_owned(), Align::Left),
            None => (title.as_ref().to_owned(), Align::Right),
        };
        Self { columns: titles.into_iter().map(column).collect(), rows: Vec::new() }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        let mut row: Vec<_> = cells.into_iter().collect();
        row.resize(self.columns.len(), String::new());
        self.rows.push(row);
    }

    /// Drops the columns in which no row has a figure.
    pub fn without_empty_columns(mut self) -> Self {
        for column in (0..self.columns.len()).rev() {
            if self.rows.iter().all(|row| row[column].is_empty() || row[column] == ABSENT) {
                self.columns.remove(column);
                self.rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        self
    }
}

/// Stands for a figure that was not measured.
pub const ABSENT: &str = "-";

/// A figure in words, or [`ABSENT`].
pub fn cell<T>(figure: Option<T>, words: impl FnOnce(T) -> String) -> String {
    figure.map_or_else(|| ABSENT.into(), words)
}
