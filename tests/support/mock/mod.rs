//! One configurable FUSE filesystem.
