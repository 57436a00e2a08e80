//! The costs of instructions, against what AMD publishes.

use wavelift_isa::{Control, Cost, Op};

use crate::{PROCESSORS, isa};

fn cost(processor: &str, op: Op) -> Cost {
    isa(processor).cost(op, Control::None)
}

/// The cycles of each product, and those of them in which the vector ALU is free, as AMD's matrix instruction
/// calculator lists them. gfx950's are from AMD's Gluon tutorials.
#[test]
fn matrix_products_take_the_published_cycles() {
    for (processor, op, cycles, free) in [
        ("gfx90a", Op::V_MFMA_F32_32X32X8F16, 64, 60),
        ("gfx90a", Op::V_MFMA_F32_16X16X4F32, 32, 28),
        ("gfx90a", Op::V_MFMA_F64_16X16X4F64, 32, 0),
        ("gfx942", Op::V_MFMA_F32_32X32X8F16, 32, 28),
        ("gfx942", Op::V_MFMA_F32_16X16X4F32, 32, 0),
        ("gfx942", Op::V_SMFMAC_F32_16X16X32_F16, 16, 8),
        ("gfx950", Op::V_MFMA_F32_32X32X16_F16, 32, 24),
        ("gfx1100", Op::V_WMMA_F32_16X16X16_F16, 32, 0),
        ("gfx1100", Op::V_WMMA_I32_16X16X16_IU8, 32, 0),
        ("gfx1100", Op::V_WMMA_I32_16X16X16_IU4, 16, 0),
        ("gfx1201", Op::V_WMMA_F32_16X16X16_F16, 16, 0),
        ("gfx1201", Op::V_WMMA_F32_16X16X16_FP8_FP8, 8, 0),
        ("gfx1201", Op::V_SWMMAC_F32_16X16X32_F16, 16, 0),
        ("gfx1201", Op::V_SWMMAC_I32_16X16X64_IU4, 8, 0),
    ] {
        let Cost { busy, vector_hold, .. } = cost(processor, op);
        assert_eq!((busy, busy - vector_hold), (cycles, free), "{op:?} on {processor}");
    }
}

/// The phases that were measured on each processor.
#[test]
fn lds_reads_take_the_measured_phases() {
    let phases = |processor| [Op::DS_READ_B32, Op::DS_READ_B64, Op::DS_READ_B128].map(|op| cost(processor, op).busy);
    assert_eq!(phases("gfx942"), [2, 4, 8]);
    assert_eq!(phases("gfx950"), [1, 2, 4]);
    assert_eq!(phases("gfx1100"), [1, 2, 4]);
    assert_eq!(phases("gfx1201"), [1, 2, 4]);
}

#[test]
fn every_operation_takes_time() {
    for isa in PROCESSORS.map(isa) {
        for &op in Op::all().iter().filter(|&&op| isa.has(op) && !matches!(op, Op::S_DELAY_ALU | Op::S_SET_VGPR_MSB)) {
            assert!(isa.cost(op, Control::None).issue >= isa.timing().slot, "{op:?}");
        }
    }
}
