//! The output formats of bonnie++ and mdtest.
