//! A mount's options, and which of them are worth a reader's time.

use super::Filesystem;
use crate::results::Target;

/// Options that say who may do what or where the server is, and nothing of speed or durability.
const BESIDE_THE_POINT: &str = "nosuid nodev noexec seclabel context fscontext defcontext \
    rootcontext uid gid user_id group_id mode file_mode dir_mode umask fmask dmask forceuid \
    forcegid noforceuid noforcegid allow_other cruid username domain uname aname access dfltuid \
    dfltgid addr clientaddr port mountaddr mountport mountproto mountvers rfd wfd rfdno wfdno fd \
    namlen errors iocharset codepage shortname utf8 mapposix nounix serverino upcall_target \
    reparse nativesocket symlink echo_interval lowerdir lowerdir+ upperdir workdir uuid subvol \
    subvolid inode64 attr2 user_xattr";
/// Settings that the kernel prints on every mount of a kind, at the value that nobody chose.
const USUAL: &str = "hard timeo=600 retrans=2 retrans=1 sec=sys local_lock=none bsize=1048576 \
    closetimeo=1 noquota logbufs=8 logbsize=32k space_cache=v2 fatal_neterrors=none";
/// `actimeo` sets all four, and the kernel prints them in its place.
const NFS_TIMEOUTS: [&str; 4] = ["acregmin", "acregmax", "acdirmin", "acdirmax"];

impl Target {
    /// Whether the mount has `option`, alone or with a value.
    pub(crate) fn has_option(&self, option: &str) -> bool {
        self.options().any(|given| name_of(given) == option)
    }

    /// What follows `name=`.
    pub(crate) fn option_value(&self, name: &str) -> Option<&str> {
        self.options().find_map(|given| given.strip_prefix(name)?.strip_prefix('='))
    }

    /// Whether its options keep names or attributes out of the cache. A FUSE server's do not show.
    pub(crate) fn has_attribute_cache_off(&self) -> bool {
        let option = |name| self.option_value(name);
        match self.filesystem() {
            Filesystem::NineP => {
                // Older kernels show the mode alone.
                let alone = ["loose", "fscache"].into_iter().find(|it| self.has_option(it));
                !option("cache").or(alone).is_some_and(caches_9p_attributes)
            }
            _ => {
                self.has_option("noac")
                    || [option("actimeo"), option("acregmax")].contains(&Some("0"))
                    || option("lookupcache") == Some("none")
            }
        }
    }

    /// The options that bear on speed or durability, as a user would have typed them. One that we
    /// do not know is kept.
    pub(crate) fn options_that_matter(&self) -> Vec<String> {
        let is_among = |list: &str, word: &str| list.split(' ').any(|known| known == word);
        let [least, others @ ..] = NFS_TIMEOUTS.map(|name| self.option_value(name));
        let actimeo = least.filter(|_| others == [least; 3]);
        let shown = |option: &str| match (name_of(option), actimeo) {
            (name, _) if is_among(BESIDE_THE_POINT, name) || is_among(USUAL, option) => None,
            _ if self.is_implied(option) => None,
            ("acregmin", Some(seconds)) => Some(format!("actimeo={seconds}")),
            (name, Some(_)) if NFS_TIMEOUTS.contains(&name) => None,
            _ => Some(option.to_owned()),
        };
        self.options().filter_map(shown).collect()
    }

    /// Whether the kernel added `option` by itself.
    fn is_implied(&self, option: &str) -> bool {
        match self.filesystem() {
            // Older kernels give every 9p mount `dirsync`, and `sync` too unless it has a cache.
            Filesystem::NineP => matches!(option, "sync" | "dirsync") && self.has_option("dirsync"),
            Filesystem::Nfs if self.has_option("noac") => {
                option == "sync" || NFS_TIMEOUTS.contains(&name_of(option))
            }
            _ => false,
        }
    }

    /// An SELinux context has commas of its own, within quotes.
    fn options(&self) -> impl Iterator<Item = &str> {
        let mut is_quoted = false;
        let separates = move |character| {
            is_quoted ^= character == '"';
            character == ',' && !is_quoted
        };
        self.mount_options.split(separates).filter(|option| !option.is_empty())
    }
}

fn name_of(option: &str) -> &str {
    option.split_once('=').map_or(option, |(name, _)| name)
}

/// Since Linux 6.4 the option is shown as bits, of which the second stands for attributes.
fn caches_9p_attributes(mode: &str) -> bool {
    let bits = u32::from_str_radix(mode.trim_start_matches("0x"), 16);
    bits.map_or(matches!(mode, "loose" | "fscache"), |bits| bits & 0b10 != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(fs_type: &str, options: &str) -> String {
        let (fs_type, mount_options) = (fs_type.into(), options.into());
        Target { fs_type, mount_options, ..Target::default() }.options_that_matter().join(",")
    }

    #[test]
    fn nfs_options_are_shown_as_they_were_typed() {
        let with = |options| {
            let usual = "hard,proto=tcp,timeo=600,retrans=2,sec=sys,local_lock=none,addr=10.0.0.1";
            shown("nfs4", &format!("rw,vers=4.2,namlen=255,{options},{usual}"))
        };
        let none = "acregmin=0,acregmax=0,acdirmin=0,acdirmax=0";
        assert_eq!(with(none.to_owned()), "rw,vers=4.2,actimeo=0,proto=tcp");
        assert_eq!(with(format!("sync,{none},noac")), "rw,vers=4.2,noac,proto=tcp");
        let chosen = "sync,acregmin=0,acregmax=0,soft,timeo=10,sec=krb5p,lookupcache=none";
        assert_eq!(with(chosen.to_owned()), format!("rw,vers=4.2,{chosen},proto=tcp"));
    }

    #[test]
    fn sync_is_shown_on_9p_only_if_the_user_set_it() {
        assert_eq!(shown("9p", "rw,sync,dirsync,access=client,msize=8192"), "rw,msize=8192");
        assert_eq!(shown("9p", "rw,sync,cache=5"), "rw,sync,cache=5");
        assert_eq!(shown("ext4", "rw,sync,dirsync"), "rw,sync,dirsync");
    }

    #[test]
    fn a_quoted_value_is_one_option_and_an_unknown_option_stays() {
        assert_eq!(shown("xfs", r#"rw,context="u:r:t:s0:c1,c2",novel=3"#), "rw,novel=3");
        assert_eq!(shown("", ""), "");
    }
}
