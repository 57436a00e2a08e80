//! Branches, calls, barriers and the end of a wave.

use wavelift_isa::{Inst, Op, Operand, Reg};

use crate::action::{Action, action, nothing, on_wave, unsupported};
use crate::fault::TRAPPED;
use crate::machine::Machine;
use crate::operand::{ScalarTarget, Type, Uniform, scalar_registers};
use crate::trap::{Result, Trap};
use crate::wave::{Status, Wave};

/// The barrier number of the whole workgroup.
const WORKGROUP_BARRIER: i16 = -1;
/// Calls that never return, as in a loop of `s_swappc_b64`, must not use up the host's memory.
const MAX_RECORDED_CALLS: usize = 1 << 16;

pub fn prepare(_: &Machine, inst: &Inst) -> Result<Option<Action>> {
    use Op::*;
    let imm = inst.mods.imm;
    let distance = i64::from(imm as i16) * 4;
    let action = match inst.op {
        S_BRANCH => branch(distance, |_| true),
        S_CBRANCH_SCC0 => branch(distance, |wave| !wave.scc()),
        S_CBRANCH_SCC1 => branch(distance, Wave::scc),
        S_CBRANCH_VCCZ => branch(distance, |wave| wave.mask(Reg::VCC_LO) == 0),
        S_CBRANCH_VCCNZ => branch(distance, |wave| wave.mask(Reg::VCC_LO) != 0),
        S_CBRANCH_EXECZ => branch(distance, |wave| wave.exec() == 0),
        S_CBRANCH_EXECNZ => branch(distance, |wave| wave.exec() != 0),
        S_GETPC_B64 => {
            let target = ScalarTarget::of(inst.dst[0])?;
            on_wave(move |wave| target.write(wave, wave.pc))
        }
        S_SETPC_B64 => {
            let address = Uniform::of(inst, 0, Type::Bits64)?;
            on_wave(move |wave| {
                wave.pc = address.read(wave);
                wave.calls.pop_if(|return_address| *return_address == wave.pc);
            })
        }
        S_SWAPPC_B64 => {
            let address = Uniform::of(inst, 0, Type::Bits64)?;
            call(inst, move |wave| address.read(wave))
        }
        S_CALL_B64 => call(inst, move |wave| wave.pc.wrapping_add_signed(distance)),
        S_SUBVECTOR_LOOP_BEGIN | S_SUBVECTOR_LOOP_END => subvector_loop(inst, distance),
        S_CBRANCH_I_FORK => fork(inst, move |wave| wave.pc.wrapping_add_signed(distance)),
        S_CBRANCH_G_FORK => {
            let address = Uniform::of(inst, 1, Type::Bits64)?;
            fork(inst, move |wave| address.read(wave))
        }
        S_CBRANCH_JOIN => join(inst),
        S_ENDPGM | S_ENDPGM_SAVED | S_ENDPGM_ORDERED_PS_DONE => action(|wave, group| {
            wave.status = Status::Ended;
            group.barrier.leave(wave);
            Ok(())
        }),
        S_ADD_PC_I64 => {
            let distance = Uniform::of(inst, 0, Type::Signed64)?;
            on_wave(move |wave| wave.pc = wave.pc.wrapping_add(distance.read(wave)))
        }
        S_WAIT_XCNT | S_WAIT_ASYNCCNT | S_WAIT_TENSORCNT | S_SETPRIO_INC_WG | S_WAKEUP_BARRIER => nothing(),
        S_SLEEP | S_SLEEP_VAR | S_MONITOR_SLEEP => on_wave(|wave| wave.status = Status::Sleeping),
        S_BARRIER => action(|wave, group| {
            group.barrier.signal(wave);
            group.barrier.wait(wave);
            Ok(())
        }),
        S_BARRIER_SIGNAL | S_BARRIER_SIGNAL_ISFIRST | S_GET_BARRIER_STATE => split_barrier(inst),
        S_BARRIER_WAIT if imm as i16 == WORKGROUP_BARRIER => action(|wave, group| {
            group.barrier.wait(wave);
            Ok(())
        }),
        S_BARRIER_WAIT | S_BARRIER_INIT | S_BARRIER_JOIN | S_BARRIER_LEAVE => unsupported("named or trap barriers"),

        // Trap 3 is a breakpoint, which ROCr's handler passes over when no debugger is attached.
        S_TRAP if imm & 0xff == 3 => nothing(),
        S_TRAP => Err(Trap::new(format!("{TRAPPED} (trap {})", imm & 0xff))),
        S_SETHALT | S_SETKILL if imm & 1 == 0 => nothing(),
        S_SETHALT | S_SENDMSGHALT => Err(Trap::new("the wave halted, and nothing can resume it")),
        S_SETKILL => Err(Trap::new("the wave killed itself")),
        S_CODE_END => Err(Trap::new("illegal instruction: execution ran past the end of the code")),
        S_RFE_B64 | S_RFE_RESTORE_B64 => Err(Trap::new("illegal instruction: only a trap handler may execute it")),
        S_ALLOC_VGPR => unsupported("dynamic VGPR mode"),
        S_SENDMSG_RTN_B32 | S_SENDMSG_RTN_B64 => {
            const GET_REALTIME: i32 = 0x83;
            // The other answers, the doorbell and the trap handler's addresses, are all zero here.
            let (target, is_clock) = (ScalarTarget::of(inst.dst[0])?, imm & 0xff == GET_REALTIME);
            action(move |wave, group| {
                target.write(wave, if is_clock { group.read_clock() } else { 0 });
                Ok(())
            })
        }

        // No debugger is attached.
        S_CBRANCH_CDBGSYS | S_CBRANCH_CDBGUSER | S_CBRANCH_CDBGSYS_OR_USER | S_CBRANCH_CDBGSYS_AND_USER => nothing(),
        // Waits and hints change no register. The checks and the cycle model see them.
        S_NOP
        | S_WAITCNT
        | S_WAITCNT_VSCNT
        | S_WAITCNT_VMCNT
        | S_WAITCNT_EXPCNT
        | S_WAITCNT_LGKMCNT
        | S_WAIT_IDLE
        | S_WAITCNT_DEPCTR
        | S_WAIT_EVENT
        | S_WAIT_LOADCNT
        | S_WAIT_STORECNT
        | S_WAIT_SAMPLECNT
        | S_WAIT_BVHCNT
        | S_WAIT_EXPCNT
        | S_WAIT_DSCNT
        | S_WAIT_KMCNT
        | S_WAIT_LOADCNT_DSCNT
        | S_WAIT_STORECNT_DSCNT
        | S_DELAY_ALU
        | S_CLAUSE
        | S_SETPRIO
        | S_WAKEUP
        | S_ICACHE_INV
        | S_INST_PREFETCH
        | S_VERSION
        | S_INCPERFLEVEL
        | S_DECPERFLEVEL
        | S_TTRACEDATA
        | S_TTRACEDATA_IMM
        | S_SENDMSG => nothing(),
        _ => return Ok(None),
    };
    action.map(Some)
}

fn branch(distance: i64, is_taken: impl Fn(&Wave) -> bool + Send + 'static) -> Result<Action> {
    on_wave(move |wave| {
        if is_taken(wave) {
            wave.pc = wave.pc.wrapping_add_signed(distance);
        }
    })
}

fn call(inst: &Inst, callee: impl Fn(&Wave) -> u64 + Send + 'static) -> Result<Action> {
    let link = ScalarTarget::of(inst.dst[0])?;
    on_wave(move |wave| {
        let return_address = wave.pc;
        wave.pc = callee(wave);
        link.write(wave, return_address);
        if wave.calls.len() < MAX_RECORDED_CALLS {
            wave.calls.push(return_address);
        }
    })
}

fn split_barrier(inst: &Inst) -> Result<Action> {
    if Some(inst.src[0]) != Operand::int(WORKGROUP_BARRIER.into()) {
        return unsupported("named or trap barriers");
    }
    let (op, target) = (inst.op, ScalarTarget::of(inst.dst[0])?);
    action(move |wave, group| {
        let barrier = &mut group.barrier;
        if op == Op::S_GET_BARRIER_STATE {
            target.write(wave, (barrier.arrived << 16 | barrier.members << 4 | 1).into());
            return Ok(());
        }
        if op == Op::S_BARRIER_SIGNAL_ISFIRST {
            wave.set_scc(barrier.arrived == 0);
        }
        barrier.signal(wave);
        Ok(())
    })
}

/// A loop that runs once for each half of a wave of 64, with the other half's EXEC parked in an SGPR.
fn subvector_loop(inst: &Inst, distance: i64) -> Result<Action> {
    let ((parked, _), is_begin) = (scalar_registers(inst.dst[0])?, inst.op == Op::S_SUBVECTOR_LOOP_BEGIN);
    on_wave(move |wave| {
        let [low, high, saved] = [Reg::EXEC_LO, Reg::EXEC_HI, parked].map(|reg| wave.get(reg));
        let ([low, high, saved], jumps) = match (is_begin, low, high, saved) {
            (true, 0, 0, _) => ([0, 0, saved], true),
            (true, 0, ..) => ([0, high, 0], false),
            (true, ..) => ([low, 0, high], false),
            (false, _, 0, 0) => ([low, 0, 0], false),
            (false, _, 0, _) => ([0, saved, low], true),
            (false, ..) => ([saved, high, saved], false),
        };
        wave.set_pair(Reg::EXEC_LO, u64::from(high) << 32 | u64::from(low));
        wave.set(parked, saved);
        wave.pc = wave.pc.wrapping_add_signed(if jumps { distance } else { 0 });
    })
}

/// GFX9's branch stack lives in the first SGPRs, four an entry. Its depth is the top three bits of MODE.
const STACK_DEPTH_SHIFT: u32 = 29;

fn stack_entry(wave: &Wave) -> Reg {
    Reg::sgpr(4 * (wave.mode.0 >> STACK_DEPTH_SHIFT) as u16)
}

/// Follows the path with fewer lanes, and pushes the other.
fn fork(inst: &Inst, destination: impl Fn(&Wave) -> u64 + Send + 'static) -> Result<Action> {
    let condition = Uniform::of(inst, 0, Type::Bits64)?;
    on_wave(move |wave| {
        let taken = (wave.exec() & condition.read(wave), destination(wave));
        let untaken = (wave.exec() & !taken.0, wave.pc);
        let (now, later) = match (taken.0.count_ones(), untaken.0.count_ones()) {
            (_, 0) => (taken, untaken),
            (0, _) => (untaken, taken),
            (pass, fail) if fail < pass => (untaken, taken),
            _ => (taken, untaken),
        };
        if later.0 != 0 {
            wave.set_pair(stack_entry(wave), later.0);
            wave.set_pair(stack_entry(wave).plus(2), later.1);
            wave.mode.0 = wave.mode.0.wrapping_add(1 << STACK_DEPTH_SHIFT);
        }
        wave.set_pair(Reg::EXEC_LO, now.0);
        wave.pc = now.1;
    })
}

fn join(inst: &Inst) -> Result<Action> {
    let depth_at_fork = Uniform::of(inst, 0, Type::Bits32)?;
    on_wave(move |wave| {
        if wave.mode.0 >> STACK_DEPTH_SHIFT != depth_at_fork.read(wave) as u32 {
            wave.mode.0 = wave.mode.0.wrapping_sub(1 << STACK_DEPTH_SHIFT);
            wave.set_pair(Reg::EXEC_LO, wave.pair(stack_entry(wave)));
            wave.pc = wave.pair(stack_entry(wave).plus(2));
        }
    })
}
