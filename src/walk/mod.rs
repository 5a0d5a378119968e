//! Readdirplus and directory read-ahead.
