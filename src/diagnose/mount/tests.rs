//! Rules on made-up documents.
