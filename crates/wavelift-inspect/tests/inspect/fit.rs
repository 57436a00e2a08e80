use wavelift_inspect::fit::{Device, Obstacle, Verdict, judge, parse_device};
use wavelift_object::CodeObjectVersion;

use crate::sample::{Sample, bundle, only_group, raw_bundle};

fn verdict(file: &[u8], device: &str) -> Verdict {
    judge(&only_group(file), &Device { target: parse_device(device).unwrap(), newest_version: CodeObjectVersion::V6 })
}

fn obstacles(verdict: &Verdict) -> Vec<Obstacle> {
    verdict.rejected.iter().map(|rejection| rejection.obstacle).collect()
}

#[test]
fn the_pick_goes_by_settings_and_prefers_the_processors_own_entry() {
    let file = bundle(&["gfx90a:xnack+", "gfx90a:xnack-", "gfx11-generic", "gfx1100"], None);
    let picked = |device| verdict(&file, device).to_string().replace("hipv4-amdgcn-amd-amdhsa--", "");
    assert_eq!(picked("      Name:     amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-   \r\n"), "loads gfx90a:xnack-\n");
    assert_eq!(picked("gfx90a"), "loads gfx90a:xnack+, if the device is xnack+\n");
    assert_eq!(picked("gfx1100"), "loads gfx1100\n");
    assert_eq!(picked("gfx1151"), "loads gfx11-generic\n");
}

#[test]
fn each_rejection_has_its_reason_and_the_advice_follows_from_them() {
    let file = bundle(&["gfx1030", "gfx942:xnack+", "gfx950:sramecc-"], None);
    let gfx942 = verdict(&file, "gfx942:sramecc+:xnack-");
    assert_eq!(obstacles(&gfx942), [Obstacle::Processor, Obstacle::Xnack, Obstacle::Processor]);
    assert!(gfx942.advice[0].contains("--offload-arch=gfx942") && gfx942.advice[1].contains("HSA_XNACK=1"));
    let gfx950 = verdict(&file, "gfx950:sramecc+:xnack-");
    assert_eq!((obstacles(&gfx950)[2], gfx950.advice.len()), (Obstacle::Sramecc, 1));
    assert!(verdict(&file, "gfx1032").advice[1].contains("HSA_OVERRIDE_GFX_VERSION=10.3.0"));
    // gfx1102 has fewer VGPRs than gfx1100, so it must not pass for it.
    assert_eq!(verdict(&Sample::new("gfx1100").linked(), "gfx1102").advice.len(), 1);
}

#[test]
fn the_loader_has_reasons_of_its_own() {
    let mut generic = Sample::new("gfx12-generic").linked();
    generic[0x33] = 0;
    assert_eq!(obstacles(&verdict(&generic, "gfx1201")), [Obstacle::GenericVersion]);
    let sample = Sample::new("gfx942");
    assert_eq!(obstacles(&verdict(&sample.object().to_relocatable().unwrap(), "gfx942")), [Obstacle::NotLinked]);
    let older = Device { target: sample.target, newest_version: CodeObjectVersion::V5 };
    assert_eq!(obstacles(&judge(&only_group(&sample.linked()), &older)), [Obstacle::CodeObjectVersion]);
}

#[test]
fn a_damaged_pick_is_not_passed_over() {
    let file = raw_bundle(&[("gfx1100", b"junk"), ("gfx11-generic", &Sample::new("gfx11-generic").linked())]);
    let verdict = verdict(&file, "gfx1100");
    assert_eq!((&verdict.picked, obstacles(&verdict)), (&None, vec![Obstacle::Unreadable]));
}
