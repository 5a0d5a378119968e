//! Format versions: reading and writing saved documents.

use super::Document;

/// The format version that this release writes.
pub const FORMAT: u32 = 1;

/// Why a saved document could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// It is not a valid document.
    #[error("{0}")]
    Invalid(String),
}

impl Document {
    /// Reads a saved document of this format version or an older one.
    pub fn from_json(json: &[u8]) -> Result<Self, ReadError> {
        serde_json::from_slice(json).map_err(|error| ReadError::Invalid(error.to_string()))
    }

    /// The document as one line of JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every map in a document has string keys") + "\n"
    }
}
