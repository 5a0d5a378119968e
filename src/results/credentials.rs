//! Takes passwords, keys and tokens out of a mount's source and options.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::{ByteString, Document, Target};

struct Rules {
    /// Each rule needs one of these in the text, or a secret word.
    signs: &'static [char],
    /// What is found, and what stands in its place.
    table: LazyLock<Vec<(Regex, &'static str)>>,
}

const SECRET_WORDS: &str = "pass|pwd|secret|token|key|cred|auth|sig|cookie|psk|sas";
const VALUE: &str = r#"(?:"(?:[^"]|"")*"|'(?:[^']|'')*'|[^,]*)"#;

static IN_OPTIONS: Rules = Rules {
    signs: &['%', '@', '?'],
    table: LazyLock::new(|| {
        rules([
            (&secret_setting(), "$1=hidden"),
            (r"\b(user(?:name)?=[^,%]*%)[^,]*", "${1}hidden"),
            (r"://[^,]*@", "://hidden@"),
            (r"(://[^,?]*\?)[^,]*", "${1}hidden"),
        ])
    }),
};

/// A source is one value, so a password there may hold commas and spaces.
static IN_SOURCE: Rules = Rules {
    signs: &['@', '?', '='],
    table: LazyLock::new(|| {
        rules([
            // The user's name may itself be a token.
            (r"(^|:)//.*@", "$1//hidden@"),
            (r"(//[^?]*\?).*", "${1}hidden"),
            // An rclone connection string, whose settings can be called anything.
            (&format!(r"([,;][\w.-]+)={VALUE}"), "$1=hidden"),
            (&secret_setting(), "$1=hidden"),
        ])
    }),
};

/// `user:password@host`, which Lustre's `server@tcp:standby@tcp:/name` looks like.
static BARE_LOGIN: Rules = Rules {
    signs: &['@'],
    table: LazyLock::new(|| rules([(r"^([\w.-]+#)?[^/:%]*[:%][^/].*@", "${1}hidden@")])),
};

fn secret_setting() -> String {
    format!(r"\b([\w.-]*(?:{SECRET_WORDS})[\w.-]*)={VALUE}")
}

fn rules<const N: usize>(table: [(&str, &'static str); N]) -> Vec<(Regex, &'static str)> {
    let compile = |pattern| {
        let mut builder = RegexBuilder::new(pattern);
        builder.unicode(false).case_insensitive(true).dot_matches_new_line(true);
        builder.build().expect("the patterns are constants")
    };
    table.into_iter().map(|(pattern, instead)| (compile(pattern), instead)).collect()
}

fn apply(rules: &Rules, text: &[u8]) -> Vec<u8> {
    // Compiling the rules takes a quarter of a short scan's time, and most mounts have no secret.
    let lowered = String::from_utf8_lossy(text).to_ascii_lowercase();
    let has_word = SECRET_WORDS.split('|').any(|word| lowered.contains(word));
    if !has_word && !lowered.contains(rules.signs) {
        return text.to_vec();
    }
    rules.table.iter().fold(text.to_vec(), |text, (pattern, instead)| {
        pattern.replace_all(&text, instead.as_bytes()).into_owned()
    })
}

/// Mount options, or text that quotes some, without their credentials.
pub(crate) fn options_without_credentials(options: &str) -> String {
    String::from_utf8_lossy(&apply(&IN_OPTIONS, options.as_bytes())).into_owned()
}

impl Target {
    pub(crate) fn hide_credentials(&mut self) {
        self.mount_options = options_without_credentials(&self.mount_options);
        if let Some(device) = &mut self.device {
            let mut source = apply(&IN_SOURCE, device.as_bytes());
            if self.fs_type != "lustre" {
                source = apply(&BARE_LOGIN, &source);
            }
            *device = ByteString::from_bytes(source);
        }
    }
}

impl Document {
    pub(crate) fn hide_credentials(&mut self) {
        let measured = self.measurements.iter_mut().map(|measurement| &mut measurement.target);
        self.targets.iter_mut().chain(measured).for_each(Target::hide_credentials);
        // A comparison quotes the options that differ.
        for warning in self.warnings.iter_mut().filter(|_| self.comparison.is_some()) {
            warning.message = options_without_credentials(&warning.message);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(fs_type: &str, source: &str) -> String {
        let device = Some(ByteString::from_bytes(source));
        let mut target = Target { fs_type: fs_type.into(), device, ..Target::default() };
        target.hide_credentials();
        target.device.unwrap().to_string()
    }

    #[test]
    fn a_source_loses_its_credentials_and_keeps_its_server() {
        for (given, kept) in [
            ("https://bob:S,E C/R@T@dav.test/x", "https://hidden@dav.test/x"),
            ("curlftpfs#ftp://TOKEN@ftp.test/", "curlftpfs#ftp://hidden@ftp.test/"),
            ("redis://:SECRET@db.test/1", "redis://hidden@db.test/1"),
            ("//bob%SECRET@nas/share", "//hidden@nas/share"),
            ("bob@mail.test:SECRET@nas:/home", "hidden@nas:/home"),
            ("https://blob.test/c?sv=1&sig=SECRET", "https://blob.test/c?hidden"),
            (":s3,id=AKIA,sk='S,E':bucket", ":s3,id=hidden,sk=hidden:bucket"),
            ("host=db Password=SECRET", "host=db Password=hidden"),
        ] {
            assert_eq!(source("fuse", given), kept);
        }
    }

    #[test]
    fn a_source_without_any_is_unchanged() {
        for (fs_type, given) in [
            ("ext4", "/dev/mapper/keys"),
            ("nfs4", "[fe80::1]:/export"),
            ("nfs", "nas:/export/a@b"),
            ("fuse.sshfs", "bob@nas:work"),
            ("zfs", "tank/home@monday"),
            ("cifs", "//nas/share"),
            ("ceph", "admin@0a1b.cephfs=/"),
            ("lustre", "10.0.0.1@tcp:10.0.0.2@tcp:/scratch"),
        ] {
            assert_eq!(source(fs_type, given), given);
        }
    }

    #[test]
    fn options_lose_only_their_secrets() {
        assert_eq!(
            options_without_credentials("rw,sec=krb5,pass2=S,user=bob%S,url=s3://a:S@b,rsize=4096"),
            "rw,sec=krb5,pass2=hidden,user=bob%hidden,url=s3://hidden@b,rsize=4096"
        );
    }
}
