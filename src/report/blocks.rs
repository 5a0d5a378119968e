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
    /// Whether the last column holds paths, of which a narrow screen keeps the end.
    pub ends_in_paths: bool,
}

impl Table {
    /// Columns hold figures and align right, unless the title starts with `<`.
    pub fn new<T: AsRef<str>>(titles: impl IntoIterator<Item = T>) -> Self {
        let column = |title: T| match title.as_ref().strip_prefix('<') {
            Some(title) => (title.to_owned(), Align::Left),
            None => (title.as_ref().to_owned(), Align::Right),
        };
        Self {
            columns: titles.into_iter().map(column).collect(),
            rows: Vec::new(),
            ends_in_paths: false,
        }
    }

    pub fn ending_in_paths(self) -> Self {
        Self { ends_in_paths: true, ..self }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        let mut row: Vec<_> = cells.into_iter().collect();
        row.resize(self.columns.len(), String::new());
        self.rows.push(row);
    }

    /// Drops the columns in which no row has a figure.
    pub fn without_empty_columns(self) -> Self {
        self.keeping(|table, column| {
            table.rows.iter().any(|row| !row[column].is_empty() && row[column] != ABSENT)
        })
    }

    /// Drops the columns with these titles.
    pub fn without(self, titles: &[&str]) -> Self {
        self.keeping(|table, column| !titles.contains(&table.columns[column].0.as_str()))
    }

    fn keeping(mut self, is_kept: impl Fn(&Self, usize) -> bool) -> Self {
        for column in (0..self.columns.len()).rev() {
            if !is_kept(&self, column) {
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
