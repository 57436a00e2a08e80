//! What the encoder adds: far branches, addresses and the prologue for preloaded arguments.

use wavelift_isa::{Isa, Op};
use wavelift_mir::encoded::{Encoded, FixupKind};
use wavelift_mir::{Code, late, phys};

use crate::support::{assembly, isa, kernel, options};

fn function(lines: impl IntoIterator<Item = String>, target: &str) -> phys::Function {
    let mut document = wavelift_text::read(kernel(lines).as_bytes(), "test.mir", &options(target).lower).unwrap();
    match document.functions.remove(0).code {
        Code::Physical(function) => function,
        Code::Virtual(_) => unreachable!("the body has no virtual registers"),
    }
}

fn listing(isa: Isa, encoded: &Encoded) -> Vec<String> {
    let (mut lines, mut rest) = (Vec::new(), &encoded.code[..]);
    while !rest.is_empty() {
        let decoded = isa.decode(rest).unwrap();
        lines.push(isa.display(&decoded.insts()).to_string());
        rest = &rest[decoded.size..];
    }
    lines
}

/// Block `n` starts with `s_sleep n`, has up to 40 KB of filling, and ends in a branch to a random block.
#[test]
fn far_branches_arrive_and_the_code_between_runs_through() {
    const BLOCKS: usize = 40;
    let (isa, mut random) = (isa("gfx1100"), fastrand::Rng::with_seed(1));
    let targets: Vec<_> = (0..BLOCKS).map(|_| random.usize(..BLOCKS)).collect();
    let lines = targets.iter().enumerate().flat_map(|(index, target)| {
        let code = [
            format!("  S_SLEEP {index}"),
            assembly("v_fma_f32 v0, v1, v2, 0x1234"),
            format!("  S_CBRANCH_SCC1 %bb.{target}"),
        ];
        [format!("bb.{index}:")].into_iter().chain(code)
    });
    let mut function = function(lines.chain([format!("bb.{BLOCKS}:"), "  S_ENDPGM 0".to_owned()]), "gfx1100");
    for block in function.blocks.values_mut().take(BLOCKS) {
        block.insts.splice(1..1, vec![block.insts[1]; random.usize(..3400)]);
    }
    let encoded = late::encode(&function).unwrap();
    assert!(encoded.code.len() > 4 << 17);

    let at = |offset: usize| isa.decode(&encoded.code[offset..]).unwrap();
    let taken = |offset: usize| (offset + 4).checked_add_signed(4 * at(offset).first.mods.imm as isize).unwrap();
    let past_jumps = |mut offset: usize| {
        while at(offset).first.op == Op::S_BRANCH {
            assert!(encoded.block_offsets.contains(&(taken(offset) as u32)));
            offset = taken(offset);
        }
        offset
    };
    let (mut offset, mut targets) = (0, targets.into_iter());
    for expected in function.blocks.values().flat_map(|block| &block.insts) {
        offset = past_jumps(offset);
        assert_eq!(at(offset).first.op, expected.inst.op);
        if expected.inst.op == Op::S_CBRANCH_SCC1 {
            let arrival = at(past_jumps(taken(offset))).first;
            assert_eq!((arrival.op, arrival.mods.imm as usize), (Op::S_SLEEP, targets.next().unwrap()));
        }
        offset += at(offset).size;
    }
}

#[test]
fn an_address_is_relative_to_the_counter_that_was_read() {
    let halves = "target-flags(amdgpu-rel32-lo) @test + 100, target-flags(amdgpu-rel32-hi) @test + 100";
    for (target, expected) in [("gfx942", [(8, 104), (16, 112)]), ("gfx1201", [(16, 112), (28, 124)])] {
        let lines = ["bb.0:".to_owned(), format!("  $sgpr4_sgpr5 = SI_PC_ADD_REL_OFFSET {halves}")];
        let encoded = late::encode(&function(lines, target)).unwrap();
        let fixups: Vec<_> = encoded.fixups.iter().map(|fixup| (fixup.kind, (fixup.offset, fixup.addend))).collect();
        assert_eq!(fixups, [(FixupKind::Rel32Lo, expected[0]), (FixupKind::Rel32Hi, expected[1])]);
        assert_eq!(listing(isa(target), &encoded).contains(&"s_sext_i32_i16 s5, s5".to_owned()), target == "gfx1201");
    }
}

#[test]
fn old_firmware_loads_the_preloaded_arguments_in_aligned_pieces() {
    let mut function = function(["bb.0:", "  S_ENDPGM 0"].map(str::to_owned), "gfx942");
    let entry = &mut function.context.kernel_entry;
    entry.kernarg_segment_ptr = Some(wavelift_isa::Reg::sgpr(0));
    entry.preloaded = Some((wavelift_isa::Reg::sgpr(2), 11));
    let encoded = late::encode(&function).unwrap();
    let expected = [
        "s_load_dwordx2 s[2:3], s[0:1], 0x0",
        "s_load_dwordx8 s[4:11], s[0:1], 0x8",
        "s_load_dword s12, s[0:1], 0x28",
        "s_waitcnt lgkmcnt(0)",
        "s_branch 56",
    ];
    assert_eq!(listing(isa("gfx942"), &encoded)[..5], expected);
    assert_eq!(encoded.block_offsets, [256]);
}
