//! Options as `name=value`, so that new ones leave the ABI as it is.

use wavelift::Options;

use crate::outcome::Failure;

pub(crate) fn set(options: &mut Options, option: &str) -> Result<(), Failure> {
    let wrong = |expected: &str| Failure::in_call(format!("the option {option:?} is wrong: give {expected}"));
    let (name, value) = option.split_once('=').ok_or_else(|| wrong("name=value, as in target=gfx942"))?;
    let value = value.trim();
    let switch = || match value {
        "0" => Ok(false),
        "1" => Ok(true),
        _ => Err(wrong("0 or 1")),
    };
    match name.trim() {
        "target" => options.target = Some(value.parse()?),
        "emit" => options.format = value.parse()?,
        "assembly" => options.with_assembly = switch()?,
        "optimize" => options.optimize = switch()?,
        "features" => options.features = value.to_owned(),
        "contract" => options.contract = switch()?,
        "code-object-version" => options.code_object_version = Some(value.parse()?),
        "preload-kernargs" if value == "all" => options.preload_kernargs = u32::MAX,
        "preload-kernargs" => options.preload_kernargs = value.parse().map_err(|_| wrong("a count, or all"))?,
        "jobs" => options.threads = value.parse().map_err(|_| wrong("a count from 1"))?,
        _ => {
            return Err(wrong(
                "target, emit, assembly, optimize, features, contract, code-object-version, preload-kernargs or jobs",
            ));
        }
    }
    Ok(())
}
