//! Barriers other than the workgroup's own: named ones, for some of its waves, and that of a cluster.

use wavelift_isa::{Inst, Op, Operand, Reg};
use wavelift_target::Features;

use crate::action::{Action, action, unsupported};
use crate::load_store::count_in_memory;
use crate::machine::Machine;
use crate::operand::{ScalarTarget, Type, Uniform};
use crate::trap::Result;
use crate::wave::{Status, Wave};
use crate::workgroup::Workgroup;

const WORKGROUP: i16 = -1;
const CLUSTER: i16 = -3;

pub fn prepare(machine: &Machine, inst: &Inst) -> Result<Option<Action>> {
    use Op::*;
    if !machine.has(Features::CLUSTERS) {
        return Ok(None);
    }
    let is = |number: i16| Some(inst.src[0]) == Operand::int(number.into());
    let action = match (inst.op, inst.mods.imm as i16) {
        (S_BARRIER_WAIT, WORKGROUP) => return Ok(None),
        (S_BARRIER_WAIT, CLUSTER) => action(await_cluster),
        (S_BARRIER_WAIT, 0..) => action(await_named),
        (S_BARRIER_LEAVE, _) => action(leave),
        (S_BARRIER_SIGNAL, _) if is(CLUSTER) => action(|wave, group| {
            wave.cluster.map_or(Ok(()), |cluster| count_in_memory(group, cluster.signals, 1).map(drop))
        }),
        (S_BARRIER_SIGNAL | S_BARRIER_SIGNAL_ISFIRST | S_GET_BARRIER_STATE, _) if is(WORKGROUP) => return Ok(None),
        (S_BARRIER_SIGNAL | S_BARRIER_SIGNAL_ISFIRST | S_GET_BARRIER_STATE | S_BARRIER_INIT | S_BARRIER_JOIN, _) => {
            if (-16..0).any(is) {
                unsupported("such use of a trap or cluster barrier")
            } else {
                on_named(inst)
            }
        }
        _ => return Ok(None),
    };
    action.map(Some)
}

/// An instruction whose source is the number of a barrier. In M0, that may come with a number of members.
fn on_named(inst: &Inst) -> Result<Action> {
    let (op, source, target) = (inst.op, Uniform::of(inst, 0, Type::Bits32)?, ScalarTarget::of(inst.dst[0])?);
    let is_m0 = matches!(inst.src[0], Operand::Reg(Reg::M0, _));
    action(move |wave, group| {
        let (value, named, own_bit) = (source.read(wave) as u32, &mut group.named_barriers, 1 << wave.index);
        let (number, members) = if is_m0 { (value & 31, value >> 16 & 127) } else { (value, 0) };
        if op == Op::S_BARRIER_JOIN && number != 0 {
            named.joined_by(wave).into_iter().for_each(|barrier| barrier.listeners &= !own_bit);
        }
        let quads = named.barriers.len() as u32 / 4;
        let Some(barrier) = named.numbered(number)? else { return Ok(()) };
        match op {
            Op::S_BARRIER_JOIN => barrier.listeners |= own_bit,
            Op::S_GET_BARRIER_STATE => {
                target.write(wave, (quads << 24 | barrier.signals << 16 | barrier.members << 4 | 1).into())
            }
            _ => {
                if op == Op::S_BARRIER_SIGNAL_ISFIRST {
                    wave.set_scc(barrier.signals == 0);
                }
                barrier.members = if members == 0 { barrier.members } else { members };
                barrier.signals = if op == Op::S_BARRIER_INIT { 0 } else { barrier.signals + 1 };
                named.complete_those_full();
                group.note_other_barrier();
            }
        }
        Ok(())
    })
}

fn leave(wave: &mut Wave, group: &mut Workgroup) -> Result {
    let members = group.named_barriers.joined_by(wave).map(|barrier| {
        (barrier.listeners, barrier.members) =
            (barrier.listeners & !(1 << wave.index), barrier.members.saturating_sub(1));
        barrier.members
    });
    wave.set_scc(members == Some(0));
    group.named_barriers.complete_those_full();
    group.note_other_barrier();
    Ok(())
}

/// Gives up the wave's turn, and has it execute the wait again in the next.
fn try_again(wave: &mut Wave) {
    (wave.pc, wave.status) = (wave.pc - 4, Status::Sleeping);
}

fn await_named(wave: &mut Wave, group: &mut Workgroup) -> Result {
    let named = &mut group.named_barriers;
    if named.completed >> wave.index & 1 == 0 && named.joined_by(wave).is_some() {
        try_again(wave);
    }
    named.completed &= !(1 << wave.index);
    Ok(())
}

fn await_cluster(wave: &mut Wave, group: &mut Workgroup) -> Result {
    let Some(cluster) = wave.cluster else { return Ok(()) };
    if count_in_memory(group, cluster.signals, 0)? / cluster.size > wave.cluster_barriers_awaited {
        wave.cluster_barriers_awaited += 1;
    } else {
        try_again(wave);
    }
    Ok(())
}
