//! The order in which assembly lists an instruction's operands. The printer and the parser both follow it.

use crate::{Class, Immediate, Isa, Op, Traits};

/// One comma-separated position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Dst(usize),
    Src(usize),
    Immediate,
    /// The SGPR offset of a scalar access, or else its constant offset.
    ScalarOffset,
    /// The constant offset of a prefetch.
    Offset,
}

impl Place {
    /// Whether assembly leaves it out when it is absent: the SGPR address of a flat access, or a descriptor's last groups.
    pub fn is_optional(self, class: Class) -> bool {
        matches!((class, self), (Class::Flat | Class::Tensor, Self::Src(2..)))
    }
}

/// The positions of `op`. `has_dst` tells whether an atomic returns, and whether a load writes a register.
pub(super) fn places(isa: Isa, op: Op, has_dst: bool) -> impl Iterator<Item = Place> + Clone {
    use Place::{Dst, Offset, ScalarOffset, Src};
    let info = isa.info(op);
    let order: &[Place] = match (info.class, op) {
        (_, Op::S_ATC_PROBE | Op::S_ATC_PROBE_BUFFER) => &[Src(2), Src(0), ScalarOffset],
        (Class::Smem, _) if info.src[2].exists() && info.bytes == 0 => &[Src(0), Offset, Src(1), Src(2)],
        (Class::Smem, _) => &[Dst(0), Src(2), Src(0), ScalarOffset],
        _ if info.has_lds_destination() => &[Src(1), Src(0), Src(2)],
        (Class::Buffer, _) => &[Dst(0), Src(1), Src(0), Src(2), Src(3)],
        (_, Op::S_SETREG_B32 | Op::S_SETREG_IMM32_B32) => &[Place::Immediate, Src(0)],
        _ => &[Dst(0), Dst(1), Src(0), Src(1), Src(2), Src(3), Src(4), Place::Immediate],
    };
    let in_place = info.is(Traits::ATOMIC) && info.tied.is_some();
    order.iter().copied().filter(move |place| match *place {
        Dst(0) => info.dst[0].exists() && has_dst && !in_place,
        Dst(_) => info.has_carry_out(),
        Src(1) if info.is(Traits::SWAP) => false,
        Src(index) => info.src[index].exists() && (in_place || !info.is_tied(index)),
        Place::Immediate => !matches!(info.immediate, Immediate::None | Immediate::Bitop3 | Immediate::ScaleSel),
        ScalarOffset | Offset => info.src[1].exists(),
    })
}
