//! `machineFunctionInfo`, with the keys and defaults of LLVM 22.
//!
//! A value that a file gives is kept and printed again. Any other is worked out from the plan and the code.

use std::fmt::{self, Formatter};

use wavelift_ir::{Error, Type};
use wavelift_isa::{Bank, Reg};
use wavelift_lower::{KernelPlan, global_of};
use wavelift_mir::context::{Context, FloatMode, SCRATCH_RESOURCE, STACK_POINTER, Slot};
use wavelift_target::{Features, Usage};

use crate::cursor::{Position, Result, commas};
use crate::names::{Namer, Scope};
use crate::registers::Register;
use crate::yaml::{Entries, Node, among, entry};
use crate::{Document, MachineFunction};
use wavelift_mir::Code;

/// What a key holds, and what it is if nothing says.
#[derive(Clone, Copy)]
enum Kind {
    Count(u32),
    Alignment,
    Flag(bool),
    /// So many SGPRs, or this placeholder.
    Sgprs(u8, &'static str),
    /// Any register, or none.
    Register,
    /// A list of VGPRs, printed if it has any.
    Vgprs,
    /// Where an input arrives, if it does: in so many registers of a bank, or on the stack.
    Argument(Bank, u8),
    /// The keys up to the next that is not indented are in a mapping of this name.
    Group,
    /// A stack object, printed if there is one.
    FrameIndex,
}

/// The keys in LLVM's order. Those within a group are indented.
const KEYS: &[(&str, Kind)] = {
    use Bank::{Scalar, Vector};
    use Kind::*;
    &[
        ("explicitKernArgSize", Count(0)),
        ("maxKernArgAlign", Alignment),
        ("ldsSize", Count(0)),
        ("gdsSize", Count(0)),
        ("dynLDSAlign", Alignment),
        ("isEntryFunction", Flag(false)),
        ("isChainFunction", Flag(false)),
        ("noSignedZerosFPMath", Flag(false)),
        ("memoryBound", Flag(false)),
        ("waveLimiter", Flag(false)),
        ("hasSpilledSGPRs", Flag(false)),
        ("hasSpilledVGPRs", Flag(false)),
        ("numWaveDispatchSGPRs", Count(0)),
        ("numWaveDispatchVGPRs", Count(0)),
        ("scratchRSrcReg", Sgprs(4, "$private_rsrc_reg")),
        ("frameOffsetReg", Sgprs(1, "$fp_reg")),
        ("stackPtrOffsetReg", Sgprs(1, "$sp_reg")),
        ("bytesInStackArgArea", Count(0)),
        ("returnsVoid", Flag(true)),
        ("argumentInfo", Group),
        (" privateSegmentBuffer", Argument(Scalar, 4)),
        (" dispatchPtr", Argument(Scalar, 2)),
        (" queuePtr", Argument(Scalar, 2)),
        (" kernargSegmentPtr", Argument(Scalar, 2)),
        (" dispatchID", Argument(Scalar, 2)),
        (" flatScratchInit", Argument(Scalar, 2)),
        (" privateSegmentSize", Argument(Scalar, 1)),
        (" firstKernArgPreloadReg", Argument(Scalar, 1)),
        (" workGroupIDX", Argument(Scalar, 1)),
        (" workGroupIDY", Argument(Scalar, 1)),
        (" workGroupIDZ", Argument(Scalar, 1)),
        (" workGroupInfo", Argument(Scalar, 1)),
        (" LDSKernelId", Argument(Scalar, 1)),
        (" privateSegmentWaveByteOffset", Argument(Scalar, 1)),
        (" implicitArgPtr", Argument(Scalar, 2)),
        (" implicitBufferPtr", Argument(Scalar, 2)),
        (" workItemIDX", Argument(Vector, 1)),
        (" workItemIDY", Argument(Vector, 1)),
        (" workItemIDZ", Argument(Vector, 1)),
        ("psInputAddr", Count(0)),
        ("psInputEnable", Count(0)),
        ("maxMemoryClusterDWords", Count(8)),
        ("mode", Group),
        (" ieee", Flag(true)),
        (" dx10-clamp", Flag(true)),
        (" fp32-input-denormals", Flag(true)),
        (" fp32-output-denormals", Flag(true)),
        (" fp64-fp16-input-denormals", Flag(true)),
        (" fp64-fp16-output-denormals", Flag(true)),
        ("highBitsOf32BitAddress", Count(0)),
        ("occupancy", Count(0)),
        ("spillPhysVGPRs", Vgprs),
        ("wwmReservedRegs", Vgprs),
        ("scavengeFI", FrameIndex),
        ("vgprForAGPRCopy", Register),
        ("sgprForEXECCopy", Register),
        ("longBranchReservedReg", Register),
        ("hasInitWholeWave", Flag(false)),
        ("dynamicVGPRBlockSize", Count(0)),
        ("scratchReservedForDynamicVGPRs", Count(0)),
        ("numKernargPreloadSGPRs", Count(0)),
        ("isWholeWaveFunction", Flag(false)),
    ]
};

const WORKGROUP_IDS: [&str; 3] = ["workGroupIDX", "workGroupIDY", "workGroupIDZ"];
const WORKITEM_IDS: [&str; 3] = ["workItemIDX", "workItemIDY", "workItemIDZ"];
/// The keys that passes change.
const OF_THE_CODE: &str = "hasSpilledSGPRs hasSpilledVGPRs occupancy";
/// The keys outside the groups that end up in a kernel's descriptor.
const OF_THE_DESCRIPTOR: &str = "explicitKernArgSize ldsSize gdsSize isEntryFunction numKernargPreloadSGPRs";

/// Keys, each with its value as it is printed.
type Values = Vec<(&'static str, String)>;

/// The values that a file gave.
#[derive(Clone, Debug, Default)]
pub struct Given(Values);

fn lookup<'a>(values: &'a Values, key: &str) -> Option<&'a str> {
    values.iter().find(|value| value.0 == key).map(|value| &*value.1)
}

impl Kind {
    fn default(self) -> Option<String> {
        match self {
            Self::Count(count) => Some(count.to_string()),
            Self::Alignment => Some("1".to_owned()),
            Self::Flag(flag) => Some(flag.to_string()),
            Self::Sgprs(_, placeholder) => Some(format!("'{placeholder}'")),
            Self::Register => Some("''".to_owned()),
            Self::Vgprs | Self::Argument(..) | Self::Group | Self::FrameIndex => None,
        }
    }
}

impl Given {
    /// Forgets the values that a pass may have made untrue.
    pub fn forget_those_of_the_code(&mut self) {
        self.0.retain(|value| !among(OF_THE_CODE)(value.0));
    }
}

impl Document {
    /// Checks that what `function` says of its entry is what the IR says, from which the code object is made.
    pub fn check_entry(&self, function: &MachineFunction) -> std::result::Result<(), Error> {
        let planned = &self.plan.functions[function.planned];
        let derived = derived(self, function);
        for &(indented, kind) in KEYS {
            let key = indented.trim_start();
            let expected = lookup(&derived, key).map(str::to_owned).or(kind.default());
            if let Some(given) = lookup(&function.info.0, key).filter(|&given| Some(given) != expected.as_deref())
                && (among(OF_THE_DESCRIPTOR)(key) || key != indented && planned.kernel.is_some())
            {
                let expected = expected.as_deref().unwrap_or("absent");
                let message =
                    format_args!("{key} is {given}, but by the IR, which the code object follows, it is {expected}");
                return Err(Error::at_global(&self.module, global_of(planned.symbol), message));
            }
        }
        Ok(())
    }
}

pub(crate) fn print(
    f: &mut Formatter<'_>,
    document: &Document,
    function: &MachineFunction,
    namer: &Namer,
) -> fmt::Result {
    let mut derived = derived(document, function);
    let frame = &function.code.context().frame;
    derived.extend(frame.emergency_slot.map(|slot| ("scavengeFI", format!("'{}'", namer.slot(slot)))));
    if !frame.lane_vgprs.is_empty() {
        derived.push(("spillPhysVGPRs", register_list(&frame.lane_vgprs)));
    }
    writeln!(f, "machineFunctionInfo:")?;
    for &(indented, kind) in KEYS {
        let key = indented.trim_start();
        let value = lookup(&function.info.0, key).or(lookup(&derived, key)).map(str::to_owned).or(kind.default());
        match (kind, value) {
            (Kind::Group, _) => writeln!(f, "  {key}:")?,
            (_, Some(value)) => entry(f, if key == indented { 2 } else { 4 }, key, value)?,
            (_, None) => {}
        }
    }
    Ok(())
}

fn register_list(registers: &[Reg]) -> String {
    format!("[ {} ]", commas(registers.iter().map(|&reg| format!("'{}'", Register::new(reg, 1)))))
}

fn in_register(first: Reg, dwords: u8, mask: Option<u32>) -> String {
    let mask = mask.map(|mask| format!(", mask: {mask}")).unwrap_or_default();
    format!("{{ reg: '{}'{mask} }}", Register::new(first, dwords))
}

/// The bits of a work-item's ID along `axis`, where all three share a VGPR.
fn workitem_mask(axis: usize) -> Option<u32> {
    Some(0x3ff << (10 * axis))
}

fn mode_values(mode: FloatMode) -> [(&'static str, bool); 6] {
    [
        ("ieee", mode.ieee),
        ("dx10-clamp", mode.dx10_clamp),
        ("fp32-input-denormals", mode.denormals_32 & 1 != 0),
        ("fp32-output-denormals", mode.denormals_32 & 2 != 0),
        ("fp64-fp16-input-denormals", mode.denormals_16_64 & 1 != 0),
        ("fp64-fp16-output-denormals", mode.denormals_16_64 & 2 != 0),
    ]
}

/// The values that follow from the plan and the code.
fn derived(document: &Document, function: &MachineFunction) -> Values {
    let (planned, context) = (&document.plan.functions[function.planned], function.code.context());
    let (subtarget, frame) = (context.subtarget, &context.frame);
    let lds_bytes = planned.kernel.as_ref().map_or(0, |kernel| kernel.metadata.group_segment_fixed_size);
    let (spills, usage) = match &function.code {
        Code::Virtual(_) => ([frame.sgpr_spills, frame.vgpr_spills], &Default::default()),
        Code::Physical(function) => {
            let usage = &function.usage;
            ([frame.sgpr_spills.max(usage.sgpr_spills), frame.vgpr_spills.max(usage.vgpr_spills)], usage)
        }
    };
    let occupancy = subtarget.occupancy(Usage {
        sgprs: u32::from(usage.sgprs) + subtarget.extra_sgprs(usage.uses_vcc, usage.uses_flat_scratch),
        vgprs: subtarget.unified_vgprs(usage.vgprs.into(), usage.agprs.into()),
        lds_bytes,
        workgroup_size: context.max_workgroup_size,
    });
    let module = &document.module;
    let returns_void = module.types.result(module[global_of(planned.symbol)].ty) == Type::VOID;
    let flags = [
        ("isEntryFunction", context.is_kernel),
        ("hasSpilledSGPRs", spills[0] != 0),
        ("hasSpilledVGPRs", spills[1] != 0),
        ("returnsVoid", returns_void),
    ];
    let mut values: Values =
        flags.into_iter().chain(mode_values(planned.mode)).map(|(key, flag)| (key, flag.to_string())).collect();
    values.push(("occupancy", occupancy.waves.min(context.budget.max_waves.into()).to_string()));
    values.push(("highBitsOf32BitAddress", planned.high_address_bits.to_string()));
    // Like LLVM, a file without IR says no more than the defaults.
    if document.has_ir {
        values.push(("stackPtrOffsetReg", format!("'{}'", Register::new(STACK_POINTER, 1))));
        if !subtarget.has(Features::ARCHITECTED_FLAT_SCRATCH) {
            values.push(("scratchRSrcReg", format!("'{}'", Register::new(SCRATCH_RESOURCE, 4))));
        }
    }
    match planned.kernel.as_deref().filter(|_| document.has_ir) {
        Some(kernel) => describe_kernel(kernel, subtarget.has(Features::PACKED_TID), &mut values),
        None => describe_callee(&mut values),
    }
    values
}

fn describe_kernel(kernel: &KernelPlan, packs_workitem_ids: bool, values: &mut Values) {
    let (entry, registers) = (&kernel.entry, &kernel.registers);
    let counts = [
        ("explicitKernArgSize", kernel.explicit_argument_bytes),
        ("maxKernArgAlign", kernel.metadata.kernarg_segment_align),
        ("ldsSize", kernel.metadata.group_segment_fixed_size),
        ("numKernargPreloadSGPRs", entry.preloaded.map_or(0, |(_, dwords)| dwords.into())),
    ];
    values.extend(counts.map(|(key, count)| (key, count.to_string())));
    let inputs = [
        ("privateSegmentBuffer", entry.private_segment_buffer, 4),
        ("dispatchPtr", registers.dispatch_ptr, 2),
        ("queuePtr", registers.queue_ptr, 2),
        ("kernargSegmentPtr", entry.kernarg_segment_ptr, 2),
        ("dispatchID", registers.dispatch_id, 2),
        ("flatScratchInit", entry.flat_scratch_init, 2),
        ("firstKernArgPreloadReg", entry.preloaded.map(|(first, _)| first), 1),
        ("privateSegmentWaveByteOffset", entry.private_segment_wave_offset, 1),
    ];
    let workgroup_ids = WORKGROUP_IDS.into_iter().zip(registers.workgroup_ids).map(|(key, first)| (key, first, 1));
    for (key, first, dwords) in inputs.into_iter().chain(workgroup_ids) {
        values.extend(first.map(|first| (key, in_register(first, dwords, None))));
    }
    let is_packed = packs_workitem_ids && registers.last_workitem_id > 0;
    for (axis, key) in WORKITEM_IDS.into_iter().enumerate().take(usize::from(registers.last_workitem_id) + 1) {
        let vgpr = Reg::vgpr(if is_packed { 0 } else { axis as u16 });
        values.push((key, in_register(vgpr, 1, workitem_mask(axis).filter(|_| is_packed))));
    }
}

/// The calling convention has every input in a fixed place.
fn describe_callee(values: &mut Values) {
    let inputs = [
        ("privateSegmentBuffer", 0, 4),
        ("dispatchPtr", 4, 2),
        ("queuePtr", 6, 2),
        ("implicitArgPtr", 8, 2),
        ("dispatchID", 10, 2),
        ("LDSKernelId", 15, 1),
    ];
    let workgroup_ids = WORKGROUP_IDS.into_iter().zip(12..).map(|(key, first)| (key, first, 1));
    for (key, first, dwords) in inputs.into_iter().chain(workgroup_ids) {
        values.push((key, in_register(Reg::sgpr(first), dwords, None)));
    }
    for (axis, key) in WORKITEM_IDS.into_iter().enumerate() {
        values.push((key, in_register(Reg::vgpr(31), 1, workitem_mask(axis))));
    }
}

/// The function's `machineFunctionInfo`, with its keys checked.
pub(crate) fn entries(function: Entries<'_>) -> Result<Entries<'_>> {
    function.nested("machineFunctionInfo", |key| !key.starts_with(' ') && KEYS.iter().any(|known| known.0 == key))
}

/// Reads the values, and puts in `context` those that the passes go by.
pub(crate) fn parse(function: Entries, scope: &Scope, context: &mut Context) -> Result<Given> {
    let info = entries(function)?;
    let (mut group, mut values) = (info, Values::new());
    for (index, &(indented, kind)) in KEYS.iter().enumerate() {
        let key = indented.trim_start();
        if let Kind::Group = kind {
            let members = KEYS[index + 1..].iter().map_while(|member| member.0.strip_prefix(' '));
            group = info.nested(key, |key| members.clone().any(|member| member == key))?;
        }
        let Some(node) = if key == indented { info } else { group }.get(key) else { continue };
        let value = match kind {
            Kind::Group => continue,
            Kind::Count(_) => match node.number::<u32>()? {
                0 if key == "occupancy" => continue,
                count => count.to_string(),
            },
            Kind::Alignment => node.alignment()?.to_string(),
            Kind::Flag(_) => node.boolean()?.to_string(),
            Kind::Sgprs(_, placeholder) if node.text()? == placeholder => format!("'{placeholder}'"),
            Kind::Sgprs(dwords, _) => format!("'{}'", register_of(node, Bank::Scalar, dwords)?),
            Kind::Register => register(node)?.map_or("''".to_owned(), |register| format!("'{register}'")),
            Kind::Argument(bank, dwords) => argument(node, bank, dwords)?,
            Kind::Vgprs => {
                let vgprs = node.items()?.iter().map(|node| Ok(register_of(node, Bank::Vector, 1)?.first));
                let vgprs = vgprs.collect::<Result<Vec<_>>>()?;
                if key == "spillPhysVGPRs" {
                    context.frame.lane_vgprs = vgprs;
                    continue;
                }
                register_list(&vgprs)
            }
            Kind::FrameIndex => {
                context.frame.emergency_slot = Some(frame_index(node, scope)?);
                continue;
            }
        };
        values.push((key, value));
    }
    let flags = mode_values(context.mode).map(|(key, flag)| lookup(&values, key).map_or(flag, |value| value == "true"));
    let [ieee, dx10_clamp, ..] = flags;
    let denormals = |at: usize| u8::from(flags[at]) | u8::from(flags[at + 1]) << 1;
    context.mode = FloatMode { ieee, dx10_clamp, denormals_32: denormals(2), denormals_16_64: denormals(4) };
    Ok(Given(values))
}

fn register(node: &Node) -> Result<Option<Register>> {
    if matches!(node.text()?, "" | "$noreg") {
        return Ok(None);
    }
    let mut cursor = node.cursor()?;
    let register = Register::parse_whole(&mut cursor)?;
    cursor.expect_end()?;
    Ok(Some(register))
}

fn register_of(node: &Node, bank: Bank, dwords: u8) -> Result<Register> {
    let is_aligned = |first: Reg| first.index().is_multiple_of(dwords.into());
    let is_numbered = |first: Reg| bank != Bank::Scalar || first < Reg::VCC_LO;
    match register(node)? {
        Some(found @ Register { first, .. })
            if first.bank() == bank && found.dwords == dwords && is_aligned(first) && is_numbered(first) =>
        {
            Ok(found)
        }
        _ => node.position.fail("incorrect register class for field"),
    }
}

fn argument(node: &Node, bank: Bank, dwords: u8) -> Result<String> {
    let entries = node.entries(among("reg offset mask"))?;
    let mask = entries.read("mask", Node::number::<u32>)?;
    match (entries.get("reg"), entries.read("offset", Node::number::<u32>)?) {
        (Some(node), None) => Ok(in_register(register_of(node, bank, dwords)?.first, dwords, mask)),
        (None, Some(offset)) => {
            Ok(format!("{{ offset: {offset}{} }}", mask.map(|mask| format!(", mask: {mask}")).unwrap_or_default()))
        }
        _ => node.position.fail("expected either 'reg' or 'offset'"),
    }
}

/// The messages and their columns are LLVM's.
fn frame_index(node: &Node, scope: &Scope) -> Result<Slot> {
    let text = node.text()?;
    let (number, is_fixed) = match (text.strip_prefix("%stack."), text.strip_prefix("%fixed-stack.")) {
        (Some(number), _) => (number, false),
        (_, Some(number)) => (number, true),
        _ => return node.position.fail("Invalid frame index, needs to start with %stack. or %fixed-stack."),
    };
    let Ok(number) = number.parse() else { return node.position.fail("Invalid frame index, not a valid number") };
    let after_percent = Position { column: node.position.column + 2, ..node.position };
    match scope.slots.get(&(number, is_fixed)) {
        Some(&slot) => Ok(slot),
        None => {
            after_percent.fail(format_args!("invalid {}frame index {number}", if is_fixed { "fixed " } else { "" }))
        }
    }
}
