//! Where a command is likely to begin.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// The command's words that are tried as directories.
const MOST_WORDS: usize = 16;
/// For these, `-C` names the directory in which the later words start, and no tree to walk.
const MOVE_WITH_C: [&str; 2] = ["tar", "git"];

/// The directories that the command names, or else the one that it starts in. `locate` gives the
/// path from the root of an absolute one.
pub fn named_directories(
    words: &[PathBuf],
    working_directory: &Path,
    locate: impl Fn(&Path) -> Option<PathBuf>,
    is_directory: impl Fn(&Path) -> bool,
) -> Vec<PathBuf> {
    let (operands, last_base) = operands(words, working_directory);
    let operands = operands.iter().filter_map(|path| locate(&normalize(path)));
    let mut named: Vec<_> = operands.take(MOST_WORDS).filter(|path| is_directory(path)).collect();
    named.dedup();
    if named.is_empty() {
        named.extend(locate(&normalize(&last_base)));
    }
    named
}

/// The words that are no options, as absolute paths, and the directory in which the last ones start.
fn operands(words: &[PathBuf], working_directory: &Path) -> (Vec<PathBuf>, PathBuf) {
    let (mut operands, mut base) = (Vec::new(), working_directory.to_owned());
    let (mut may_move, mut is_moving) = (false, false);
    for (index, word) in words.iter().enumerate() {
        let bytes = word.as_os_str().as_bytes();
        let attached = bytes.strip_prefix(b"--directory=").or(bytes.strip_prefix(b"-C"));
        match (bytes, attached) {
            _ if std::mem::take(&mut is_moving) => base.push(word),
            (b"-C" | b"--directory", _) => is_moving = may_move,
            (_, Some(directory)) if may_move => base.push(OsStr::from_bytes(directory)),
            ([] | [b'-', ..], _) => {}
            _ => operands.extend((index > 0).then(|| base.join(word))),
        }
        may_move |= MOVE_WITH_C.iter().any(|program| word.ends_with(program));
    }
    (operands, base)
}

/// An absolute `path` without `.` and `..`, worked out without asking the filesystem.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_directory_that_a_command_moves_to_is_no_tree_of_its_own() {
        for (command, expected) in [
            ("tar -cf out -C /mnt flat", "/mnt/flat"),
            ("nice tar -c --directory=/mnt/x ../flat", "/mnt/flat"),
            ("git -C /mnt/flat status", "/mnt/flat"),
            ("ls -C /mnt", "/mnt"),
        ] {
            let words: Vec<PathBuf> = command.split(' ').map(Into::into).collect();
            let is_directory = |path: &Path| path == Path::new("/mnt") || path.ends_with("flat");
            let named =
                named_directories(&words, Path::new("/home"), |it| Some(it.into()), is_directory);
            assert_eq!(named, [Path::new(expected)], "{command}");
        }
    }
}
