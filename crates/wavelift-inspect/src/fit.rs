//! Which entry a runtime picks for a device, or why it picks none.

use std::fmt;

use serde::Serialize;
use wavelift_object::CodeObjectVersion;
use wavelift_object::read::CodeObject;
use wavelift_target::{Mismatch, Setting, TargetError, TargetFeature, TargetId};

use crate::{Entry, Escaped, Group};

/// A device and the runtime that drives it.
#[derive(Clone, Copy, Debug)]
pub struct Device {
    /// Its target ID. A feature that is left at Any is taken to fit all code.
    pub target: TargetId,
    /// The newest code object version that the runtime loads.
    pub newest_version: CodeObjectVersion,
}

/// Parses a target ID, also as the whole line that rocminfo prints for it.
pub fn parse_device(text: &str) -> Result<TargetId, TargetError> {
    text.trim().strip_prefix("Name:").unwrap_or(text).parse()
}

/// What keeps an entry from loading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    /// It is for another processor.
    Processor,
    /// It needs the other xnack setting.
    Xnack,
    /// It needs the other sramecc setting.
    Sramecc,
    /// It is generic, but has no generic version.
    GenericVersion,
    /// The runtime is older than its format.
    CodeObjectVersion,
    /// It is a relocatable.
    NotLinked,
    /// It is damaged, or no code object.
    Unreadable,
}

/// An entry that does not load, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Rejection {
    /// The entry's ID, or the target of a code object that is not in a bundle.
    pub entry: String,
    /// What is in the way.
    pub obstacle: Obstacle,
    /// The same in words.
    pub reason: String,
}

/// What a runtime does with a group on one device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Verdict {
    /// The entry that loads.
    pub picked: Option<String>,
    /// The index of that entry in its group.
    #[serde(skip)]
    pub picked_index: Option<usize>,
    /// The settings that the pick needs and that the device's ID leaves open, such as `xnack+`.
    pub assumes: Vec<String>,
    /// The entries that cannot load.
    pub rejected: Vec<Rejection>,
    /// If none loads, what to build or set instead.
    pub advice: Vec<String>,
}

/// An entry with the target that the runtime goes by, if it has a known one.
struct Candidate<'a> {
    index: usize,
    entry: &'a Entry,
    name: String,
    target: Option<TargetId>,
}

/// Decides what loads on `device`.
pub fn judge(group: &Group<'_>, device: &Device) -> Verdict {
    let entries = group.entries.iter().enumerate().filter(|(_, entry)| entry.is_for_amd_gpu());
    let mut candidates: Vec<_> = entries
        .map(|(index, entry)| {
            let target = entry.named_target().or_else(|| group.open(entry).ok().map(|object| object.target));
            let name = entry.id.clone().or(target.map(|target| target.to_string()));
            Candidate { index, entry, name: name.unwrap_or_else(|| "the code object".to_owned()), target }
        })
        .collect();
    // The first that fits wins, but current runtimes try the processor's own entries before generic ones.
    candidates.sort_by_key(|candidate| candidate.target.is_some_and(|target| target.processor.is_generic()));

    let mut verdict =
        Verdict { picked: None, picked_index: None, assumes: Vec::new(), rejected: Vec::new(), advice: Vec::new() };
    let mut is_decided = false;
    for candidate in &candidates {
        let by_name = candidate.target.map_or(Ok(()), |target| target.runs_on(&device.target).map_err(explain));
        // Having picked an entry by its ID, a runtime does not go on to another if that one fails to load.
        let is_pick = by_name.is_ok() && candidate.target.is_some() && !std::mem::replace(&mut is_decided, true);
        let opened = || group.open(candidate.entry).map_err(|error| (Obstacle::Unreadable, error.to_string()));
        match by_name.and_then(|()| loads(&opened()?, device)) {
            Ok(target) if is_pick => {
                (verdict.picked, verdict.picked_index) = (Some(candidate.name.clone()), Some(candidate.index));
                verdict.assumes = assumptions(&target, &device.target);
            }
            Ok(_) => {}
            Err((obstacle, reason)) => {
                verdict.rejected.push(Rejection { entry: candidate.name.clone(), obstacle, reason })
            }
        }
    }
    if verdict.picked.is_none() {
        verdict.advice = advise(&candidates, &verdict.rejected, device);
    }
    verdict
}

fn explain(mismatch: Mismatch) -> (Obstacle, String) {
    let obstacle = match mismatch {
        Mismatch::Processor { .. } => Obstacle::Processor,
        Mismatch::Feature { feature: TargetFeature::Xnack, .. } => Obstacle::Xnack,
        Mismatch::Feature { feature: TargetFeature::Sramecc, .. } => Obstacle::Sramecc,
    };
    (obstacle, mismatch.to_string())
}

/// The loader's own checks, which go by the ELF header. Gives the target that it finds there.
fn loads(object: &CodeObject<'_>, device: &Device) -> Result<TargetId, (Obstacle, String)> {
    let (target, version) = (object.target, object.version);
    target.runs_on(&device.target).map_err(explain)?;
    if version > device.newest_version {
        let reason = format!("it is code object {version}, and the runtime loads up to {}", device.newest_version);
        Err((Obstacle::CodeObjectVersion, reason))
    } else if target.processor.is_generic() && object.generic_version() == 0 {
        let reason =
            format!("{target} needs code object v6 and a generic version of at least 1, but it is {version} with none");
        Err((Obstacle::GenericVersion, reason))
    } else if !object.is_linked {
        Err((Obstacle::NotLinked, "it is a relocatable, and the runtime loads only linked code objects".to_owned()))
    } else {
        Ok(target)
    }
}

fn assumptions(code: &TargetId, device: &TargetId) -> Vec<String> {
    let is_assumed = |&feature: &_| code.setting(feature).is_specific() && device.setting(feature) == Setting::Any;
    let spell = |feature| format!("{feature}{}", if code.setting(feature) == Setting::On { '+' } else { '-' });
    TargetFeature::ALL.into_iter().filter(is_assumed).map(spell).collect()
}

fn advise(candidates: &[Candidate<'_>], rejected: &[Rejection], device: &Device) -> Vec<String> {
    let has = |obstacle| rejected.iter().any(|rejection| rejection.obstacle == obstacle);
    let processor = device.target.processor;
    let mut advice = Vec::new();
    if has(Obstacle::NotLinked) {
        advice.push("link it with `ld.lld -shared`".to_owned());
    } else if has(Obstacle::CodeObjectVersion) {
        let number = device.newest_version.number();
        advice.push(format!("build for {processor} with -mcode-object-version={number}, or update the runtime"));
    } else {
        advice.push(format!(
            "build for {processor}: --offload-arch={processor} with clang, --target {processor} with wavelift"
        ));
    }
    let targets = || candidates.iter().filter_map(|candidate| candidate.target);
    for (setting, value) in [(Setting::Off, 0), (Setting::On, 1)] {
        let switched = TargetId { xnack: setting, ..device.target };
        if has(Obstacle::Xnack)
            && setting != device.target.xnack
            && targets().any(|target| target.runs_on(&switched).is_ok())
        {
            advice.push(format!("set HSA_XNACK={value}, which turns xnack {setting} where the driver allows it"));
        }
    }
    // Only the rows of supported processors are complete enough to show that two have the same instructions and errata.
    let is_twin = |other: &TargetId| {
        let other = other.processor;
        let is_sibling = other != processor && other.family.is_some() && other.family == processor.family;
        is_sibling && other.is_supported() && other.features == processor.features
    };
    if let Some(twin) = targets().find(is_twin)
        && let Some(version) = override_version(twin.processor.name)
    {
        let twin = twin.processor;
        advice.push(format!("set HSA_OVERRIDE_GFX_VERSION={version}, which presents the device as {twin}: their instructions are the same"));
    }
    advice
}

/// `gfx1030` is 10.3.0: the last two digits are the minor version and the stepping.
fn override_version(name: &str) -> Option<String> {
    let digits = name.strip_prefix("gfx")?;
    let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
    let rest = u8::from_str_radix(rest, 16).ok()?;
    Some(format!("{major}.{}.{}", rest >> 4, rest & 15))
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(entry) = &self.picked {
            write!(f, "loads {}", Escaped(entry))?;
            if !self.assumes.is_empty() {
                write!(f, ", if the device is {}", self.assumes.join(" and "))?;
            }
            return writeln!(f);
        }
        writeln!(f, "nothing loads")?;
        for rejection in &self.rejected {
            writeln!(f, "  {}: {}", Escaped(&rejection.entry), Escaped(&rejection.reason))?;
        }
        for (index, advice) in self.advice.iter().enumerate() {
            writeln!(f, "  {} {advice}", if index == 0 { "fix:" } else { "or: " })?;
        }
        Ok(())
    }
}
