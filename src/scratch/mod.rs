//! Make, reserve, mark and delete our own space. The only code that deletes trees.
