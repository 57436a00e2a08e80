use wavelift_target::Setting::{Any, Off, On, Unsupported};
use wavelift_target::{Mismatch, Processor, TargetFeature, TargetId};

fn id(text: &str) -> TargetId {
    text.parse().unwrap()
}

fn refusal(text: &str) -> String {
    text.parse::<TargetId>().unwrap_err().to_string()
}

#[test]
fn features_parse_in_any_order_and_print_canonically() {
    assert_eq!(id("gfx90a:xnack-:sramecc+").to_string(), "gfx90a:sramecc+:xnack-");
    assert_eq!(id(" amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-\r\n"), id("gfx942:xnack-:sramecc+"));
    assert_eq!(id("amdgcn-amd-amdhsa-unknown-gfx11-generic").to_string(), "gfx11-generic");
    assert_eq!(id("fiji").to_string(), "gfx803");
    assert_eq!((id("gfx900").xnack, id("gfx900").sramecc), (Any, Unsupported));
}

#[test]
fn a_triple_with_a_version_must_fit_the_processor() {
    assert_eq!(id("amdgpu9.42-amd-amdhsa-unknown-gfx942:xnack-"), id("gfx942:xnack-"));
    assert_eq!(id("amdgpu9.0a-amd-amdhsa--gfx90a"), id("gfx90a"));
    assert_eq!(id("amdgpu9.4-amd-amdhsa-unknown-gfx9-4-generic"), id("gfx9-4-generic"));
    assert_eq!(id("amdgpu11-amd-amdhsa-unknown-gfx1151"), id("gfx1151"));
    assert_eq!(id("amdgpu12.01-amd-amdhsa-unknown-"), id("gfx1201"));
    assert_eq!(id("amdgpu-amd-amdhsa--gfx1030"), id("gfx1030"));
    assert_eq!(refusal("amdgpu9.42-amd-amdhsa--gfx950"), "the architecture amdgpu9.42 does not include gfx950");
}

#[test]
fn wrong_ids_say_what_is_wrong() {
    assert_eq!(refusal("gfx924"), "unknown processor \"gfx924\"; did you mean gfx942?");
    assert!(refusal("GFX1100").ends_with("did you mean gfx1100?"));
    assert!(refusal("gfx941").ends_with("did you mean gfx942?"));
    assert!(refusal("sm_90").contains("the supported processors are gfx900, gfx902"));
    assert_eq!(refusal("gfx1100:xnack+"), "gfx1100 has no xnack setting; leave it out of the target ID");
    assert_eq!(refusal("gfx942:xnack+:xnack-"), "the target ID sets xnack twice");
    assert!(refusal("gfx942:xnack").starts_with("unknown feature \"xnack\""));
    let unsupported = id("gfx803").processor.require_supported().unwrap_err().to_string();
    assert!(unsupported.starts_with("processor gfx803 is not supported") && unsupported.contains("gfx1201"));
}

#[test]
fn code_runs_where_each_setting_is_any_or_the_same() {
    for feature in TargetFeature::ALL {
        for (code, device) in [Any, Off, On].into_iter().flat_map(|code| [(code, Off), (code, On)]) {
            let (mut code_id, mut device_id) = (id("gfx942"), id("gfx942:sramecc+:xnack-"));
            *code_id.setting_mut(feature) = code;
            *device_id.setting_mut(feature) = device;
            let fits = code == Any || code == device;
            let expected = if fits { Ok(()) } else { Err(Mismatch::Feature { feature, code, device }) };
            assert_eq!(code_id.runs_on(&device_id), expected);
            assert_eq!(code.combine(device), fits.then_some(device));
        }
    }
}

#[test]
fn generic_code_runs_on_its_family_alone() {
    assert_eq!(id("gfx11-generic").runs_on(&id("gfx1151")), Ok(()));
    assert!(matches!(id("gfx11-generic").runs_on(&id("gfx1200")), Err(Mismatch::Processor { .. })));
    assert!(id("gfx1100").runs_on(&id("gfx1101")).is_err());
    for processor in Processor::all().iter().filter(|processor| processor.family.is_some()) {
        assert!(Processor::named(processor.family.unwrap()).is_ok_and(Processor::is_generic), "{processor}");
    }
}

#[test]
fn e_flags_carry_the_id() {
    assert_eq!(id("gfx90a:sramecc+:xnack-").e_flags(), 0xe3f);
    for processor in Processor::all() {
        let id = TargetId::new(processor);
        assert_eq!(TargetId::from_e_flags(id.e_flags(), 6), Some(id));
    }
    assert_eq!(TargetId::from_e_flags(0x22f, 3), Some(id("gfx906:sramecc+:xnack-")));
}

#[test]
fn a_generic_target_has_the_errata_of_every_member_and_no_more_than_each_can_do() {
    use wavelift_target::{Features, Processor};
    for generic in Processor::supported().filter(|processor| processor.is_generic()) {
        for member in generic.members() {
            assert!(generic.has(member.features & Features::ERRATA), "{generic} ignores errata of {member}");
            assert!(member.has(generic.features - Features::ERRATA - Features::REQUIRES_COV6), "{member}");
        }
    }
}
