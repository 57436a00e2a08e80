use wavelift_target::{Limiter, Occupancy, Processor, Subtarget, TargetId, Usage};

#[test]
fn the_scarcest_resource_is_named() {
    let gfx942 = Subtarget::new("gfx942".parse().unwrap());
    let small = Usage { sgprs: 20, vgprs: 16, lds_bytes: 0, workgroup_size: 256 };
    let cases = [
        (small, 8, Limiter::WaveSlots),
        (Usage { vgprs: 129, ..small }, 3, Limiter::Vgprs),
        (Usage { sgprs: 106, ..small }, 7, Limiter::Sgprs),
        (Usage { lds_bytes: 32 * 1024, ..small }, 2, Limiter::Lds),
        (Usage { workgroup_size: 768, ..small }, 6, Limiter::WorkgroupSize),
    ];
    for (usage, waves, limiter) in cases {
        assert_eq!(gfx942.occupancy(usage), Occupancy { waves, limiter });
    }
}

#[test]
fn a_budget_is_the_most_that_keeps_its_occupancy() {
    for subtarget in Processor::supported().map(TargetId::new).map(Subtarget::new) {
        for waves in 1..=subtarget.max_waves_per_eu() {
            let vgprs = subtarget.vgpr_budget(waves);
            assert!(subtarget.waves_with_vgprs(vgprs) >= waves);
            assert!(vgprs == subtarget.max_vgprs() || subtarget.waves_with_vgprs(vgprs + 1) < waves);
            assert!(
                subtarget.waves_with_sgprs(subtarget.sgpr_budget(waves) + subtarget.extra_sgprs(true, true)) >= waves
            );
        }
    }
}
