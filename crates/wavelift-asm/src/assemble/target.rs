//! Finds the processor and the wave size before the source is read, since instructions come before what tells them.

use wavelift_isa::Isa;
use wavelift_isa::syntax::{Comments, Cursor};
use wavelift_target::{Setting, Subtarget, TargetFeature, TargetId, WaveSize};

use super::Options;
use super::error::{Fault, Origin};

/// Reads the operand of `.amdgcn_target`.
pub(super) fn read(cursor: &mut Cursor) -> Result<TargetId, wavelift_isa::Error> {
    let start = *cursor;
    String::from_utf8_lossy(&cursor.string()?).parse().map_err(|error| start.error(format!("{error}")))
}

/// Whether `written` is `chosen`, but for settings that it leaves open.
pub(super) fn agrees(written: TargetId, chosen: TargetId) -> bool {
    let open_or_same = |feature| [Setting::Any, chosen.setting(feature)].contains(&written.setting(feature));
    written.processor == chosen.processor && TargetFeature::ALL.into_iter().all(open_or_same)
}

/// The instruction set to assemble for, and a second if the source has kernels of both wave sizes.
pub(super) fn choose(lines: &[&str], options: &Options) -> Result<(Isa, Option<Isa>), Fault> {
    let (mut comments, mut targets, mut waves) = (Comments::default(), Vec::new(), Vec::new());
    for (number, line) in (1..).zip(lines) {
        let line = comments.strip(line);
        let mut cursor = Cursor::new(&line);
        match cursor.word() {
            ".amdgcn_target" => targets.push((Origin::of_line(number), read(&mut cursor))),
            ".amdhsa_wavefront_size32" => waves.extend(match cursor.rest().trim_end() {
                "0" => Some(WaveSize::Wave64),
                "1" => Some(WaveSize::Wave32),
                _ => None,
            }),
            _ => {}
        }
    }
    // Conditionals may hold a target for each processor. The one that is in force is checked when it is reached.
    let target = match (options.target, targets.first()) {
        (Some(given), _) => {
            let mut written = targets.iter().filter_map(|(_, target)| target.as_ref().ok().copied());
            written.find(|&written| agrees(given, written)).unwrap_or(given)
        }
        (None, Some((_, Ok(written)))) => *written,
        (None, Some((origin, Err(error)))) => return Err(origin.at(error.position).fault(error)),
        (None, None) => return Err(Origin::default().fault("there is no .amdgcn_target, so give --target")),
    };
    let processor = target.processor;
    processor.require_supported().map_err(|error| Origin::default().fault(error))?;
    waves.retain(|&wave| processor.supports_wave(wave));
    let wave = options.wave.or(waves.first().copied()).unwrap_or(processor.default_wave());
    if !processor.supports_wave(wave) {
        return Err(Origin::default().fault(format!("{} has no waves of {} lanes", processor.name, wave.lanes())));
    }
    let isa = |wave| Isa::new(Subtarget { wave, ..Subtarget::new(target) });
    Ok((isa(wave), waves.into_iter().find(|&other| other != wave && options.wave.is_none()).map(isa)))
}
