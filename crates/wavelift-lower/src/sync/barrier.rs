//! Barriers, LDS counters and the intrinsics that control caches.
//!
//! A barrier orders no memory: the fences around it do.

use wavelift_ir as ir;
use wavelift_isa::Op::{
    BUFFER_WBINVL1, BUFFER_WBINVL1_VOL, DS_APPEND, DS_CONSUME, DS_GWS_BARRIER, DS_GWS_INIT, S_BARRIER,
    S_BARRIER_SIGNAL, S_BARRIER_WAIT, S_DCACHE_INV, S_DCACHE_INV_VOL, S_DCACHE_WB, S_DCACHE_WB_VOL,
};
use wavelift_isa::{self as isa, Bank, Reg};
use wavelift_lir::{Flags, Op, Predicate, Type, Value};
use wavelift_mir::context::{Constraint, Constraints};
use wavelift_target::Features;

use crate::error::{Result, unsupported};
use crate::lowering::Lowering;

/// The number of the barrier that all waves of a workgroup belong to.
const WORKGROUP_BARRIER: i16 = -1;
/// That of the barrier which one wave of each workgroup of a cluster signals.
const CLUSTER_BARRIER: i16 = -3;

/// An intrinsic that synchronizes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum SyncIntrinsic {
    Barrier,
    WaveBarrier,
    ClusterBarrier,
    Signal,
    SignalIsFirst,
    Wait,
    /// An instruction on the named barrier at an address, which may be given a number of members.
    Named(isa::Op),
    Leave,
    /// The state of the barrier that has a number.
    State,
    /// Ends a group of asynchronous loads to LDS.
    AsyncMark,
    /// Waits for all but the newest of those groups.
    AsyncWait,
    /// An instruction on the LDS counter that M0 points to.
    Counter(isa::Op),
    /// An instruction of global wave sync, which takes a number of waves and a resource.
    WaveSync(isa::Op),
    /// An instruction without operands.
    CacheControl(isa::Op),
}

impl SyncIntrinsic {
    pub fn of(intrinsic: ir::Intrinsic) -> Option<Self> {
        use ir::Intrinsic::*;
        Some(match intrinsic {
            AMDGCN_S_BARRIER => Self::Barrier,
            AMDGCN_S_CLUSTER_BARRIER => Self::ClusterBarrier,
            AMDGCN_WAVE_BARRIER => Self::WaveBarrier,
            AMDGCN_S_BARRIER_SIGNAL => Self::Signal,
            AMDGCN_S_BARRIER_SIGNAL_ISFIRST => Self::SignalIsFirst,
            AMDGCN_S_BARRIER_WAIT => Self::Wait,
            AMDGCN_S_BARRIER_INIT => Self::Named(isa::Op::S_BARRIER_INIT),
            AMDGCN_S_BARRIER_JOIN => Self::Named(isa::Op::S_BARRIER_JOIN),
            AMDGCN_S_BARRIER_SIGNAL_VAR => Self::Named(S_BARRIER_SIGNAL),
            AMDGCN_S_WAKEUP_BARRIER => Self::Named(isa::Op::S_WAKEUP_BARRIER),
            AMDGCN_S_GET_NAMED_BARRIER_STATE => Self::Named(isa::Op::S_GET_BARRIER_STATE),
            AMDGCN_S_GET_BARRIER_STATE => Self::State,
            AMDGCN_S_BARRIER_LEAVE => Self::Leave,
            AMDGCN_ASYNCMARK => Self::AsyncMark,
            AMDGCN_WAIT_ASYNCMARK => Self::AsyncWait,
            AMDGCN_DS_APPEND => Self::Counter(DS_APPEND),
            AMDGCN_DS_CONSUME => Self::Counter(DS_CONSUME),
            AMDGCN_DS_GWS_INIT => Self::WaveSync(DS_GWS_INIT),
            AMDGCN_DS_GWS_BARRIER => Self::WaveSync(DS_GWS_BARRIER),
            AMDGCN_S_DCACHE_INV => Self::CacheControl(S_DCACHE_INV),
            AMDGCN_S_DCACHE_INV_VOL => Self::CacheControl(S_DCACHE_INV_VOL),
            AMDGCN_S_DCACHE_WB => Self::CacheControl(S_DCACHE_WB),
            AMDGCN_S_DCACHE_WB_VOL => Self::CacheControl(S_DCACHE_WB_VOL),
            AMDGCN_BUFFER_WBINVL1 => Self::CacheControl(BUFFER_WBINVL1),
            AMDGCN_BUFFER_WBINVL1_VOL => Self::CacheControl(BUFFER_WBINVL1_VOL),
            _ => return None,
        })
    }
}

impl Lowering<'_> {
    pub fn lower_sync_intrinsic(&mut self, inst: ir::Inst, which: SyncIntrinsic, args: &[ir::Value]) -> Result {
        let barrier = args.first().map_or(WORKGROUP_BARRIER, |&number| self.immediate(number) as i16);
        let is_one_wave = self.b.context.max_workgroup_size <= self.b.context.subtarget.wave.lanes();
        match which {
            SyncIntrinsic::WaveBarrier => self.compiler_barrier(),
            SyncIntrinsic::Barrier if is_one_wave => self.compiler_barrier(),
            SyncIntrinsic::Barrier if self.isa.has(S_BARRIER) => self.control(S_BARRIER, 0, &[]),
            SyncIntrinsic::Barrier => {
                self.signal(barrier)?;
                self.wait_at(barrier)?;
            }
            SyncIntrinsic::ClusterBarrier => self.cluster_barrier()?,
            SyncIntrinsic::AsyncMark | SyncIntrinsic::AsyncWait if self.isa.has(isa::Op::S_WAIT_ASYNCCNT) => {
                let processor = self.b.context.subtarget.processor;
                return unsupported!(
                    "marks are not supported on {processor}: use llvm.amdgcn.s.wait.asynccnt or tensorcnt"
                );
            }
            SyncIntrinsic::Named(_) | SyncIntrinsic::Leave | SyncIntrinsic::State if !self.has(Features::CLUSTERS) => {
                return unsupported!("{} has no named barriers", self.b.context.subtarget.processor);
            }
            SyncIntrinsic::Named(op) => {
                let selector = self.barrier_selector(args);
                self.on_barrier(inst, op, selector);
            }
            SyncIntrinsic::State => {
                let number = self.scalar(args[0]);
                self.on_barrier(inst, isa::Op::S_GET_BARRIER_STATE, number);
            }
            // Its answer comes late, and must not replace a later value of SCC.
            SyncIntrinsic::Leave => {
                let assembly = Some("s_barrier_leave\ns_wait_kmcnt 0".to_owned());
                self.emit_assembly(Constraints { assembly, ..Constraints::default() }, &[], Flags::empty());
            }
            SyncIntrinsic::Signal => self.signal(barrier)?,
            SyncIntrinsic::Wait => self.wait_at(barrier)?,
            // Stages are not told apart: a mark of another stage only makes a wait stricter, as a lesser count does.
            SyncIntrinsic::AsyncMark => _ = self.b.emit(Op::AsyncMark, Type::VOID, &[]),
            SyncIntrinsic::AsyncWait => {
                let left = u8::try_from(self.immediate(args[0])).unwrap_or(u8::MAX);
                self.b.emit(Op::AsyncWait(left), Type::VOID, &[]);
            }
            SyncIntrinsic::SignalIsFirst => {
                let is_first = self.signal_is_first(barrier)?;
                self.define(inst, &[is_first]);
            }
            SyncIntrinsic::Counter(op) => {
                if self.type_of(args[0]) != ir::Type::PTR_LOCAL {
                    return unsupported!("the counter must be in LDS");
                }
                let address = self.scalar(args[0]);
                let old = self.machine(op, &[address]);
                self.define(inst, &[old]);
            }
            SyncIntrinsic::WaveSync(op) => self.wave_sync(op, args)?,
            SyncIntrinsic::CacheControl(op) => {
                self.require(op)?;
                self.machine(op, &[]);
            }
        }
        Ok(())
    }

    /// The lanes of a wave run in step, so only the compiler must keep from moving accesses.
    fn compiler_barrier(&mut self) {
        self.b.emit(Op::Fence, Type::VOID, &[]);
    }

    /// The number of the barrier at an address, and in the high half the number of members, if that is given.
    fn barrier_selector(&mut self, args: &[ir::Value]) -> Value {
        let address = self.scalar(args[0]);
        let index = self.lshr(address, 4);
        let number = self.and(index, 63);
        let Some(&members) = args.get(1) else { return number };
        let members = self.scalar(members);
        let members = self.and(members, 63);
        self.b.pack16(number, members)
    }

    /// An instruction that names M0, which is not allocated.
    fn on_barrier(&mut self, inst: ir::Inst, op: isa::Op, selector: Value) {
        let returns = op.info().dst[0].exists();
        let (text, defs) = match returns {
            true => (format!("s_mov_b32 m0, $1\n{} $0, m0", op.name()), vec![Constraint::Bank(Bank::Scalar)]),
            false => (format!("s_mov_b32 m0, $0\n{} m0", op.name()), Vec::new()),
        };
        let (uses, selector) =
            (vec![Constraint::Bank(Bank::Scalar)], self.b.emit(Op::FirstLane, Type::B32, &[selector]));
        let statement = self.emit_assembly(
            Constraints { defs, uses, assembly: Some(text), ..Constraints::default() },
            &[selector],
            Flags::empty(),
        );
        if returns {
            let state = self.b.emit(Op::Result(0), Type::B32, &[statement]);
            self.define(inst, &[state]);
        }
    }

    /// The waves of the workgroup meet, and the first of them signals for all.
    fn cluster_barrier(&mut self) -> Result {
        if !self.has(Features::CLUSTERS) {
            return unsupported!("{} has no clusters", self.b.context.subtarget.processor);
        }
        let is_first = self.signal_is_first(WORKGROUP_BARRIER)?;
        self.wait_at(WORKGROUP_BARRIER)?;
        let [first, all] = [(); 2].map(|()| self.b.new_block());
        self.b.branch(is_first, first, all);
        self.b.switch_to(first);
        self.signal(CLUSTER_BARRIER)?;
        self.b.jump(all, &[]);
        self.b.switch_to(all);
        self.wait_at(CLUSTER_BARRIER)
    }

    fn signal(&mut self, barrier: i16) -> Result {
        self.require(S_BARRIER_SIGNAL)?;
        let number = self.b.b32(barrier as u32);
        self.machine(S_BARRIER_SIGNAL, &[number]);
        Ok(())
    }

    fn wait_at(&mut self, barrier: i16) -> Result {
        self.require(S_BARRIER_WAIT)?;
        self.control(S_BARRIER_WAIT, (barrier as u16).into(), &[]);
        Ok(())
    }

    /// The resource is the high half of M0, which GFX9 reads a cycle early. As in LLVM, a full wait comes straight after
    /// the instruction, and its operand is in an even register, which CDNA 2 requires.
    fn wave_sync(&mut self, op: isa::Op, args: &[ir::Value]) -> Result {
        self.require(op)?;
        let text = format!("s_lshl_b32 m0, $1, 16\ns_nop 0\n{} $0 gds\ns_waitcnt 0", op.name());
        let uses = vec![Constraint::Fixed(Reg::vgpr(0)), Constraint::Bank(Bank::Scalar)];
        let operands = [self.scalar(args[0]), self.scalar(args[1])];
        self.emit_assembly(
            Constraints { uses, assembly: Some(text), ..Constraints::default() },
            &operands,
            Flags::empty(),
        );
        Ok(())
    }

    /// The answer comes late, in SCC, which is not allocated: so the instructions must stay together. A workgroup of one
    /// wave skips the signal, and finds SCC as it was set before.
    fn signal_is_first(&mut self, barrier: i16) -> Result<Value> {
        self.require(S_BARRIER_SIGNAL)?;
        let text =
            format!("s_cmp_eq_u32 0, 0\ns_barrier_signal_isfirst {barrier}\ns_wait_kmcnt 0\ns_cselect_b32 $0, 1, 0");
        let defs = vec![Constraint::Bank(Bank::Scalar)];
        let id =
            self.b.context_mut().constraints.push(Constraints { defs, assembly: Some(text), ..Constraints::default() });
        let statement = self.b.emit(Op::Assembly(id), Type::VOID, &[]);
        let flag = self.b.emit(Op::Result(0), Type::B32, &[statement]);
        Ok(self.compare(Predicate::Ne, flag, 0))
    }
}
