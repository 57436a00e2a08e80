//! Holds the whole-wave short cuts against the lane-by-lane path.

use super::*;
use crate::check_table::{Checks, Level};
use crate::findings::Findings;
use crate::memory::GlobalMemory;

const SIZE: usize = 2048;

/// All that an access leaves behind.
#[derive(Debug, PartialEq)]
struct Outcome {
    lanes: u64,
    rows: Vec<[u32; 64]>,
    lds: [Vec<u8>; 2],
    global: Vec<(u64, u32)>,
    scratch: Vec<(u128, bool)>,
    findings: String,
}

/// Makes a random access, and says whether a short cut served.
fn access(seed: u64, tries_short_cut: bool) -> (Outcome, bool) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut memory = GlobalMemory::default();
    let base = memory.allocate("buffer".to_owned(), SIZE as u64, 256).unwrap();
    let (mut group, mut scratch, mut checks) = (Workgroup::new(&memory), Scratch::default(), Checks::default());
    Check::ALL.iter().for_each(|&check| _ = checks.set(check, Level::Warn));
    group.findings = Findings::new(&checks);
    let region = group.memory.find(base, 1).unwrap().0;
    (0..SIZE as u64).step_by(8).for_each(|offset| region.write(offset, 8, random.u64(..)));
    // With few values, some stores are silent.
    group.lds = (0..SIZE).map(|_| u8::from(random.u8(..8) == 0)).collect();
    group.lds_marks.bits = vec![0; SIZE];
    scratch.reset(0, 64, false);
    for (lane, offset) in (0..64).flat_map(|lane| [0, 16, 32, 48].map(|offset| (lane, offset))) {
        scratch.write(lane, offset, 16, random.u128(..), &mut group.findings).unwrap();
    }
    for _ in 0..[0, 0, 0, 8][random.usize(..4)] {
        group.lds_marks.bits[random.usize(..SIZE)] = 4;
        region.set_marks(random.u64(..SIZE as u64), 1, 1);
        scratch.set_marks(random.usize(..32), random.u64(..64), 1, 1);
    }

    let (bytes, unit) = ([1u32, 2, 4, 8, 12, 16][random.usize(..6)], 1 << random.u32(..5));
    let space = [Space::Global, Space::Lds, Space::Private][random.usize(..3)];
    let mut targets = Targets::none();
    let (end, common) = (SIZE as u64 + [0, 64][random.usize(..2)] - u64::from(bytes), random.u64(..=64 / unit) * unit);
    for lane in 0..32 << random.u32(..2) {
        let offset = if space == Space::Private { common } else { random.u64(..=end / unit) * unit };
        targets.add(lane, space, offset + if space == Space::Global { base } else { 0 });
    }
    targets.drop_lanes([0, 0, 0, 0, random.u64(..), u64::MAX][random.usize(..6)]);
    let mut rows = [0, 1, 2, 3].map(|row| Row(Row::garbage(row).map(|word| word & word >> 8 & 0x0101)));

    let (group, scratch, targets) = (&mut group, &mut scratch, &targets);
    let (is_load, mut short_cut) = (random.bool(), None);
    if tries_short_cut && is_load {
        short_cut = by_width!(bytes, load_whole_wave(group, scratch, targets, &mut rows)).then_some(0);
    } else if tries_short_cut {
        short_cut = by_width!(bytes, store_whole_wave(group, scratch, targets, &rows));
    }
    let lanes = short_cut.unwrap_or_else(|| match is_load {
        true => by_size!(bytes, load_sized(group, scratch, targets, &mut rows)).unwrap(),
        false => by_size!(bytes, store_sized(group, scratch, targets, &rows)).unwrap(),
    });
    let outcome = Outcome {
        lanes,
        rows: rows.iter().map(|row| row.0).collect(),
        lds: [group.lds.clone(), group.lds_marks.bits.clone()],
        global: (0..SIZE as u64).step_by(8).map(|offset| (region.read(offset, 8), region.marks(offset, 8))).collect(),
        scratch: (0..256)
            .map(|at| scratch.read(at / 4, at as u64 % 4 * 16, 16, &mut group.findings).unwrap())
            .collect(),
        findings: format!("{:?}", group.findings.fresh),
    };
    (outcome, short_cut.is_some())
}

#[test]
fn a_whole_wave_accesses_memory_as_its_lanes_would() {
    let (mut short_cuts, mut findings) = (0, 0);
    for seed in 0..2000 {
        let ((quick, is_short_cut), (general, _)) = (access(seed, true), access(seed, false));
        assert_eq!(quick, general, "seed {seed}");
        short_cuts += usize::from(is_short_cut);
        findings += usize::from(general.findings != "[]");
    }
    assert!(short_cuts > 500 && findings > 100, "{short_cuts} {findings}");
}
