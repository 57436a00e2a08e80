use wavelift_ir::{Attr, Constant, MdKind, MemoryEffects, Metadata, Module, Op};

use crate::{TOUR, instructions, read, refusal};

fn initializer(declaration: &str) -> Constant {
    let module = read(format!("@g = global {declaration}"));
    module.constants[module.variables().next().unwrap().1.initializer.unwrap()].clone()
}

#[test]
fn modules_can_be_shared_between_threads() {
    let module = read(TOUR);
    let printed = std::thread::scope(|scope| scope.spawn(|| module.to_string()).join().unwrap());
    assert_eq!(printed, module.to_string());
}

#[test]
fn printed_text_reads_back_as_itself() {
    let printed = read(TOUR).to_string();
    assert_eq!(read(&printed).to_string(), printed);
}

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    let expected = read(TOUR).to_string();
    let variants = [
        TOUR.replace('\n', "\r\n"),
        TOUR.replace('\n', "\r"),
        format!("\u{feff}{TOUR}"),
        TOUR.replace("  ", "\t").replace(" = ", "\t=\t"),
        TOUR.trim_end().to_owned(),
        TOUR.replace("%index", "%zähler").replace("%sum", "%\"Σ x\""),
        TOUR.replace("@\"größe\"", "@\"gr\\C3\\B6\\C3\\9Fe\""),
        TOUR.replace(", i32", " , /* ) \" > */ i32"),
        TOUR.replace(", scope: ", ", ; a comment with ) and \"\n scope: "),
    ];
    for (index, variant) in variants.iter().enumerate() {
        assert_eq!(read(variant).to_string(), expected, "variant {index}");
    }
}

#[test]
fn layouts_follow_the_amdgcn_data_layout() {
    let cases = [
        ("i1", 1, 1),
        ("i24", 4, 4),
        ("i65", 16, 8),
        ("i128", 16, 8),
        ("<3 x i8>", 4, 4),
        ("<3 x float>", 16, 16),
        ("<5 x i1>", 1, 1),
        ("<17 x i32>", 128, 128),
        ("ptr addrspace(3)", 4, 4),
        ("ptr addrspace(7)", 32, 32),
        ("ptr addrspace(8)", 16, 16),
        ("[3 x i48]", 24, 8),
        ("{ i8, double, i16 }", 24, 8),
        ("<{ i8, double, i16 }>", 11, 1),
        ("{}", 0, 1),
    ];
    for (ty, size, align) in cases {
        let module = read(format!("@g = external global {ty}"));
        let found = module[module.symbols[0]].ty;
        assert_eq!((module.types.size(found), module.types.align(found).bytes()), (size, align), "{ty}");
    }
    let module = read(TOUR);
    assert_eq!(module.types.field_offsets(module[module.find("größe").unwrap()].ty), [0, 1, 16]);
}

#[test]
fn float_literals_of_every_release_give_their_bits() {
    let cases = [
        ("float 1.5", 0x3fc0_0000),
        ("float -0.0", 0x8000_0000),
        ("float 0.1", 0x3dcc_cccd),
        ("float 1.000000e+10", 0x5015_02f9),
        ("float 0x36A0000000000000", 1),
        ("float 0x7FF4000000000000", 0x7fa0_0000),
        ("float f0x7FC00001", 0x7fc0_0001),
        ("float -inf", 0xff80_0000),
        ("float +qnan", 0x7fc0_0000),
        ("float -nan(0x5)", 0xffc0_0005),
        ("float +snan(0x1)", 0x7f80_0001),
        ("float -0x1.8p+1", 0xc040_0000),
        ("float 0x1.000001p0", 0x3f80_0000),
        ("float 0x1.00000100000000000000001p0", 0x3f80_0001),
        ("float 0x1.000003p0", 0x3f80_0002),
        ("float 0x1.fffffffp-127", 0x0080_0000),
        ("half 0xH7C01", 0x7c01),
        ("half 65504.0", 0x7bff),
        ("half 5.960464e-08", 1),
        ("half 0x3FF0040000000000", 0x3c01),
        ("bfloat 0xR3F81", 0x3f81),
        ("bfloat 3.14", 0x4049),
        ("double 4.9e-324", 1),
        ("double f0x7FEFFFFFFFFFFFFF", 0x7fef_ffff_ffff_ffff),
    ];
    for (literal, bits) in cases {
        assert_eq!(initializer(literal), Constant::Float(bits), "{literal}");
    }
    for literal in ["float 0x3FB999999999999A", "half 65520.0", "float 0xH3C00", "half f0x10000", "float +snan(0x0)"] {
        assert!(refusal(format!("@g = global {literal}")).message().contains("is not a value of"), "{literal}");
    }
}

#[test]
fn printed_floats_keep_their_bits() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let bits = rng.u32(..) & rng.choice([u32::MAX, 0xfff0_0000, 0x807f_ffff]).unwrap()
            | rng.choice([0, 0, 0x7f80_0000]).unwrap();
        let module = read(read(format!("@g = global float f0x{bits:08X}")).to_string());
        assert_eq!(
            module.constants[module.variables().next().unwrap().1.initializer.unwrap()],
            Constant::Float(bits.into())
        );
    }
}

#[test]
fn integers_of_any_width_are_truncated_to_it() {
    let wide = |words: &[u64]| Constant::WideInt(words.into());
    assert_eq!(initializer("i8 -1"), Constant::Int(255));
    assert_eq!(initializer("i8 256"), Constant::Int(0));
    assert_eq!(initializer("i64 18446744073709551615"), Constant::Int(u64::MAX));
    assert_eq!(initializer("i64 -9223372036854775808"), Constant::Int(1 << 63));
    assert_eq!(initializer("i16 s0x0001"), Constant::Int(0xffff));
    assert_eq!(initializer("i65 -1"), wide(&[u64::MAX, 1]));
    assert_eq!(initializer("i128 18446744073709551616"), wide(&[0, 1]));
    assert_eq!(initializer("i128 -18446744073709551616"), wide(&[0, u64::MAX]));
    assert_eq!(initializer("i128 -18446744073709551615"), wide(&[1, u64::MAX]));
    assert_eq!(initializer("i130 u0x3000000000000000200000000000000FF"), wide(&[0xff, 2, 3]));
}

#[test]
fn attributes_come_from_groups_and_unknown_ones_are_skipped() {
    let module = read(
        r#"declare novel(1, 2) range(i32 0, 9) i32 @f(ptr captures(address, provenance) unheard_of noalias align(8)) cold #3 #4
        attributes #3 = { newfangled=4 memory(read, argmem: readwrite) "a"="1" future("x)") "b" }
        attributes #4 = { denormal_fpenv(ieee, float: preservesign|dynamic) "a"="2" "uniform-work-group-size" }"#,
    );
    let (table, list) = (&module.attributes, module.functions().next().unwrap().1.attributes);
    let function = table.function(list);
    assert_eq!((function.flags, function.memory), (Attr::COLD, MemoryEffects::READ | MemoryEffects::WRITE_ARGUMENTS));
    let strings = ["a", "b", "c", "denormal-fp-math-f32", "uniform-work-group-size"].map(|key| function.string(key));
    assert_eq!(strings, [Some("2"), Some(""), None, Some("preserve-sign,dynamic"), Some("true")]);
    assert_eq!((table.param(list, 0).flags, table.param(list, 0).align.unwrap().bytes()), (Attr::NOALIAS, 8));
    assert_eq!(table.result(list).range.map(|(_, high)| module.constants.as_u64(high)), Some(Some(9)));
}

fn place(module: &Module, node: wavelift_ir::Md) -> (u32, u32, &str) {
    let location = module.metadata.location(node).unwrap();
    let Metadata::File { name, .. } = module.metadata[location.file] else { panic!("{location:?} has no file") };
    (location.line, location.column, module.metadata.string(name).unwrap())
}

#[test]
fn locations_attachments_and_flags_are_kept() {
    let module = read(TOUR);
    let kernel = &module[module.find("tour").unwrap()];
    let (function, body) = (kernel.function().unwrap(), kernel.body().unwrap());
    let select = body.insts().map(|inst| body[inst]).find(|data| matches!(data.op, Op::Select { .. })).unwrap();
    assert_eq!(place(&module, select.location), (20, 2, "math.h"));
    assert!(TOUR.lines().nth(select.line as usize - 1).unwrap().contains("select"));
    assert_eq!(place(&module, function.location), (3, 0, "tour (1).cl"));
    assert_eq!(function.param_names, ["out".into(), "count".into(), "".into()]);
    let size = module.metadata.attachment(kernel.attachments, MdKind::ReqdWorkGroupSize).unwrap();
    assert_eq!(module.metadata_int(module.metadata.operands(size)[0]), Some(64));
    assert_eq!(module.metadata_int(module.flag("amdhsa_code_object_version").unwrap()), Some(500));
}

#[test]
fn unnamed_values_and_blocks_take_the_next_numbers() {
    let module = read(
        "define i32 @f(i32, i32 %5) {
           add i32 %0, %5
           #dbg_value(i32 %7, !9, !DIExpression(DW_OP_deref), !9)
           br label %8
           %9 = phi i32 [ %7, %6 ]
           ret i32 %9
         }",
    );
    assert_eq!(instructions(&module), ["%3 = add i32 %0, %1", "br label %5", "%6 = phi i32 [ %3, %2 ]", "ret i32 %6"]);
}

#[test]
fn module_assembly_is_printed_with_its_carriage_returns() {
    let printed = read(r#"module asm "; one\0D\0A; two\0D\0D""#).to_string();
    assert_eq!(read(printed).assembly, "; one\r\n; two\r\r\n");
}
