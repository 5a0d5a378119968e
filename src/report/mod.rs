//! Documents in, text out. Pure.

pub mod blocks;
pub mod csv;
pub mod html;
mod labels;
pub mod markdown;
mod plain;
pub mod prometheus;
pub mod redact;
pub mod sections;
pub mod terminal;
