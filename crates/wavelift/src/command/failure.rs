//! How a subcommand fails: its message and its exit status.

use std::fmt::Display;
use std::io::{self, Write};

/// What a subcommand returns.
pub type Result<T = ()> = std::result::Result<T, Failure>;

/// Why a subcommand stopped early. `?` turns any error into [`Failure::Input`].
#[derive(Debug)]
pub enum Failure {
    /// Bad input, a kernel fault or a failed check: status 1.
    Input(String),
    /// A wrong call: status 2.
    Usage(String),
    /// Errors that have each been printed already: status 1.
    Reported,
    /// Another program has failed with this status, and has said why.
    #[cfg(target_os = "linux")]
    Status(u8),
    /// The reader of standard output has all that it wants: no message, status 0.
    ClosedPipe,
}

impl Failure {
    /// Bad input. The message has no `error:` of its own.
    pub fn input(message: impl Display) -> Self {
        Self::Input(message.to_string())
    }

    /// A wrong call.
    pub fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string())
    }

    /// Prints the message and gives the exit status.
    pub fn report(self) -> u8 {
        let (message, status) = match self {
            Self::Input(message) => (message, 1),
            Self::Usage(message) => (message, 2),
            Self::Reported => return 1,
            #[cfg(target_os = "linux")]
            Self::Status(status) => return status,
            Self::ClosedPipe => return 0,
        };
        print_message("error", &message);
        status
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::input(error)
    }
}

/// Prints an error that the subcommand goes on after. It should end with [`Failure::Reported`].
pub fn error(message: impl Display) {
    print_message("error", &message.to_string());
}

/// Prints a warning on standard error.
pub fn warn(message: impl Display) {
    print_message("warning", &message.to_string());
}

/// Messages quote their input, so control characters are escaped to keep them from driving the terminal.
fn print_message(severity: &str, message: &str) {
    let mut text = format!("{severity}: ");
    for character in message.trim_end().chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
    text.push('\n');
    // With standard error gone there is nowhere left to complain.
    let _ = io::stderr().write_all(text.as_bytes());
}
