//! Reads the logs and tables of strace.
