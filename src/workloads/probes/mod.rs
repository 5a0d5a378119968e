//! Small experiments that each tell one cause from another.
