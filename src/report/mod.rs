//! Documents in, text out, and other tools' text in, documents out. Pure.

pub mod blocks;
pub mod compat;
pub mod csv;
pub mod html;
pub mod import;
pub mod markdown;
pub mod redact;
pub mod sections;
pub mod strace;
pub mod terminal;
