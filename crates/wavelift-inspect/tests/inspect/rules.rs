//! Each rule, shown by breaking a sound code object.

use wavelift_inspect::check::{Finding, Rule, check_bundle, check_entry};
use wavelift_isa::{Inst, Op, Operand, Reg};
use wavelift_object::metadata::{Metadata, ValueKind};
use wavelift_object::read::CodeObject;
use wavelift_object::write::{Object, Place, Relocation, Section, SectionId, SectionKind, Symbol};
use wavelift_object::{Binding, Field, KernelDescriptor, RelocationKind};
use wavelift_target::Processor;

use crate::sample::{self, Sample, inst, only_group, raw_bundle, sgprs, vgpr};

fn findings(file: &[u8]) -> Vec<Finding> {
    let group = only_group(file);
    check_bundle(&group).into_iter().chain(group.gpu_entries().flat_map(|entry| check_entry(&group, entry))).collect()
}

fn spoil_sample(target: &str, spoil: impl FnOnce(&mut Sample)) -> Vec<u8> {
    let mut sample = Sample::new(target);
    spoil(&mut sample);
    sample.linked()
}

fn spoil(spoil: impl FnOnce(&mut Sample)) -> Vec<u8> {
    spoil_sample("gfx942", spoil)
}

fn spoil_object(spoil: impl FnOnce(&mut Object)) -> Vec<u8> {
    let mut object = Sample::new("gfx942").object();
    spoil(&mut object);
    object.to_linked().unwrap()
}

fn spoil_metadata(spoil: impl FnOnce(&mut Metadata)) -> Vec<u8> {
    let mut metadata = Sample::new("gfx942").metadata();
    spoil(&mut metadata);
    spoil_object(|object| object.metadata = Some(metadata.to_msgpack()))
}

fn patch(mut file: Vec<u8>, section: &str, offset: usize, bytes: &[u8]) -> Vec<u8> {
    let parsed = CodeObject::parse(&file).unwrap();
    let start = parsed.sections.iter().find(|candidate| candidate.name == section).unwrap().offset as usize + offset;
    file[start..][..bytes.len()].copy_from_slice(bytes);
    file
}

/// With a variable that points to the helper, or to a symbol that is not defined.
fn with_pointer(is_defined: bool) -> Vec<u8> {
    spoil_object(|object| {
        let place = if is_defined { object.symbols[1].place } else { Place::Undefined };
        let symbol = object.add_symbol(Symbol {
            name: "pointee".to_owned(),
            binding: Binding::Global,
            place,
            ..Symbol::default()
        });
        let relocations = vec![Relocation { offset: 0, kind: RelocationKind::Abs64, symbol, addend: 0 }];
        object.add_section(Section { data: vec![0; 8], relocations, ..Section::new(".data", SectionKind::Data) });
    })
}

fn set_scratch(sample: &mut Sample, bytes: u32) {
    sample.kernel.private_segment_fixed_size = bytes;
    sample.descriptor.set(Field::PrivateSegmentFixedSize, bytes);
    sample.descriptor.set(Field::EnablePrivateSegment, true);
}

fn move_into(register: Operand) -> Inst {
    let op = match register {
        Operand::Reg(first, _) if first >= Reg::vgpr(0) => Op::V_MOV_B32,
        _ => Op::S_MOV_B32,
    };
    inst(op, register, &[sgprs(0, 1)], 0)
}

fn spoil_prologue(spoil_code: fn(&mut Vec<Inst>)) -> Vec<u8> {
    spoil(|sample| {
        sample.preload();
        spoil_code(&mut sample.code);
    })
}

/// Files that break `rule` and no other.
fn breaking(rule: Rule) -> Vec<Vec<u8>> {
    let sound = |target| Sample::new(target).linked();
    let bundled =
        |targets: [&'static str; 2]| raw_bundle(&[(targets[0], &sound(targets[0])), (targets[1], &sound(targets[1]))]);
    let file = match rule {
        Rule::Unreadable => sound("gfx942")[..1000].to_vec(),
        Rule::BundleMixedSettings => bundled(["gfx90a", "gfx90a:xnack+"]),
        Rule::BundleDuplicate => bundled(["gfx1100", "gfx1100"]),
        Rule::BundleGenericFirst => bundled(["gfx11-generic", "gfx1101"]),
        Rule::BundleIdMismatch => {
            return ["gfx90a", "gfx942:xnack+"].map(|actual| raw_bundle(&[("gfx942", &sound(actual))])).into();
        }
        Rule::BundleTableSize => raw_bundle(&[(&format!("gfx942{}", " ".repeat(4050)), &sound("gfx942"))]),
        Rule::NotLinked => Sample::new("gfx942").object().to_relocatable().unwrap(),
        Rule::SectionTableNotLast => {
            // The last section's header is the end of the file. Its data moves to after it.
            let mut file = sound("gfx942");
            let (end, data) = (file.len(), CodeObject::parse(&file).unwrap().sections.last().unwrap().data.to_vec());
            file[end - 40..][..8].copy_from_slice(&(end as u64).to_le_bytes());
            [file, data].concat()
        }
        Rule::NoSymbolTable => {
            let mut file = sound("gfx942");
            let name = memchr::memmem::find(&file, b".symtab").unwrap();
            file[name] = b'_';
            file
        }
        Rule::SegmentOrder => {
            // The second and third program headers are the first two segments.
            let mut file = sound("gfx942");
            file[64 + 56..][..2 * 56].rotate_left(56);
            file
        }
        Rule::GenericVersion => patch(sound("gfx11-generic"), "", 0x33, &[0]),
        Rule::RelocationType => patch(with_pointer(true), ".rela.dyn", 8, &[RelocationKind::Rel64.number() as u8]),
        Rule::RelocationPlace => patch(with_pointer(true), ".rela.dyn", 4, &[1]),
        Rule::UndefinedSymbol => with_pointer(false),
        Rule::CodePadding => spoil_object(|object| object.sections[0].data.truncate(600)),
        Rule::MetadataMissing => spoil_object(|object| object.metadata = None),
        Rule::MetadataInvalid => {
            return vec![
                spoil(|sample| sample.kernel.max_flat_workgroup_size = 0),
                spoil_object(|object| object.metadata = Some(vec![0x81])),
            ];
        }
        Rule::MetadataTarget => {
            spoil_metadata(|metadata| metadata.target = Some("amdgcn-amd-amdhsa--gfx950".to_owned()))
        }
        Rule::DescriptorMissing => spoil_object(|object| _ = object.symbols.pop()),
        Rule::DescriptorLocal => spoil_object(|object| object.symbols[2].binding = Binding::Local),
        Rule::KernelNotInMetadata => spoil_metadata(|metadata| metadata.kernels.clear()),
        Rule::DescriptorMisaligned => spoil_object(|object| {
            object.sections[1].data.splice(0..0, [0; 8]);
            object.sections[1].relocations[0].offset += 8;
            object.symbols[2].place = Place::At(SectionId(1), 8);
        }),
        Rule::EntryMisaligned => spoil_object(|object| object.sections[1].relocations[0].addend += 4),
        Rule::EntryOutsideCode => spoil_object(|object| object.sections[1].relocations[0].addend += 1 << 20),
        Rule::ReservedBits => {
            let mut bytes = Sample::new("gfx942").descriptor.to_bytes();
            bytes[13] = 1;
            let stray = spoil(|sample| sample.descriptor = KernelDescriptor::from_bytes(&bytes));
            return vec![stray, spoil(|sample| sample.descriptor.set(Field::WgpMode, true))];
        }
        Rule::LdsMismatch => spoil(|sample| sample.kernel.group_segment_fixed_size = 4),
        Rule::ScratchMismatch => spoil(|sample| sample.kernel.private_segment_fixed_size = 4),
        Rule::KernargSizeMismatch => spoil(|sample| sample.kernel.kernarg_segment_size = 16),
        Rule::WaveSizeMismatch => spoil_sample("gfx1100", |sample| sample.kernel.wavefront_size = 64),
        Rule::DynamicStackMismatch => spoil(|sample| sample.kernel.uses_dynamic_stack = Some(true)),
        Rule::RegisterCountMismatch => {
            return vec![spoil(|sample| sample.kernel.vgpr_count = 9), spoil(|sample| sample.kernel.sgpr_count = 41)];
        }
        Rule::LdsLimit => spoil(|sample| {
            sample.kernel.group_segment_fixed_size = 65537;
            sample.descriptor.set(Field::GroupSegmentFixedSize, 65537u32);
        }),
        Rule::ScratchLimit => spoil(|sample| set_scratch(sample, 1 << 17)),
        Rule::WorkgroupTooLarge => spoil(|sample| sample.descriptor.set(Field::VgprBlocks, 16u32)),
        Rule::ScratchNotEnabled => spoil(|sample| {
            set_scratch(sample, 16);
            sample.descriptor.set(Field::EnablePrivateSegment, false);
        }),
        Rule::ScratchWithoutStack => {
            spoil(|sample| sample.code = vec![inst(Op::SCRATCH_LOAD_DWORD, vgpr(1), &[vgpr(0)], 0)])
        }
        Rule::UserSgprCount => {
            return [1u32, 17].map(|count| spoil(|sample| sample.descriptor.set(Field::UserSgprCount, count))).into();
        }
        Rule::InitialSgprs => spoil_sample("gfx1100", |sample| sample.descriptor.set(Field::UserSgprCount, 14u32)),
        Rule::ArgumentOverlap => spoil(|sample| sample.kernel.args[1].offset = 4),
        Rule::ArgumentMisaligned => {
            spoil(|sample| (sample.kernel.args[0].offset, sample.kernel.args[1].offset) = (4, 0))
        }
        Rule::ArgumentOutside => spoil(|sample| sample.kernel.args[1].size = 8),
        Rule::HiddenArgumentOutside => spoil(|sample| {
            (sample.kernel.args[1].size, sample.kernel.args[1].value_kind) = (8, ValueKind::HiddenGlobalOffsetX);
        }),
        Rule::PreloadRange => spoil(|sample| {
            sample.preload();
            sample.descriptor.set(Field::KernargPreloadOffset, 1u32);
            sample.code[..2].iter_mut().for_each(|load| load.mods.imm += 4);
        }),
        Rule::PreloadPrologue => {
            return vec![
                spoil_prologue(Vec::clear),
                spoil_prologue(|code| code[1].mods.imm = 4),
                spoil_prologue(|code| code[2] = Inst::new(Op::S_NOP)),
                spoil_prologue(|code| code[3].mods.imm += 1),
            ];
        }
        Rule::VgprOverflow => {
            let in_callee = spoil(|sample| {
                sample.call_helper();
                sample.helper = vec![move_into(vgpr(40))];
            });
            return vec![
                spoil_sample("gfx1100", |sample| sample.code = vec![move_into(vgpr(8))]),
                spoil(|sample| sample.code = vec![move_into(vgpr(4))]),
                spoil(|sample| {
                    sample.code = vec![inst(Op::V_ACCVGPR_WRITE_B32, Operand::Reg(Reg::agpr(4), 1), &[vgpr(0)], 0)]
                }),
                in_callee,
            ];
        }
        Rule::SgprOverflow => spoil(|sample| sample.code = vec![move_into(sgprs(40, 1))]),
        Rule::IndirectCall => {
            let from_lane = spoil(|sample| {
                sample.call_helper();
                sample.code.insert(3, inst(Op::V_READFIRSTLANE_B32, sgprs(16, 1), &[vgpr(0)], 0));
            });
            return vec![
                from_lane,
                spoil(|sample| sample.code = vec![inst(Op::S_SWAPPC_B64, sgprs(30, 2), &[sgprs(2, 2)], 0)]),
            ];
        }
        Rule::UnknownInstruction => patch(sound("gfx942"), ".text", 0, &[0xff; 4]),
    };
    vec![file]
}

#[test]
fn sound_objects_break_no_rule() {
    for processor in Processor::supported() {
        assert_eq!(findings(&Sample::new(processor.name).linked()), [], "{processor}");
    }
    let unreached = spoil(|sample| sample.helper = vec![move_into(vgpr(40))]);
    let bundle = sample::bundle(&["gfx11-generic", "gfx90a:xnack+", "gfx90a:xnack-", "gfx1101"], None);
    for file in [spoil(Sample::preload), spoil(Sample::call_helper), with_pointer(true), unreached, bundle] {
        assert_eq!(findings(&file), []);
    }
}

#[test]
fn each_rule_is_broken_alone() {
    for &rule in Rule::ALL {
        for (index, file) in breaking(rule).into_iter().enumerate() {
            let found = findings(&file);
            assert_eq!(
                found.iter().map(|finding| finding.code).collect::<Vec<_>>(),
                [rule],
                "file {index}: {found:#?}"
            );
        }
    }
}

#[test]
fn a_finding_gives_its_place_its_code_and_its_fix() {
    let object = spoil_sample("gfx1100", |sample| sample.code = vec![move_into(vgpr(8))]);
    let entry = CodeObject::parse(&object).unwrap().kernels().unwrap()[0].entry;
    assert_eq!(
        findings(&raw_bundle(&[("gfx1100", &object)]))[0].display("lib\x1b.so").to_string(),
        format!(
            "lib\\u{{1b}}.so, bundle 0, entry hipv4-amdgcn-amd-amdhsa--gfx1100, kernel _Z5scalePff: the instruction at \
             {entry:#x} names v8, and only 8 are allocated [vgpr-overflow]\n  fix: {}",
            Rule::VgprOverflow.fix()
        )
    );
}

#[test]
fn the_manual_lists_each_rule_with_its_severity() {
    let manual = include_str!("../../../../docs/inspect.md");
    for rule in Rule::ALL {
        let row = format!("| `{}` | {} |", rule.code(), format!("{:?}", rule.severity()).to_lowercase());
        assert!(manual.contains(&row), "{row}");
    }
}
