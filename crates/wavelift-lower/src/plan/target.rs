//! The module's target ID and code object version, and each function's subtarget.

use wavelift_ir::{Attributes, Error, Global, Module};
use wavelift_object::CodeObjectVersion;
use wavelift_target::{Features, Processor, Setting, Subtarget, TargetFeature, TargetId, WaveSize};

/// The functions that are not intrinsics, with their attributes.
fn attributed_functions(module: &Module) -> impl Iterator<Item = (Global, &Attributes)> {
    let functions = module.functions().filter(|(_, function)| function.intrinsic.is_none());
    functions.map(|(global, function)| (global, module.attributes.function(function.attributes)))
}

/// Whether a `target-features` list turns a feature on or off. The last mention decides.
fn switch(features: &str, name: &str) -> Option<bool> {
    // The search for a rare word is much quicker than a split of the list.
    if !features.contains(name) {
        return None;
    }
    features.rsplit(',').find_map(|feature| match feature.trim().strip_suffix(name)? {
        "+" => Some(true),
        "-" => Some(false),
        _ => None,
    })
}

/// What a function asks of a feature. A processor without the feature ignores the request, as in LLVM.
fn requested(features: &str, feature: TargetFeature, processor: &Processor) -> Setting {
    match feature.default_on(processor) {
        Setting::Any => {
            switch(features, feature.name()).map_or(Setting::Any, |on| [Setting::Off, Setting::On][usize::from(on)])
        }
        unsupported => unsupported,
    }
}

fn processor_from_attributes(module: &Module) -> Result<&'static Processor, Error> {
    let mut found: Option<(Global, &'static Processor)> = None;
    for (global, attributes) in attributed_functions(module) {
        let Some(name) = attributes.string("target-cpu").filter(|name| !name.is_empty()) else { continue };
        let processor = Processor::named(name).map_err(|error| Error::at_global(module, global, error.to_string()))?;
        let (first, expected) = *found.get_or_insert((global, processor));
        if processor != expected {
            let other = module[first].name.escape_debug();
            let message = format!("its target-cpu is {processor}, but that of @{other} is {expected}; give a target");
            return Err(Error::at_global(module, global, message));
        }
    }
    let missing = || Error::in_module(module, "no target is given, and no function has a target-cpu attribute");
    found.map(|(_, processor)| processor).ok_or_else(missing)
}

/// The target ID that every function starts from: the caller's, with what the module flags of LLVM 24 say.
pub(super) fn stated_target(module: &Module, given: Option<TargetId>) -> Result<TargetId, Error> {
    let mut target = match given {
        Some(target) => target,
        None => TargetId::new(processor_from_attributes(module)?),
    };
    target.processor.require_supported().map_err(|error| Error::in_module(module, error.to_string()))?;
    for feature in TargetFeature::ALL {
        let (name, current) = (format!("amdgpu.{}", feature.name()), target.setting(feature));
        let Some(flag) = module.flag(&name).filter(|_| current != Setting::Unsupported) else { continue };
        let wanted = match module.metadata_int(flag) {
            Some(0) => Setting::Off,
            Some(1) => Setting::On,
            _ => return Err(Error::in_module(module, format!("the module flag {name} must be 0 or 1"))),
        };
        *target.setting_mut(feature) = current.combine(wanted).ok_or_else(|| {
            let message =
                format!("the module flag {name} needs {feature} {wanted}, but the target {target} needs it {current}");
            Error::in_module(module, message)
        })?;
    }
    Ok(target)
}

/// The target ID that also satisfies every function. This is only a check: it changes no function's code.
pub(super) fn resolve_target(module: &Module, mut target: TargetId) -> Result<TargetId, Error> {
    for feature in TargetFeature::ALL {
        if target.setting(feature) == Setting::Unsupported {
            continue;
        }
        let mut decided_by = None;
        for (global, attributes) in attributed_functions(module) {
            let wanted = requested(attributes.string("target-features").unwrap_or_default(), feature, target.processor);
            let current = target.setting(feature);
            let Some(combined) = current.combine(wanted) else {
                let other = match decided_by {
                    Some(other) => format!("@{}", module[other].name.escape_debug()),
                    None => format!("the target {target}"),
                };
                let name = module[global].name.escape_debug();
                let message = format!("@{name} needs {feature} {wanted}, but {other} needs it {current}");
                return Err(Error::at_global(module, global, message));
            };
            if combined != current {
                (*target.setting_mut(feature), decided_by) = (combined, Some(global));
            }
        }
    }
    Ok(target)
}

pub(super) fn resolve_version(
    module: &Module,
    given: Option<u8>,
    processor: &Processor,
) -> Result<CodeObjectVersion, Error> {
    let known = |number: u64| {
        let version = u32::try_from(number).ok().and_then(CodeObjectVersion::from_number);
        version.filter(|&version| version >= CodeObjectVersion::V4).ok_or_else(|| {
            Error::in_module(
                module,
                format!("code object version {number} is not supported; the choices are 4, 5 and 6"),
            )
        })
    };
    let stated = module.code_object_version().map(known).transpose()?;
    let version = match (stated, given.map(|number| known(number.into())).transpose()?) {
        (Some(stated), Some(given)) if (stated >= CodeObjectVersion::V5) != (given >= CodeObjectVersion::V5) => {
            let (stated, given) = (stated.number(), given.number());
            return Err(Error::in_module(
                module,
                format!(
                    "the module is for code object version {stated} and cannot become version {given}, \
                 whose hidden arguments are at other offsets"
                ),
            ));
        }
        (stated, given) => given.or(stated).unwrap_or_default(),
    };
    if processor.has(Features::REQUIRES_COV6) && version < CodeObjectVersion::V6 {
        return Err(Error::in_module(
            module,
            format!("{processor} needs code object version 6, not {}", version.number()),
        ));
    }
    Ok(version)
}

/// The modes of one function: the stated target ID, narrowed by the function's own `target-features`.
pub(super) fn subtarget(module: &Module, global: Global, mut id: TargetId, features: &str) -> Result<Subtarget, Error> {
    let processor = id.processor;
    for feature in TargetFeature::ALL {
        if id.setting(feature) == Setting::Any {
            *id.setting_mut(feature) = requested(features, feature, processor);
        }
    }
    let mut subtarget = Subtarget::new(id);
    subtarget.switch_features(features).map_err(|error| Error::at_global(module, global, error))?;
    let is_on = |name| switch(features, name) == Some(true);
    subtarget.wave = match (is_on("wavefrontsize32"), is_on("wavefrontsize64")) {
        (true, true) => return Err(Error::at_global(module, global, "it asks for both wave sizes")),
        (true, false) => WaveSize::Wave32,
        (false, true) => WaveSize::Wave64,
        (false, false) => subtarget.wave,
    };
    if !processor.supports_wave(subtarget.wave) {
        let message = format!("it asks for waves of {} lanes, which {processor} lacks", subtarget.wave.lanes());
        return Err(Error::at_global(module, global, message));
    }
    subtarget.cumode = processor.platform.waves.has_workgroup_processors && is_on("cumode");
    subtarget.tgsplit = processor.platform.descriptor.has_tg_split && is_on("tgsplit");
    Ok(subtarget)
}
