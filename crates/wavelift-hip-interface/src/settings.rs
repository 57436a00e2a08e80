//! How a program's GPU behaves. The settings travel in environment variables, so they reach its children too.

use std::ffi::OsString;
use std::fmt::Display;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::str::FromStr;

use wavelift_runtime::{Check, Checks, Concern, Level, View};
use wavelift_target::TargetId;

const LEVELS: [(Level, &str); 3] = [(Level::Allow, "allow"), (Level::Warn, "warn"), (Level::Deny, "deny")];
const VIEWS: [(View, &str); 2] = [(View::Lines, "lines"), (View::Instructions, "instructions")];

/// The settings. A variable that is unset or empty leaves its default.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// `WAVELIFT_DEVICE`. By default, the first supported GPU that the program has code for, or else gfx942.
    pub device: Option<TargetId>,
    /// `WAVELIFT_CHECKS`, such as `race=allow,vopd-parity=warn`. A later entry wins.
    pub levels: Vec<(Check, Level)>,
    /// `WAVELIFT_STRICT`: every warning is a fault, those about the compiler's code too.
    pub strict: bool,
    /// `WAVELIFT_RACES`: look for races in global memory.
    pub races: bool,
    /// `WAVELIFT_LEAKS`: at exit, report the allocations that were never freed.
    pub leaks: bool,
    /// `WAVELIFT_THREADS`: how many threads run a kernel; 0 for one a core.
    pub threads: usize,
    /// `WAVELIFT_INSTRUCTION_LIMIT`: the most that a workgroup may execute.
    pub instruction_limit: Option<u64>,
    /// `WAVELIFT_STACK_SIZE`: the least that `hipLimitStackSize` is, in bytes.
    pub stack_size: Option<u32>,
    /// `WAVELIFT_COMPUTE_UNITS`: how many the device says that it has. By default 4, as programs size grids by it.
    pub compute_units: Option<NonZeroU16>,
    /// `WAVELIFT_REPORT`: a file to which each process appends a line of JSON for each message that it prints.
    pub report: Option<PathBuf>,
    /// `WAVELIFT_PROFILE`, `lines` or `instructions`: at exit, print each kernel's profile.
    pub profile: Option<View>,
    /// `WAVELIFT_PROFILE_JSON`: a file to which each process appends, at exit, a line of JSON for each kernel's profile.
    pub profile_json: Option<PathBuf>,
}

/// A variable that has no valid value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{variable} is {value:?}: {reason}")]
pub struct SettingsError {
    variable: &'static str,
    value: String,
    reason: String,
}

fn parse<T: FromStr<Err: Display>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: T::Err| error.to_string())
}

fn parse_switch(text: &str) -> Result<bool, String> {
    matches!(text, "0" | "1").then_some(text == "1").ok_or_else(|| "it must be 0 or 1".to_owned())
}

fn parse_view(text: &str) -> Result<View, String> {
    let view = VIEWS.iter().find(|(_, name)| *name == text);
    view.map(|&(view, _)| view).ok_or_else(|| "it must be lines or instructions".to_owned())
}

fn parse_levels(text: &str) -> Result<Vec<(Check, Level)>, String> {
    let entry = |entry: &str| {
        let (check, level) = entry.split_once('=').unwrap_or((entry, ""));
        let level = LEVELS.iter().find(|(_, name)| *name == level);
        Ok((parse(check)?, level.ok_or("each entry must be CHECK=allow, CHECK=warn or CHECK=deny")?.0))
    };
    text.split(',').map(entry).collect()
}

impl Settings {
    /// Every variable with its value, so that none that a process has inherited stays in force.
    pub fn to_environment(&self) -> Vec<(&'static str, OsString)> {
        fn text(value: Option<impl ToString>) -> OsString {
            value.map(|value| value.to_string()).unwrap_or_default().into()
        }
        let levels = self.levels.iter().flat_map(|(check, level)| {
            LEVELS.iter().filter(move |(known, _)| known == level).map(move |(_, name)| format!("{check}={name}"))
        });
        vec![
            ("WAVELIFT_DEVICE", text(self.device)),
            ("WAVELIFT_CHECKS", levels.collect::<Vec<_>>().join(",").into()),
            ("WAVELIFT_STRICT", text(self.strict.then_some(1))),
            ("WAVELIFT_RACES", text(self.races.then_some(1))),
            ("WAVELIFT_LEAKS", text(self.leaks.then_some(1))),
            ("WAVELIFT_THREADS", text(Some(self.threads))),
            ("WAVELIFT_INSTRUCTION_LIMIT", text(self.instruction_limit)),
            ("WAVELIFT_STACK_SIZE", text(self.stack_size)),
            ("WAVELIFT_COMPUTE_UNITS", text(self.compute_units)),
            ("WAVELIFT_REPORT", self.report.clone().unwrap_or_default().into()),
            (
                "WAVELIFT_PROFILE",
                text(VIEWS.iter().find(|(view, _)| Some(*view) == self.profile).map(|(_, name)| name)),
            ),
            ("WAVELIFT_PROFILE_JSON", self.profile_json.clone().unwrap_or_default().into()),
        ]
    }

    /// The settings of this process.
    pub fn from_environment() -> Result<Self, SettingsError> {
        Self::read(&|variable| std::env::var_os(variable))
    }

    fn read(environment: &dyn Fn(&str) -> Option<OsString>) -> Result<Self, SettingsError> {
        fn get<T>(
            environment: &dyn Fn(&str) -> Option<OsString>,
            variable: &'static str,
            parse: fn(&str) -> Result<T, String>,
        ) -> Result<Option<T>, SettingsError> {
            let Some(value) = environment(variable).filter(|value| !value.is_empty()) else { return Ok(None) };
            let value = value.to_string_lossy().into_owned();
            parse(&value).map(Some).map_err(|reason| SettingsError { variable, value, reason })
        }
        let path = |variable| environment(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
        Ok(Self {
            device: get(environment, "WAVELIFT_DEVICE", parse)?,
            levels: get(environment, "WAVELIFT_CHECKS", parse_levels)?.unwrap_or_default(),
            strict: get(environment, "WAVELIFT_STRICT", parse_switch)?.unwrap_or_default(),
            races: get(environment, "WAVELIFT_RACES", parse_switch)?.unwrap_or_default(),
            leaks: get(environment, "WAVELIFT_LEAKS", parse_switch)?.unwrap_or_default(),
            threads: get(environment, "WAVELIFT_THREADS", parse)?.unwrap_or_default(),
            instruction_limit: get(environment, "WAVELIFT_INSTRUCTION_LIMIT", parse)?,
            stack_size: get(environment, "WAVELIFT_STACK_SIZE", parse)?,
            compute_units: get(environment, "WAVELIFT_COMPUTE_UNITS", parse)?,
            report: path("WAVELIFT_REPORT"),
            profile: get(environment, "WAVELIFT_PROFILE", parse_view)?,
            profile_json: path("WAVELIFT_PROFILE_JSON"),
        })
    }

    /// The levels that kernels run with. Whoever runs a program can do nothing about warnings of its compiler's code, so
    /// those are off unless they are asked for.
    pub fn checks(&self) -> Checks {
        let mut checks = if self.strict { Checks::strict() } else { Checks::default() };
        for &check in Check::ALL {
            if checks.level(check) == Level::Warn && check.concern() == Concern::Compiler {
                checks.set(check, Level::Allow);
            }
        }
        for &(check, level) in &self.levels {
            checks.set(check, level);
        }
        checks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, OsString)]) -> Result<Settings, SettingsError> {
        Settings::read(&|name| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.clone()))
    }

    #[test]
    fn what_is_written_is_read_back() {
        let all = Settings {
            device: Some("gfx90a:xnack+".parse().unwrap()),
            levels: vec![(Check::Race, Level::Allow), (Check::VopdParity, Level::Deny)],
            strict: true,
            races: true,
            leaks: true,
            threads: 3,
            instruction_limit: Some(9),
            stack_size: Some(4096),
            compute_units: NonZeroU16::new(304),
            report: Some("a b,=c".into()),
            profile: Some(View::Instructions),
            profile_json: Some("profiles".into()),
        };
        for settings in [all, Settings::default()] {
            assert_eq!(read(&settings.to_environment()), Ok(settings));
        }
    }

    #[test]
    fn a_bad_value_is_named() {
        for (variable, value) in
            [("WAVELIFT_CHECKS", "race"), ("WAVELIFT_STRICT", "yes"), ("WAVELIFT_COMPUTE_UNITS", "0")]
        {
            let message = read(&[(variable, value.into())]).unwrap_err().to_string();
            assert!(message.starts_with(&format!("{variable} is {value:?}: ")), "{message}");
        }
    }

    #[test]
    fn warnings_of_the_compilers_code_are_off_unless_asked_for() {
        let level = |settings: Settings, check| settings.checks().level(check);
        assert_eq!(level(Settings::default(), Check::VopdParity), Level::Allow);
        assert_eq!(level(Settings::default(), Check::PendingLoad), Level::Deny);
        assert_eq!(level(Settings { strict: true, ..Settings::default() }, Check::VopdParity), Level::Deny);
        let levels = vec![(Check::VopdParity, Level::Warn)];
        assert_eq!(level(Settings { levels, ..Settings::default() }, Check::VopdParity), Level::Warn);
    }
}
