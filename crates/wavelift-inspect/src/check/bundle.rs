//! Rules about a bundle's entry table.

use wavelift_object::CodeObjectVersion;
use wavelift_object::read::CodeObject;
use wavelift_target::TargetFeature;

use super::{Finding, Report, Rule};
use crate::bundle::{TABLE_SIZE_LIMIT, mixed_feature};
use crate::{Entry, Group};

/// Checks a group's entries against each other.
pub fn check_bundle(group: &Group<'_>) -> Vec<Finding> {
    let mut report = Report { place: group.place(None), kernel: None, findings: Vec::new() };
    if group.compression.is_none() && group.table_size > TABLE_SIZE_LIMIT {
        let size = group.table_size;
        let message = format!("the entry table takes {size} bytes, and newer runtimes read only {TABLE_SIZE_LIMIT}");
        report.add(Rule::BundleTableSize, message);
    }
    let targets: Vec<_> = group.entries.iter().filter_map(|entry| Some((entry, entry.named_target()?))).collect();
    for (index, (entry, target)) in targets.iter().enumerate() {
        report.place = group.place(Some(entry));
        let earlier = || targets[..index].iter().map(|(_, earlier)| earlier);
        if earlier().any(|earlier| earlier == target) {
            report.add(Rule::BundleDuplicate, format_args!("an earlier entry is also for {target}"));
        }
        if let Some((other, feature)) = earlier().find_map(|other| Some((other, mixed_feature(other, target)?))) {
            report.add(
                Rule::BundleMixedSettings,
                format_args!("of {other} and {target}, only one leaves {feature} at Any"),
            );
        }
        if let Some(generic) = earlier().find(|other| other.processor.is_generic() && other.runs_on(target).is_ok())
            && !target.processor.is_generic()
        {
            report
                .add(Rule::BundleGenericFirst, format_args!("older runtimes pick the earlier {generic} over {target}"));
        }
    }
    report.findings
}

/// The runtime picks by the ID, and the loader then goes by the ELF header.
pub(super) fn check_id(report: &mut Report, entry: &Entry, object: &CodeObject<'_>) {
    let Some(named) = entry.named_target() else { return };
    let actual = object.target;
    // Before v4 the header cannot say Any, so IDs often leave the features out.
    let is_promised = |feature| !actual.setting(feature).is_specific() || named.setting(feature).is_specific();
    let hides_a_need = object.version >= CodeObjectVersion::V4 && !TargetFeature::ALL.into_iter().all(is_promised);
    if hides_a_need || actual.runs_on(&named).is_err() {
        report.add(Rule::BundleIdMismatch, format_args!("the ID says {named}, but the code object is for {actual}"));
    }
}
