//! Small real filesystems in a private mount namespace.
