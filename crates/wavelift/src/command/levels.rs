//! The options that set the level of the emulator's checks.

use wavelift::emulator::{Check, Checks, Level};

use crate::command::failure::{Failure, Result};

#[derive(clap::Args)]
pub struct Levels {
    /// Make every warning a fault
    #[arg(long)]
    pub strict: bool,
    /// Say nothing of these checks, which --help lists
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    allow: Vec<Check>,
    /// Warn of these checks, once for each place, and go on
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    warn: Vec<Check>,
    /// Make these checks faults
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    deny: Vec<Check>,
}

impl Levels {
    pub fn checks(&self) -> Result<Checks> {
        let mut checks = if self.strict { Checks::strict() } else { Checks::default() };
        for (check, level) in self.named()? {
            checks.set(check, level);
        }
        Ok(checks)
    }

    /// The checks that an option names, each with its level.
    pub fn named(&self) -> Result<Vec<(Check, Level)>> {
        let options = [
            ("--allow", Level::Allow, &self.allow),
            ("--warn", Level::Warn, &self.warn),
            ("--deny", Level::Deny, &self.deny),
        ];
        let mut levels = Vec::new();
        for (index, &(option, level, named)) in options.iter().enumerate() {
            for &check in named {
                if let Some((other, ..)) = options[..index].iter().find(|(.., earlier)| earlier.contains(&check)) {
                    return Err(Failure::usage(format!("{check} is given to both {other} and {option}")));
                }
                levels.push((check, level));
            }
        }
        Ok(levels)
    }
}

/// The checks, for `--help`.
pub fn help() -> String {
    let rows = Check::ALL.iter().map(|check| {
        let level = format!("{:?}", check.default_level()).to_lowercase();
        format!("\n  {check:22} {level:5} {}", check.description())
    });
    format!("Each CHECK, with its default level:{}", rows.collect::<String>())
}
