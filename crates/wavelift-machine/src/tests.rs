//! Executes single instructions on garbage, to show that each has semantics and that none can panic.

mod short_cuts;

use std::collections::BTreeSet;

use wavelift_isa::{Accepts, Class, Flags, Inst, Op, Operand, Reg, Slot};
use wavelift_target::{Subtarget, WaveSize};

use crate::check_table::{Check, Checks, Level};
use crate::findings::Findings;
use crate::machine::Machine;
use crate::memory::GlobalMemory;
use crate::program::{LoadedCode, Text};
use crate::row::Row;
use crate::step::{Code, Step};
use crate::unwritten::{self, Trials};
use crate::wave::Wave;
use crate::workgroup::{Barrier, Workgroup};

const PROCESSORS: [&str; 10] =
    ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx900", "gfx908", "gfx1010", "gfx1250"];

pub fn machine(processor: &str) -> Machine {
    Machine { subtarget: Subtarget::new(processor.parse().unwrap()), sgprs: 106, vgprs: 256, agprs: 256 }
}

impl LoadedCode for Text {
    fn text_at(&self, address: u64) -> Option<&Text> {
        self.code_at(address).map(|_| self)
    }

    fn place(&self, _: u64) -> Option<crate::Place> {
        None
    }

    fn sources(&self, _: u64) -> Vec<crate::Source> {
        Vec::new()
    }

    fn demangle(&self, symbol: &str) -> String {
        symbol.to_owned()
    }
}

struct Bench<'a> {
    machine: Machine,
    wave: Wave,
    group: Workgroup<'a>,
}

impl<'a> Bench<'a> {
    fn new(machine: Machine, memory: &'a GlobalMemory) -> Self {
        let (mut wave, mut group) = (Wave::new(0, machine.lanes()), Workgroup::new(memory));
        wave.vector = (0..u32::from(machine.vgprs + machine.agprs)).map(Row::garbage).collect();
        wave.marks.reset(&machine, true);
        group.lds = vec![0; 1 << 16];
        group.lds_marks.reset(group.lds.len());
        Self { machine, wave, group }
    }

    /// Why the instruction cannot be executed, or faulted.
    fn execute(&mut self, bytes: &[u8], scalars: impl Fn(usize) -> u32) -> Option<String> {
        let text = Text { address: 0x1000, bytes: bytes.to_vec() };
        let mut code = Code::new(self.machine, self.machine);
        (self.wave.pc, self.wave.scalar) = (text.address, std::array::from_fn(scalars));
        self.group.barrier = Barrier { members: 2, ..Barrier::default() };
        self.wave.barriers_signalled = 0;
        self.wave.marks.reset(&self.machine, true);
        self.wave.marks.scalars &= !(3 << Reg::EXEC_LO.0);
        let Self { machine, wave, group } = self;
        let outcome = code.fetch(&text, wave, None, &mut group.findings).and_then(|id| {
            let Step { footprint, flow, action, .. } = &code.steps[id as usize];
            unwritten::execute(machine, footprint, flow, action, wave, group, &mut Trials::default())
        });
        outcome.err().map(|trap| trap.0.message)
    }
}

fn register_for(machine: &Machine, slot: Slot, index: u16) -> Operand {
    match (slot.dwords(machine.subtarget.wave), slot.accepts.intersects(Accepts::VGPR | Accepts::AGPR)) {
        (0, _) => Operand::None,
        (count, true) => Operand::Reg(Reg::vgpr(index), count),
        (count, false) => Operand::Reg(Reg::sgpr(index), count),
    }
}

#[test]
fn every_operation_of_the_table_has_semantics() {
    for machine in PROCESSORS.map(machine) {
        for &op in Op::all().iter().filter(|&&op| machine.isa().has(op)) {
            let (mut inst, info) = (Inst::new(op), machine.isa().info(op));
            let operand = |slot| register_for(&machine, slot, 0);
            (inst.dst, inst.src) = (info.dst.map(operand), info.src.map(operand));
            inst.mods.flags.set(Flags::OFFEN, info.class == Class::Buffer);
            if let Err(trap) = Step::new(&machine, 0, 4, &inst, None) {
                assert!(
                    !trap.0.message.contains("semantics") && !trap.0.message.contains("operands"),
                    "{op:?}: {trap:?}"
                );
            }
        }
    }
}

#[test]
fn random_instructions_never_panic() {
    let (memory, mut rng) = (GlobalMemory::default(), fastrand::Rng::with_seed(4));
    for (index, mut machine) in PROCESSORS.into_iter().chain(["gfx1100", "gfx1201"]).map(machine).enumerate() {
        if index >= PROCESSORS.len() {
            (machine.subtarget.wave, machine.vgprs, machine.agprs) = (WaveSize::Wave64, 200, 0);
        }
        let (mut bench, mut executed) = (Bench::new(machine, &memory), 0);
        // With nothing denied, the most instructions execute.
        let mut checks = Checks::default();
        Check::ALL.iter().for_each(|&check| _ = checks.set(check, Level::Allow));
        bench.group.findings = Findings::new(&checks);
        for _ in 0..10_000 {
            // Clearing bits makes reserved fields, and so valid instructions, likely.
            let bits = (rng.u128(..) & rng.u128(..) | u128::from(rng.u32(..) & 0xffff_0000) | 1 << 31)
                ^ u128::from(rng.u8(..4) == 0) << 31;
            let scalars = Row::garbage(rng.u32(..));
            bench.wave.mode.0 = rng.u32(..) & rng.u32(..) & rng.u32(..);
            executed += usize::from(
                bench.execute(&bits.to_le_bytes(), |index| scalars[index % 64] >> (bits as u32 % 32)).is_none(),
            );
        }
        assert!(executed > 1000, "{executed}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn shared_encodings_execute() {
    let (memory, mut refused) = (GlobalMemory::default(), BTreeSet::new());
    for processor in PROCESSORS {
        let table = std::fs::read_to_string(format!(
            "{}/../../../shared/encodings/{processor}.tsv",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap();
        let mut bench = Bench::new(machine(processor), &memory);
        for (hex, text) in table.lines().filter_map(|line| line.split_once('\t')) {
            let bytes: Vec<_> =
                (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect();
            bench.wave.mode.0 = 0xf0;
            let is_exec = |index| index == usize::from(Reg::EXEC_LO.0);
            let failure = bench.execute(&bytes, |index| u32::from(is_exec(index)));
            let is_optional_part = [" gds", " tfe", "lds_direct"].iter().any(|modifier| text.contains(modifier));
            // docs/gfx1250.md lists these. LLVM's assembler also takes RDNA 4's products, which the processor lacks.
            let is_known_gap = processor == "gfx1250"
                && (text.starts_with("v_swmmac") && text.contains(" index_key")
                    || text.starts_with("v_cvt_f32_fp8") && text.contains(" clamp")
                    || ["_16x16x16_", "v_wmma_i32_16x16x32_", "v_swmmac_i32_16x16x64_"]
                        .iter()
                        .any(|it| text.contains(it))
                    || text.starts_with("v_swmmac") && text.contains("_16x16x32_"));
            if failure.is_some_and(|why| why.starts_with("unsupported") || why.starts_with("illegal"))
                && !is_optional_part
                && !is_known_gap
            {
                refused.insert(text.split(' ').next().unwrap().to_owned());
            }
        }
    }
    let expected = "s_alloc_vgpr s_barrier_signal s_barrier_signal_isfirst s_barrier_wait s_code_end s_get_barrier_state s_rfe_b64 \
        s_rfe_i64 s_rfe_restore_b64 s_scratch_load_dword s_scratch_load_dwordx2 s_scratch_load_dwordx4 s_scratch_store_dword \
        s_scratch_store_dwordx2 s_scratch_store_dwordx4 tensor_save tensor_stop v_illegal v_mfma_ld_scale_b32 \
        v_screen_partition_4se_b32_dpp \
        v_screen_partition_4se_b32_e32 v_screen_partition_4se_b32_e64 v_screen_partition_4se_b32_sdwa \
        v_swmmac_bf16f32_16x16x64_bf16";
    assert_eq!(Vec::from_iter(refused).join(" "), expected);
}
