use wavelift_object::{CodeObjectVersion, Field, KernelDirectives};
use wavelift_target::{Processor, Subtarget, TargetId};

/// Valid directives with every field drawn at random.
pub fn random_directives(target: TargetId, random: &mut fastrand::Rng) -> KernelDirectives {
    let subtarget = Subtarget::new(target);
    loop {
        let mut directives = KernelDirectives::new(&subtarget, CodeObjectVersion::V6);
        for &field in Field::ALL.iter().filter(|field| field.exists_on(target.processor)) {
            let max = match field {
                // An assembler takes the wave size from its command line, and allows shared VGPRs in wave64 alone.
                Field::Wave32 | Field::SharedVgprCount => continue,
                Field::KernargPreloadLength => 4,
                _ => field.max(target.processor),
            };
            directives.fields.set(field, random.u32(..=max));
        }
        directives.next_free_vgpr = Some(random.u32(..=subtarget.max_vgprs()));
        directives.next_free_sgpr = Some(random.u32(..=subtarget.addressable_sgprs()));
        directives.accum_offset = Field::AccumOffset.exists_on(target.processor).then(|| 4 * random.u32(1..=64));
        directives.reserve_vcc = random.bool();
        directives.reserve_flat_scratch = random.bool();
        if directives.finish().is_ok() {
            return directives;
        }
    }
}

fn parse(target: TargetId, text: &str) -> Result<KernelDirectives, String> {
    let mut directives = KernelDirectives::new(&Subtarget::new(target), CodeObjectVersion::V6);
    for (name, value) in text.lines().map(|line| line.trim().split_once(' ').unwrap()) {
        directives.apply(name, value.parse().unwrap()).map_err(|error| error.to_string())?;
    }
    directives.finish().map_err(|error| error.to_string())?;
    Ok(directives)
}

#[test]
fn a_descriptor_prints_as_directives_that_give_it_again() {
    let mut random = fastrand::Rng::with_seed(2);
    for target in Processor::supported().map(TargetId::new) {
        for _ in 0..50 {
            let descriptor = random_directives(target, &mut random).finish().unwrap();
            let text = KernelDirectives::describing(&descriptor, target, CodeObjectVersion::V6).to_string();
            assert_eq!(parse(target, &text).unwrap().finish(), Ok(descriptor), "{target}\n{text}");
            assert_eq!(descriptor.stray_bits(target.processor), []);
        }
    }
}

#[test]
fn wrong_directives_are_named() {
    let refusal = |target: &str, text: &str| {
        let text = format!(".amdhsa_next_free_vgpr 8\n.amdhsa_next_free_sgpr 8\n{text}");
        parse(target.parse().unwrap(), &text).unwrap_err()
    };
    assert_eq!(refusal("gfx942", ""), ".amdhsa_accum_offset is required");
    assert_eq!(refusal("gfx942", ".amdhsa_accum_offset 12"), ".amdhsa_accum_offset is 12, but must be from 4 to 8");
    assert_eq!(refusal("gfx1100", ".amdhsa_tg_split 1"), ".amdhsa_tg_split is not a kernel directive on gfx1100");
    assert!(refusal("gfx1100", ".amdhsa_inst_pref_size 64").ends_with("from 0 to 63"));
    assert!(
        refusal("gfx1100", ".amdhsa_user_sgpr_dispatch_ptr 1\n.amdhsa_user_sgpr_count 1").ends_with("from 2 to 16")
    );
}
