//! A sound code object, in parts that tests can spoil.

use wavelift_inspect::bundle::{Builder, Compression};
use wavelift_inspect::{Group, scan};
use wavelift_isa::{Form, Inst, Isa, Op, Operand, Reg};
use wavelift_object::metadata::{AddressSpace, Argument, Kernel, Metadata, ValueKind};
use wavelift_object::write::{Object, Place, Section, SectionKind, Symbol};
use wavelift_object::{
    Binding, CodeObjectVersion, Field, KernelDescriptor, KernelDirectives, SymbolKind, Visibility, code_padding,
};
use wavelift_target::{Subtarget, TargetId};

pub const NAME: &str = "_Z5scalePff";
/// Where the kernel and the function that it may call start in `.text`.
pub const KERNEL_AT: u64 = 0;
pub const HELPER_AT: u64 = 512;

pub struct Sample {
    pub target: TargetId,
    pub descriptor: KernelDescriptor,
    pub kernel: Kernel,
    /// The kernel's instructions, before its `s_endpgm`.
    pub code: Vec<Inst>,
    /// The function's instructions, before its return.
    pub helper: Vec<Inst>,
}

pub fn sgprs(first: u16, count: u8) -> Operand {
    Operand::Reg(Reg::sgpr(first), count)
}

pub fn vgpr(index: u16) -> Operand {
    Operand::Reg(Reg::vgpr(index), 1)
}

/// An instruction whose immediate or literal, if it has one, is `constant`.
pub fn inst(op: Op, dst: Operand, sources: &[Operand], constant: i32) -> Inst {
    let mut inst = Inst::new(op);
    inst.dst[0] = dst;
    inst.src[..sources.len()].copy_from_slice(sources);
    if sources.contains(&Operand::Literal) {
        inst.literal = constant as u32
    } else {
        inst.mods.imm = constant
    }
    if op == Op::V_READFIRSTLANE_B32 {
        inst.form = Form::Short;
    }
    inst
}

impl Sample {
    pub fn new(target: &str) -> Self {
        let target: TargetId = target.parse().unwrap();
        let subtarget = Subtarget::new(target);
        let mut directives = KernelDirectives::new(&subtarget, CodeObjectVersion::V6);
        directives.fields.set(Field::KernargSize, 12u32);
        directives.fields.set(Field::KernargSegmentPtr, true);
        (directives.next_free_vgpr, directives.next_free_sgpr) = (Some(8), Some(34));
        directives.accum_offset = subtarget.platform().vgprs.holds_agprs.then_some(4);
        directives.user_sgpr_count = Some(15);
        let pointer = Argument {
            size: 8,
            value_kind: ValueKind::GlobalBuffer,
            address_space: Some(AddressSpace::Global),
            ..Argument::default()
        };
        let kernel = Kernel {
            name: NAME.to_owned(),
            symbol: format!("{NAME}.kd"),
            args: vec![pointer, Argument { offset: 8, size: 4, value_kind: ValueKind::ByValue, ..Argument::default() }],
            kernarg_segment_size: 12,
            kernarg_segment_align: 8,
            max_flat_workgroup_size: 1024,
            wavefront_size: subtarget.wave.lanes(),
            vgpr_count: 8,
            sgpr_count: 34,
            ..Kernel::default()
        };
        Self { target, descriptor: directives.finish().unwrap(), kernel, code: Vec::new(), helper: Vec::new() }
    }

    /// Preloads both arguments into s2 to s4, with a sound prologue.
    pub fn preload(&mut self) {
        self.descriptor.set(Field::KernargPreloadLength, 3u32);
        self.code = vec![
            inst(Op::S_LOAD_DWORDX2, sgprs(2, 2), &[sgprs(0, 2)], 0),
            inst(Op::S_LOAD_DWORD, sgprs(4, 1), &[sgprs(0, 2)], 8),
            inst(Op::S_WAITCNT, Operand::None, &[], 0),
            inst(Op::S_BRANCH, Operand::None, &[], (256 - 24) / 4),
        ];
        self.code.extend([Inst::new(Op::S_NOP); (256 - 24) / 4]);
    }

    /// Makes the kernel a direct call of the helper.
    pub fn call_helper(&mut self) {
        self.code = vec![
            inst(Op::S_GETPC_B64, sgprs(16, 2), &[], 0),
            inst(Op::S_ADD_U32, sgprs(16, 1), &[sgprs(16, 1), Operand::Literal], HELPER_AT as i32 - 4),
            inst(Op::S_ADDC_U32, sgprs(17, 1), &[sgprs(17, 1), Operand::Literal], 0),
            inst(Op::S_SWAPPC_B64, sgprs(30, 2), &[sgprs(16, 2)], 0),
        ];
    }

    pub fn metadata(&self) -> Metadata {
        Metadata {
            kernels: vec![self.kernel.clone()],
            printf: None,
            target: Some(self.target.with_triple()),
            version: [1, 2],
        }
    }

    /// Its sections are `.text` and `.rodata`, and its symbols the kernel, the helper and the descriptor.
    pub fn object(&self) -> Object {
        let subtarget = Subtarget::new(self.target);
        let mut object = Object::new(self.target, CodeObjectVersion::V6);
        let text = object.add_section(Section { align: 256, ..Section::new(".text", SectionKind::Text) });
        let rodata = object.add_section(Section { align: 64, ..Section::new(".rodata", SectionKind::ReadOnly) });
        let export = |name: &str, kind, place, size| Symbol {
            name: name.to_owned(),
            kind,
            binding: Binding::Global,
            visibility: Visibility::Protected,
            place,
            size,
        };
        let functions = [
            (NAME, KERNEL_AT, &self.code, Inst::new(Op::S_ENDPGM)),
            ("helper", HELPER_AT, &self.helper, inst(Op::S_SETPC_B64, Operand::None, &[sgprs(30, 2)], 0)),
        ];
        let ids = functions.map(|(name, start, body, last)| {
            let code = &mut object.sections[text.0].data;
            code.resize(start as usize, 0);
            if self.target.processor.is_supported() {
                body.iter().chain([&last]).for_each(|inst| _ = Isa::new(subtarget).encode(&[*inst], code).unwrap());
            }
            let size = code.len() as u64 - start;
            object.add_symbol(export(name, SymbolKind::Function, Place::At(text, start), size))
        });
        let (word, count) = code_padding(&subtarget);
        object.sections[text.0].data.extend(word.to_le_bytes().repeat(count as usize));
        object.sections[rodata.0].push_descriptor(&self.descriptor, ids[0]);
        object.add_symbol(export(&format!("{NAME}.kd"), SymbolKind::Object, Place::At(rodata, 0), 64));
        object.metadata = Some(self.metadata().to_msgpack());
        object
    }

    pub fn linked(&self) -> Vec<u8> {
        self.object().to_linked().unwrap()
    }
}

pub fn only_group(file: &[u8]) -> Group<'_> {
    let [group] = scan(file).unwrap().map(Result::unwrap).collect::<Vec<_>>().try_into().unwrap();
    group
}

/// A bundle of the sample for each target.
pub fn bundle(targets: &[&str], compression: Option<Compression>) -> Vec<u8> {
    let mut builder = Builder::default();
    for target in targets {
        builder.add(&only_group(&Sample::new(target).linked()), &[]).unwrap();
    }
    builder.finish(compression).unwrap()
}

/// A bundle with these IDs and contents, whether or not they make sense.
pub fn raw_bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let ids: Vec<_> = entries.iter().map(|(target, _)| format!("hipv4-amdgcn-amd-amdhsa--{target}")).collect();
    let mut offset = 32 + ids.iter().map(|id| 24 + id.len()).sum::<usize>();
    let mut bytes = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &(ids.len() as u64).to_le_bytes()].concat();
    for (id, (_, contents)) in ids.iter().zip(entries) {
        bytes.extend([offset, contents.len(), id.len()].into_iter().flat_map(|field| (field as u64).to_le_bytes()));
        bytes.extend(id.as_bytes());
        offset += contents.len();
    }
    bytes.extend(entries.iter().flat_map(|(_, contents)| *contents));
    bytes
}
