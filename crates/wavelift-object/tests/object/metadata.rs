use wavelift_object::metadata::{Metadata, ValueKind, yaml};
use wavelift_object::{CodeObjectVersion, kernarg};

use crate::sample;

/// Metadata whose strings all invite being read as something else.
pub fn awkward() -> Metadata {
    let strings = [
        "n",
        "true",
        "0x10",
        "1e5",
        "inf",
        "nan",
        "",
        " a ",
        "~",
        "null",
        "a: b",
        "- x",
        "#c",
        "a;b",
        "x // y",
        "/* z",
        "\"q'",
        "back\\slash",
        "line\nbreak\r\t",
        "naïve 核",
        "...",
        "---",
        ".end_amdgpu_metadata",
        "x\n.end_amdgpu_metadata",
    ];
    Metadata { printf: Some(strings.map(str::to_owned).to_vec()), ..sample::metadata() }
}

#[test]
fn messagepack_and_yaml_give_back_the_same_strings() {
    let metadata = awkward();
    let bytes = metadata.to_msgpack();
    assert_eq!(Metadata::from_msgpack(&bytes).unwrap(), metadata);
    assert_eq!(yaml::to_msgpack(&metadata.to_yaml()).unwrap(), bytes);
    assert_eq!(yaml::from_msgpack(&bytes).unwrap(), metadata.to_yaml());
}

#[test]
fn errors_give_the_path_or_the_line() {
    let bytes = yaml::to_msgpack("amdhsa.kernels: [{.future: 1}, {.args: [{.size: big}]}]").unwrap();
    let error = Metadata::from_msgpack(&bytes).unwrap_err();
    assert_eq!(error.to_string(), "the metadata's amdhsa.kernels[1].args[0].size is not a 32-bit count");
    assert_eq!(yaml::to_msgpack("a: 1\nb: *c\n").unwrap_err().line, 2);
    assert!(yaml::to_msgpack("a: 1\na: 2\n").unwrap_err().message.contains("twice"));
    let mut metadata = sample::metadata();
    metadata.kernels[0].max_flat_workgroup_size = 0;
    assert_eq!(metadata.check_loadable().unwrap_err().path, "amdhsa.kernels[0].max_flat_workgroup_size");
}

#[test]
fn deep_or_oversized_documents_are_refused() {
    assert!(Metadata::from_msgpack(&[0x91; 100_000]).is_err());
    assert!(Metadata::from_msgpack(&[0xdd, 0xff, 0xff, 0xff, 0xff]).is_err());
    assert!(yaml::to_msgpack(&"- ".repeat(100_000)).unwrap_err().message.contains("32 levels"));
}

#[test]
fn hidden_arguments_leave_gaps_only_from_v5() {
    let listed = |version, size| {
        let arguments = kernarg::hidden_arguments(version, 16, size, |kind| kind == ValueKind::HiddenHostcallBuffer);
        arguments.into_iter().map(|argument| (argument.offset, argument.value_kind)).collect::<Vec<_>>()
    };
    assert_eq!(
        listed(CodeObjectVersion::V4, 40)[3..],
        [(40, ValueKind::HiddenHostcallBuffer), (48, ValueKind::HiddenNone)]
    );
    assert_eq!(
        listed(CodeObjectVersion::V5, 256)[12..],
        [(80, ValueKind::HiddenGridDims), (96, ValueKind::HiddenHostcallBuffer)]
    );
    assert_eq!(listed(CodeObjectVersion::V5, 0), []);
}

#[test]
fn arguments_are_aligned_and_the_segment_is_whole_dwords() {
    let mut layout = kernarg::Layout::default();
    assert_eq!([(1, 1), (16, 16), (2, 2)].map(|(size, align)| layout.push(size, align)), [Some(0), Some(16), Some(32)]);
    assert_eq!((layout.size(), layout.align(), layout.push(u32::MAX, 4)), (36, 16, None));
}
