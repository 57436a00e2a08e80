//! Properties of every row, on every processor.

use std::io::Write as _;
use std::process::{Command, Stdio};

use wavelift_isa::{
    Accepts, Atomic, Class, Comparison, Control, Flags, Form, Inst, Isa, MatrixShape, Op, Operand, Outcomes, Predicate,
    Reg, Slot, Traits, Type,
};
use wavelift_target::architecture::DppControls;
use wavelift_target::{Processor, Subtarget, TargetId, WaveSize};

use crate::{PROCESSORS, isa};

/// An instruction of `op` with registers that differ from slot to slot.
fn example(isa: Isa, op: Op, form: Form) -> Inst {
    let (info, mut inst) = (isa.info(op), Inst { form, ..Inst::new(op) });
    let operand = |slot: Slot, position: u16, dwords: u8| match slot.accepts {
        _ if !slot.exists() || dwords == 0 => Operand::None,
        _ if slot.ty == Type::Mask => Operand::Reg(Reg::VCC_LO, dwords),
        accepts if accepts.contains(Accepts::VGPR) => Operand::Reg(Reg::vgpr(32 * position), dwords),
        accepts if accepts.contains(Accepts::AGPR) => Operand::Reg(Reg::agpr(32 * position), dwords),
        accepts if accepts.contains(Accepts::INLINE) && info.class != Class::Buffer => Operand::Inline(129),
        Accepts::LITERAL => Operand::Literal,
        _ if op.name().starts_with("s_waitcnt_") => Operand::Reg(Reg::NULL, 1),
        _ => Operand::Reg(Reg::sgpr(16 * position), dwords),
    };
    for index in (0..5).rev() {
        inst.src[index] = operand(info.src[index], 1 + index as u16, isa.src_dwords(&inst, index));
    }
    inst.dst = [0, 1].map(|index| operand(info.dst[index], 0, isa.dst_dwords(&inst, index)));
    match info.tied.map(usize::from) {
        Some(_) if !info.dst[0].exists() => {}
        Some(tied) if info.is(Traits::ATOMIC) => inst.dst[0] = inst.src[tied],
        Some(tied) => inst.src[tied] = inst.dst[0],
        None if info.is(Traits::SWAP) => (inst.dst[1], inst.src[1]) = (inst.src[0], inst.dst[0]),
        None => {}
    }
    if info.class == Class::Scratch {
        inst.src[2] = Operand::None;
    }
    inst.literal =
        if inst.src.contains(&Operand::Literal) { if info.class == Class::Smem { 7 } else { 0x45 } } else { 0 };
    inst.mods.cache = u8::from(info.is(Traits::ATOMIC) && info.class != Class::Ds && info.dst[0].exists());
    inst.mods.flags.set(Flags::GDS, info.is(Traits::GDS));
    inst.mods.flags.set(Flags::LDS, info.is(Traits::LDS_DMA) && info.class == Class::Buffer);
    if info.implies_literal64() {
        inst.mods.control = Control::Literal64 { high: 0x4045_0000 };
    }
    if info.is(Traits::MFMA) {
        inst.mods.control = Control::Matrix { cbsz: 0, abid: 0, blgp: 0 };
    }
    inst
}

/// Every operation in every form but the dual ones, with DPP and SDWA where it takes them.
pub fn examples(isa: Isa) -> Vec<Inst> {
    // Only the first of these controls goes with 64 bits.
    let ctrl = if isa.encoding().dpp_controls == DppControls::WaveShifts { 0x113 } else { 0x153 };
    let dpp = Control::Dpp16 { ctrl, row_mask: 5, bank_mask: 6, bound_ctrl: true, fetch_inactive: false };
    let mut insts = Vec::new();
    for (&op, form) in Op::all().iter().flat_map(|op| [(op, Form::Full), (op, Form::Short)]) {
        if isa.has_form(op, form) {
            let inst = example(isa, op, form);
            let with = |control| Inst { mods: wavelift_isa::Modifiers { control, ..inst.mods }, ..inst };
            let src_sel = [4, if isa.info(op).src[1].exists() { 1 } else { 6 }];
            let sdwa = Control::Sdwa { dst_sel: 6, dst_unused: 0, src_sel, sext: [false; 2] };
            insts.push(inst);
            insts.extend(isa.has_dpp(op, form).then(|| with(dpp)));
            insts.extend((form == Form::Short && isa.has_sdwa(op)).then(|| with(sdwa)));
        }
    }
    insts
}

pub fn bytes(isa: Isa, inst: Inst) -> Vec<u8> {
    let mut bytes = Vec::new();
    isa.encode(&[inst], &mut bytes).unwrap();
    bytes
}

#[test]
fn every_operation_survives_its_bytes_and_its_text() {
    for isa in PROCESSORS.map(isa) {
        for inst in examples(isa) {
            let text = isa.display(&[inst]).to_string();
            assert_eq!(isa.validate(&inst), Ok(()), "{text}");
            let bytes = bytes(isa, inst);
            assert_eq!(bytes.len(), isa.size(&inst) as usize, "{text}");
            assert_eq!(isa.decode(&bytes).map(|decoded| decoded.first), Ok(inst), "{text}");
            assert_eq!(isa.parse(&text).map(|parsed| self::bytes(isa, parsed.first)), Ok(bytes), "{text}");
        }
    }
}

#[test]
fn names_and_twins_are_consistent() {
    assert_eq!(Op::all().len(), Op::COUNT);
    for (number, &op) in Op::all().iter().enumerate() {
        assert_eq!((op as usize, Op::named(op.name())), (number, Some(op)));
        if let Some(twin) = op.info().twin {
            assert_eq!(twin.info().twin, Some(op));
            assert!(PROCESSORS.map(isa).iter().any(|isa| isa.has(op) && isa.has(twin)), "{op:?}");
        }
    }
}

/// Names are the ISA's own account of an operation, so they are a second source for the columns.
#[test]
fn columns_agree_with_names() {
    for &op in Op::all() {
        let (name, info) = (op.name(), op.info());
        let says = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        if says(&["lane", "permute", "swizzle", "_tr_", "mfmac_", "wmma"]) {
            assert!(info.is(Traits::CROSSES_LANES), "{name}");
        }
        assert_eq!(op.atomic().is_some_and(Atomic::is_compare_and_swap), says(&["cmps"]), "{name}");
        assert_eq!(op.comparison().is_some(), says(&["_cmp_", "_cmpx_", "_cmpk_", "_bitcmp"]), "{name}");
        if let Some(MatrixShape { size, depth, .. }) = op.matrix() {
            // A product with more rows than columns is several square ones, and has a result for each.
            let lanes = if info.is(Traits::WMMA) && op.wmma_cycles().is_some() { 32 } else { 0 };
            let elements = lanes * usize::from(info.dst[0].dwords(WaveSize::Wave32));
            let rows = usize::from(size).max(elements / usize::from(size));
            assert!(name.contains(&format!("_{rows}x{size}x{depth}")), "{name}");
        }
        if let Some(wide) = op.wide_twin() {
            assert_eq!((wide.atomic(), wide.info().bytes), (op.atomic(), 8), "{name}");
        }
    }
}

#[test]
fn a_twin_comparison_exchanges_less_and_greater() {
    for &op in Op::all() {
        let Some(Comparison { predicate: Predicate::Relation(outcomes), element }) = op.comparison() else { continue };
        let Some(twin) = op.info().twin.or(op.info().is(Traits::COMMUTATIVE).then_some(op)) else { continue };
        let mut exchanged = outcomes;
        exchanged.set(Outcomes::LESS, outcomes.contains(Outcomes::GREATER));
        exchanged.set(Outcomes::GREATER, outcomes.contains(Outcomes::LESS));
        assert_eq!(twin.comparison(), Some(Comparison { predicate: Predicate::Relation(exchanged), element }));
    }
}

#[test]
fn features_narrow_a_family() {
    for (op, with, without) in [
        (Op::V_FMAC_F32, "gfx906", "gfx904"),
        (Op::V_MAD_MIX_F32, "gfx900", "gfx9-generic"),
        (Op::S_ADD_F32, "gfx1150", "gfx1100"),
        (Op::V_CVT_F32_FP8, "gfx942", "gfx9-4-generic"),
        (Op::V_MFMA_F32_16X16X8XF32, "gfx942", "gfx9-4-generic"),
    ] {
        assert!(isa(with).has(op) && !isa(without).has(op), "{op:?}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_encodes_every_operation_alike() {
    let mut failures = Vec::new();
    for processor in Processor::supported() {
        for wave in [WaveSize::Wave32, WaveSize::Wave64].into_iter().filter(|&wave| processor.supports_wave(wave)) {
            let isa = Isa::new(Subtarget { wave, ..Subtarget::new(TargetId::new(processor)) });
            let mut insts = examples(isa);
            // LLVM 22 reads these only where it names halves by default.
            insts.retain(|inst| isa.always_names_halves(inst.op) == isa.names_halves());
            let source: String = insts.iter().map(|&inst| format!("{}\n", isa.display(&[inst]))).collect();
            let mut child = Command::new("llvm-mc-22")
                .args(["-triple=amdgcn-amd-amdhsa", "-show-encoding", &format!("-mcpu={}", processor.name)])
                .arg(format!("-mattr=+wavefrontsize{}", wave.lanes()))
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap();
            child.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
            let output = child.wait_with_output().unwrap();
            if !output.status.success() {
                failures.push(format!("{} {wave:?}\n{}", processor.name, String::from_utf8_lossy(&output.stderr)));
                continue;
            }
            let listing = String::from_utf8(output.stdout).unwrap();
            let theirs: Vec<_> = listing.lines().filter_map(|line| line.split_once("; encoding: ")).collect();
            assert_eq!(theirs.len(), insts.len());
            for ((inst, ours), (text, encoding)) in insts.into_iter().zip(source.lines()).zip(theirs) {
                // LLVM's assembler prints these without their suffix or their symbolic operand.
                let is_echoed_otherwise =
                    matches!(inst.op, Op::V_NOP | Op::V_CLREXCP | Op::V_PIPEFLUSH | Op::S_VERSION)
                        || matches!(inst.op, Op::V_CVT_PK_F16_FP8 | Op::V_CVT_PK_F16_BF8);
                let bytes: Vec<_> = bytes(isa, inst).iter().map(|byte| format!("{byte:#04x}")).collect();
                if format!("[{}]", bytes.join(",")) != encoding || ours != text.trim() && !is_echoed_otherwise {
                    failures.push(format!("{} {ours} is {} {encoding}", processor.name, text.trim()));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
