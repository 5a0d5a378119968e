//! The work of bonnie++ and mdtest.
