//! One IMAP session on standard input, with no server, socket or user database.

use std::fs;
use std::os::unix::fs::lchown;
use std::path::Path;
use std::process::Command;

use super::mail::Mail;
use crate::host::heartbeat;
use crate::host::machine::is_root;
use crate::measure::{During, Outcome};

pub const NAME: &str = "dovecot";
pub const HOME: &str = "home";
/// What a mail client sends when a folder is opened for the first time.
pub const SESSION: &[u8] = b"a SELECT INBOX\r\n\
    b FETCH 1:* (FLAGS INTERNALDATE RFC822.SIZE ENVELOPE)\r\nc LOGOUT\r\n";
/// Dovecot exits with 0 even if it opened nothing.
pub const SUCCESS: &str = "\nb OK";
/// Dovecot does not read mail as root.
const NOBODY: u32 = 65534;

const SETTINGS: &str = "\
ssl = no
base_dir = run
state_dir = run
log_path = /dev/stderr
stats_writer_socket_path =
import_environment = DOVECOT_HOSTNAME DOVECOT_HOSTDOMAIN
first_valid_uid = 1
mail_location = maildir:inbox
";

/// Makes `home`, with `folder` as its inbox.
pub fn make_home(home: &Path, folder: &Mail, each: impl Fn(u64) -> Outcome<()>) -> Outcome<()> {
    let inbox = home.join("inbox");
    folder.write(&inbox, &each)?;
    let mut settings = SETTINGS.to_owned();
    if is_root() {
        settings += &format!("mail_uid = {NOBODY}\nmail_gid = {NOBODY}\n");
        let inside = folder.directories().chain(folder.messages().map(|message| message.path));
        for path in inside.map(|path| inbox.join(path)).chain([home.to_owned()]) {
            heartbeat::beat();
            lchown(path, Some(NOBODY), Some(NOBODY)).during("give the inbox to nobody")?;
        }
    }
    fs::write(home.join("dovecot.conf"), settings).during("write dovecot.conf")
}

pub fn adapt(command: &mut Command, area: &Path) {
    // Once it has left root, it could not follow a path through our private directory.
    command.current_dir(area.join(HOME)).env("HOME", "/proc/self/cwd").env("USER", "reader");
    // Otherwise it asks the resolver for the machine's name.
    command.env("DOVECOT_HOSTNAME", "localhost").env("DOVECOT_HOSTDOMAIN", "localhost");
}
