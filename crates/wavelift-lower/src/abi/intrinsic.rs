//! The intrinsics that read dispatch state or registers, manage the stack or stop the wave.

use wavelift_ir::{self as ir, address_space};
use wavelift_isa::Op::{S_ENDPGM, S_SENDMSG, S_SENDMSG_RTN_B32, S_SETHALT, S_TRAP};
use wavelift_isa::Reg;
use wavelift_lir::{Op, Type, Value};
use wavelift_target::Features;

use super::cluster::ClusterProperty;
use crate::error::{Result, unsupported};
use crate::lowering::Lowering;
use crate::plan::inputs::Inputs;
use crate::sync::SyncIntrinsic;

// The trap IDs of AMDGPUUsage's trap handler ABI.
const ABORT_TRAP: i32 = 2;
const DEBUG_TRAP: i32 = 3;

/// An intrinsic that reads dispatch state or synchronizes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum AbiIntrinsic {
    Input(Inputs),
    Cluster(ClusterProperty),
    WaveId,
    StaticLdsSize,
    IsInAperture(u32),
    CastNonNull,
    Trap,
    DebugTrap,
    EndProgram,
    ReadRegister,
    WriteRegister,
    ReturnAddress,
    FrameAddress,
    DynamicAreaOffset,
    StackSave,
    StackRestore,
    ListStart,
    ListCopy,
    ListEnd,
    Sync(SyncIntrinsic),
}

impl AbiIntrinsic {
    pub fn of(intrinsic: ir::Intrinsic) -> Option<Self> {
        use ir::Intrinsic::*;
        Some(match intrinsic {
            AMDGCN_WAVE_ID => Self::WaveId,
            AMDGCN_GROUPSTATICSIZE => Self::StaticLdsSize,
            AMDGCN_IS_SHARED => Self::IsInAperture(address_space::LOCAL),
            AMDGCN_IS_PRIVATE => Self::IsInAperture(address_space::PRIVATE),
            AMDGCN_ADDRSPACECAST_NONNULL => Self::CastNonNull,
            TRAP | UBSANTRAP => Self::Trap,
            DEBUGTRAP => Self::DebugTrap,
            AMDGCN_ENDPGM => Self::EndProgram,
            READ_REGISTER | READ_VOLATILE_REGISTER => Self::ReadRegister,
            WRITE_REGISTER | WRITE_VOLATILE_REGISTER => Self::WriteRegister,
            RETURNADDRESS => Self::ReturnAddress,
            FRAMEADDRESS | SPONENTRY => Self::FrameAddress,
            GET_DYNAMIC_AREA_OFFSET => Self::DynamicAreaOffset,
            STACKSAVE => Self::StackSave,
            STACKRESTORE => Self::StackRestore,
            VA_START => Self::ListStart,
            VA_COPY => Self::ListCopy,
            VA_END => Self::ListEnd,
            _ if let Some(property) = ClusterProperty::of(intrinsic) => Self::Cluster(property),
            _ if !Inputs::read_by(intrinsic).is_empty() => Self::Input(Inputs::read_by(intrinsic)),
            _ => Self::Sync(SyncIntrinsic::of(intrinsic)?),
        })
    }
}

impl Lowering<'_> {
    pub fn lower_abi_intrinsic(&mut self, inst: ir::Inst, which: AbiIntrinsic, args: &[ir::Value]) -> Result {
        let space_of = |ty| self.module.types.address_space(ty).unwrap_or(address_space::FLAT);
        let result_space = space_of(self.body[inst].ty);
        let result = match which {
            AbiIntrinsic::Input(input) => self.read_input(input),
            AbiIntrinsic::Cluster(property) => self.read_cluster_property(property)?,
            AbiIntrinsic::WaveId if self.has(Features::ARCHITECTED_SGPRS) => {
                let info = self.b.emit(Op::Special(Reg::TTMP0.plus(8)), Type::B32, &[]);
                let shifted = self.lshr(info, 25);
                self.and(shifted, 31)
            }
            AbiIntrinsic::WaveId => return unsupported!("{} has no wave ID", self.b.context.subtarget.processor),
            AbiIntrinsic::StaticLdsSize => match &self.abi.own.kernel {
                Some(kernel) => self.b.b32(kernel.metadata.group_segment_fixed_size),
                None => return unsupported!("the size of the static LDS is known only in a kernel"),
            },
            AbiIntrinsic::IsInAperture(space) => {
                let address = self.scalar(args[0]);
                self.is_in_aperture(address, space)
            }
            AbiIntrinsic::CastNonNull => {
                let (from, pointer) = (space_of(self.type_of(args[0])), self.scalar(args[0]));
                self.cast_address(pointer, from, result_space, true)?
            }
            AbiIntrinsic::ReadRegister => self.read_register(self.body[inst].ty, args[0])?,
            AbiIntrinsic::ReturnAddress => self.return_address(self.body[inst].ty, self.immediate(args[0]))?,
            AbiIntrinsic::FrameAddress => {
                self.frame_address(self.body[inst].ty, args.first().map_or(0, |&depth| self.immediate(depth)))?
            }
            // An alloca starts at the stack pointer itself.
            AbiIntrinsic::DynamicAreaOffset => {
                let zero = self.repeated(self.body[inst].ty, |b, part| b.int(part, 0));
                self.define(inst, &zero);
                return Ok(());
            }
            AbiIntrinsic::StackSave => {
                let saved = self.save_stack();
                self.cast_address(saved, address_space::PRIVATE, result_space, true)?
            }
            AbiIntrinsic::Sync(which) => return self.lower_sync_intrinsic(inst, which, args),
            _ => return self.lower_abi_effect(which, args),
        };
        self.define(inst, &[result]);
        Ok(())
    }

    /// Lowers the intrinsics that have no result.
    fn lower_abi_effect(&mut self, which: AbiIntrinsic, args: &[ir::Value]) -> Result {
        match which {
            AbiIntrinsic::Trap => self.trap(),
            AbiIntrinsic::DebugTrap if self.has(Features::TRAP_HANDLER) => self.control(S_TRAP, DEBUG_TRAP, &[]),
            AbiIntrinsic::EndProgram => self.control(S_ENDPGM, 0, &[]),
            AbiIntrinsic::WriteRegister => self.write_register(args[0], args[1])?,
            AbiIntrinsic::StackRestore => {
                let saved = self.scalar(args[0]);
                self.restore_stack(saved);
            }
            AbiIntrinsic::ListStart => self.start_list(args[0])?,
            AbiIntrinsic::ListCopy => self.copy_list(args[0], args[1])?,
            _ => {}
        }
        Ok(())
    }

    /// A program control instruction with an immediate and no result.
    pub(crate) fn control(&mut self, op: wavelift_isa::Op, imm: i32, operands: &[Value]) {
        self.machine_with(op, operands, |mods| mods.imm = imm);
    }

    /// Aborts the dispatch, or ends the wave if the function says that there is no handler.
    pub(super) fn trap(&mut self) {
        const GET_DOORBELL: i32 = 128;
        const INTERRUPT: i32 = 1;
        const DOORBELL_ID: u32 = 0x3ff;
        const QUEUE_WAVE_ABORT: u32 = 0x400;
        const FATAL_HALT: i32 = 5;
        if !self.has(Features::TRAP_HANDLER) {
            return self.control(S_ENDPGM, 0, &[]);
        }
        self.control(S_TRAP, ABORT_TRAP, &[]);
        if self.has(Features::PRIV_ENABLED_TRAP2_NOP_BUG) {
            // The trap may have done nothing, so this does the handler's work: it tells the queue and halts.
            let doorbell = self.machine_with(S_SENDMSG_RTN_B32, &[], |mods| mods.imm = GET_DOORBELL);
            let queue = self.and(doorbell, DOORBELL_ID);
            let message = self.or(queue, QUEUE_WAVE_ABORT);
            self.control(S_SENDMSG, INTERRUPT, &[message]);
            self.control(S_SETHALT, FATAL_HALT, &[]);
        }
    }
}
