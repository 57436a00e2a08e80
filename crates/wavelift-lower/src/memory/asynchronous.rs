//! Transfers between global memory and LDS that only the program waits for, and the accesses that go with them: loads
//! that a cluster shares, prefetches, and arrivals at barriers in LDS.

use wavelift_ir as ir;
use wavelift_isa::{Modifiers, Op as Isa, Traits};
use wavelift_lir::{Flags, Op, Type, Value};
use wavelift_mir::{Access, AccessFlags};

use super::Place;
use crate::error::{Result, unsupported};
use crate::lowering::{Lowering, Parts};

/// The instruction of an intrinsic, by how its arguments are laid out. A mask of workgroups may follow the cache policy.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Asynchronous {
    /// A global address, an LDS address, an offset to both, and a cache policy.
    Copy(Isa),
    /// An address and a cache policy.
    Access(Isa),
    /// The address of a barrier, and perhaps a count.
    Arrival(Isa),
    /// Two or four groups of a descriptor, and a cache policy.
    Tensor(Isa),
}

impl Asynchronous {
    pub fn of(intrinsic: ir::Intrinsic) -> Option<Self> {
        use Asynchronous::*;
        use ir::Intrinsic::*;
        Some(match intrinsic {
            AMDGCN_GLOBAL_LOAD_ASYNC_TO_LDS_B8 => Copy(Isa::GLOBAL_LOAD_ASYNC_TO_LDS_B8),
            AMDGCN_GLOBAL_LOAD_ASYNC_TO_LDS_B32 => Copy(Isa::GLOBAL_LOAD_ASYNC_TO_LDS_B32),
            AMDGCN_GLOBAL_LOAD_ASYNC_TO_LDS_B64 => Copy(Isa::GLOBAL_LOAD_ASYNC_TO_LDS_B64),
            AMDGCN_GLOBAL_LOAD_ASYNC_TO_LDS_B128 => Copy(Isa::GLOBAL_LOAD_ASYNC_TO_LDS_B128),
            AMDGCN_GLOBAL_STORE_ASYNC_FROM_LDS_B8 => Copy(Isa::GLOBAL_STORE_ASYNC_FROM_LDS_B8),
            AMDGCN_GLOBAL_STORE_ASYNC_FROM_LDS_B32 => Copy(Isa::GLOBAL_STORE_ASYNC_FROM_LDS_B32),
            AMDGCN_GLOBAL_STORE_ASYNC_FROM_LDS_B64 => Copy(Isa::GLOBAL_STORE_ASYNC_FROM_LDS_B64),
            AMDGCN_GLOBAL_STORE_ASYNC_FROM_LDS_B128 => Copy(Isa::GLOBAL_STORE_ASYNC_FROM_LDS_B128),
            AMDGCN_CLUSTER_LOAD_ASYNC_TO_LDS_B8 => Copy(Isa::CLUSTER_LOAD_ASYNC_TO_LDS_B8),
            AMDGCN_CLUSTER_LOAD_ASYNC_TO_LDS_B32 => Copy(Isa::CLUSTER_LOAD_ASYNC_TO_LDS_B32),
            AMDGCN_CLUSTER_LOAD_ASYNC_TO_LDS_B64 => Copy(Isa::CLUSTER_LOAD_ASYNC_TO_LDS_B64),
            AMDGCN_CLUSTER_LOAD_ASYNC_TO_LDS_B128 => Copy(Isa::CLUSTER_LOAD_ASYNC_TO_LDS_B128),
            AMDGCN_CLUSTER_LOAD_B32 => Access(Isa::CLUSTER_LOAD_B32),
            AMDGCN_CLUSTER_LOAD_B64 => Access(Isa::CLUSTER_LOAD_B64),
            AMDGCN_CLUSTER_LOAD_B128 => Access(Isa::CLUSTER_LOAD_B128),
            AMDGCN_GLOBAL_LOAD_MONITOR_B32 => Access(Isa::GLOBAL_LOAD_MONITOR_B32),
            AMDGCN_GLOBAL_LOAD_MONITOR_B64 => Access(Isa::GLOBAL_LOAD_MONITOR_B64),
            AMDGCN_GLOBAL_LOAD_MONITOR_B128 => Access(Isa::GLOBAL_LOAD_MONITOR_B128),
            AMDGCN_FLAT_LOAD_MONITOR_B32 => Access(Isa::FLAT_LOAD_MONITOR_B32),
            AMDGCN_FLAT_LOAD_MONITOR_B64 => Access(Isa::FLAT_LOAD_MONITOR_B64),
            AMDGCN_FLAT_LOAD_MONITOR_B128 => Access(Isa::FLAT_LOAD_MONITOR_B128),

            AMDGCN_GLOBAL_PREFETCH => Access(Isa::GLOBAL_PREFETCH_B8),
            AMDGCN_FLAT_PREFETCH => Access(Isa::FLAT_PREFETCH_B8),
            AMDGCN_DS_ATOMIC_ASYNC_BARRIER_ARRIVE_B64 => Arrival(Isa::DS_ATOMIC_ASYNC_BARRIER_ARRIVE_B64),
            AMDGCN_DS_ATOMIC_BARRIER_ARRIVE_RTN_B64 => Arrival(Isa::DS_ATOMIC_BARRIER_ARRIVE_RTN_B64),
            AMDGCN_TENSOR_LOAD_TO_LDS | AMDGCN_TENSOR_LOAD_TO_LDS_D2 => Tensor(Isa::TENSOR_LOAD_TO_LDS),
            AMDGCN_TENSOR_STORE_FROM_LDS | AMDGCN_TENSOR_STORE_FROM_LDS_D2 => Tensor(Isa::TENSOR_STORE_FROM_LDS),
            _ => return None,
        })
    }
}

impl Lowering<'_> {
    pub fn lower_asynchronous(&mut self, ty: ir::Type, which: Asynchronous, args: &[ir::Value]) -> Result<Parts> {
        use Asynchronous::*;
        let (Copy(op) | Access(op) | Arrival(op) | Tensor(op)) = which;
        self.require(op)?;
        let (mut operands, policy) = match which {
            Tensor(_) => return Ok(self.transfer_tensor(op, args)),
            Copy(_) => {
                let offset = self.immediate(args[2]) as i32;
                let addresses = [args[0], args[1]].map(|pointer| self.scalar(pointer));
                (addresses.into_iter().map(|address| self.add(address, offset)).collect(), Some(args[3]))
            }
            Access(_) => (Parts::from_slice(&[self.scalar(args[0])]), Some(args[1])),
            Arrival(_) => (args.iter().map(|&arg| self.scalar(arg)).collect(), None),
        };
        let (info, shape) = (self.isa.info(op), self.shape(ty));
        if info.is(Traits::READS_M0) {
            let mask = self.scalar(args[args.len() - 1]);
            operands.push(self.b.emit(Op::FirstLane, Type::B32, &[mask]));
        }
        let dwords = info.dst[0].dwords(self.b.context.subtarget.wave);
        if shape.total_bits() != 32 * u32::from(dwords) {
            return unsupported!("{} returns {dwords} dwords", op.name());
        }
        let cache = policy.map_or(0, |policy| self.cache_bits(policy));
        let memory = Place { cache, ..Place::new(operands[0], ANYWHERE_IN_ORDER, 0) }.memory(info.bytes.into());
        let whole = self.b.emit(
            Op::Addressed(op, memory),
            if dwords == 0 { Type::VOID } else { Type::of_dwords(dwords) },
            &operands,
        );
        Ok(if dwords == 0 { Parts::new() } else { self.parts_from_whole(shape, whole) })
    }

    fn transfer_tensor(&mut self, op: Isa, args: &[ir::Value]) -> Parts {
        let (groups, policy) = (&args[..args.len() - 1], args[args.len() - 1]);
        // Groups that are left out read as zeros.
        let rest: Parts = groups[2..].iter().flat_map(|&group| self.parts(group)).collect();
        let count = if rest.iter().all(|&dword| self.b.constant(dword) == Some(0)) { 2 } else { 4 };
        let mut operands = [Value::NONE; 4];
        for (operand, &group) in operands.iter_mut().zip(&groups[..count]) {
            let dwords = self.parts(group);
            let uniform: Parts = dwords.iter().map(|&dword| self.b.emit(Op::FirstLane, Type::B32, &[dword])).collect();
            *operand = self.join(&uniform);
        }
        let mods = Modifiers { cache: self.cache_bits(policy), ..Modifiers::default() };
        let transfer = self.b.memory_operation(op, mods, ANYWHERE_IN_ORDER);
        self.b.emit_with(transfer, Type::VOID, &operands, Flags::empty());
        Parts::new()
    }
}

/// Most of these touch two memories, or signal something, so no other access may pass them.
const ANYWHERE_IN_ORDER: Access = Access { flags: AccessFlags::ORDERED, ..Access::to(wavelift_mir::Space::Flat) };
