//! The `fswhy` command.

fn main() -> std::process::ExitCode {
    fswhy::command_line()
}
