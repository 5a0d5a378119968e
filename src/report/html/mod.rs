//! A report.

use crate::results::Document;

pub fn render(_documents: &[Document]) -> String {
    String::new()
}
