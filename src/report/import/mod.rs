//! Reads the results of other tools.
