//! Loads the entries of offload bundles that a runtime would pick.

use wavelift_inspect::{Escaped, Group, fit};
use wavelift_object::CodeObjectVersion;
use wavelift_runtime::{Device, Error, ModuleId};
use wavelift_target::TargetId;

/// Loads a code object, or from each bundle in a file the entry that fits, if it has one.
pub fn load(device: &mut Device, file: &[u8]) -> Result<Vec<ModuleId>, Error> {
    let refused = |why: &dyn ToString| Error::Load(why.to_string());
    let (mut loaded, mut refusal) = (Vec::new(), None);
    for group in wavelift_inspect::scan(file).map_err(|error| refused(&error))? {
        let group = group.map_err(|error| refused(&error))?;
        if group.index.is_none() {
            return device.load(file).map(|id| vec![id]);
        }
        match pick(&group, device.target()) {
            Ok(index) => {
                loaded.push(device.load(group.bytes(&group.entries[index]).map_err(|error| refused(&error))?)?)
            }
            Err(why) => _ = refusal.get_or_insert(why),
        }
    }
    if loaded.is_empty() {
        return Err(Error::Load(refusal.unwrap_or_else(|| "it holds no bundle".to_owned())));
    }
    Ok(loaded)
}

/// A device that has no target yet takes that of the first entry that can be emulated.
fn pick(group: &Group<'_>, device: Option<TargetId>) -> Result<usize, String> {
    let mut targets =
        group.gpu_entries().filter_map(|entry| entry.named_target().or_else(|| Some(group.open(entry).ok()?.target)));
    let Some(target) = device.or_else(|| targets.find(|target| target.processor.require_supported().is_ok())) else {
        let entries: Vec<_> =
            group.entries.iter().flat_map(|entry| &entry.id).map(|id| Escaped(id).to_string()).collect();
        return Err(format!("no entry of the bundle is for a supported processor; it has {}", entries.join(", ")));
    };
    let verdict = fit::judge(group, &fit::Device { target, newest_version: CodeObjectVersion::V6 });
    verdict.picked_index.ok_or_else(|| format!("from the bundle, on {target}, {}", verdict.to_string().trim_end()))
}
