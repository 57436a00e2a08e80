//! An object with one of everything that linking treats differently.

use wavelift_object::metadata::{Argument, Kernel, Metadata, ValueKind};
use wavelift_object::write::{Object, Place, Relocation, Section, SectionId, SectionKind, Symbol, SymbolId};
use wavelift_object::{Binding, CodeObjectVersion, Field, KernelDescriptor, RelocationKind, SymbolKind, Visibility};

pub const TEXT: SectionId = SectionId(0);

pub fn metadata() -> Metadata {
    let kernel = Kernel {
        name: "scale".to_owned(),
        symbol: "scale.kd".to_owned(),
        args: vec![Argument { size: 8, value_kind: ValueKind::GlobalBuffer, ..Argument::default() }],
        kernarg_segment_size: 8,
        kernarg_segment_align: 8,
        max_flat_workgroup_size: 256,
        wavefront_size: 64,
        ..Kernel::default()
    };
    Metadata { kernels: vec![kernel], version: [1, 2], ..Metadata::default() }
}

pub fn define(object: &mut Object, name: &str, visibility: Option<Visibility>, place: Place) -> SymbolId {
    object.add_symbol(Symbol {
        name: name.to_owned(),
        kind: match place {
            Place::At(TEXT, _) => SymbolKind::Function,
            Place::At(..) => SymbolKind::Object,
            _ => SymbolKind::NoType,
        },
        binding: if visibility.is_some() { Binding::Global } else { Binding::Local },
        visibility: visibility.unwrap_or_default(),
        place,
        size: 0,
    })
}

pub fn refer(object: &mut Object, (section, offset): (SectionId, u64), kind: RelocationKind, symbol: SymbolId) {
    object.sections[section.0].relocations.push(Relocation { offset, kind, symbol, addend: 4 });
}

pub fn object() -> Object {
    let mut object = Object::new("gfx942:xnack-".parse().unwrap(), CodeObjectVersion::V6);
    let mut section = |name, kind, size, align| {
        let (data, zeroed_size) =
            if kind == SectionKind::Zeroed { (Vec::new(), size) } else { (vec![0; size as usize], 0) };
        object.add_section(Section { data, zeroed_size, align, ..Section::new(name, kind) })
    };
    section(".text", SectionKind::Text, 512, 256);
    let zeroed = section(".bss", SectionKind::Zeroed, 1 << 20, 1 << 14);
    let data = section(".data.pointers", SectionKind::Data, 32, 8);
    let rodata = section(".rodata", SectionKind::ReadOnly, 64, 64);
    let late = section(".init_array", SectionKind::InitArray, 8, 8);
    let early = section(".init_array.7", SectionKind::InitArray, 8, 8);

    let helper = define(&mut object, "helper", Some(Visibility::Hidden), Place::At(TEXT, 0));
    let code = define(&mut object, "scale", Some(Visibility::Protected), Place::At(TEXT, 256));
    let table = define(&mut object, ".Ltable", None, Place::At(rodata, 8));
    let buffer = define(&mut object, "buffer", Some(Visibility::Protected), Place::At(zeroed, 0));
    let pointers = define(&mut object, "pointers", Some(Visibility::Default), Place::At(data, 0));
    let outside = define(&mut object, "outside", Some(Visibility::Default), Place::Undefined);
    let constructors = define(&mut object, "__init_array_start", Some(Visibility::Default), Place::Undefined);
    define(&mut object, "scale.kd", Some(Visibility::Default), Place::At(rodata, 64));
    let mut descriptor = KernelDescriptor::default();
    descriptor.set(Field::KernargSize, 8u32);
    object.sections[rodata.0].push_descriptor(&descriptor, code);

    refer(&mut object, (TEXT, 260), RelocationKind::Rel32Lo, table);
    refer(&mut object, (TEXT, 268), RelocationKind::Rel32Hi, table);
    refer(&mut object, (TEXT, 276), RelocationKind::GotPcRel32Lo, pointers);
    refer(&mut object, (TEXT, 284), RelocationKind::GotPcRel32Lo, constructors);
    refer(&mut object, (data, 0), RelocationKind::Abs64, buffer);
    refer(&mut object, (data, 8), RelocationKind::Abs64, outside);
    refer(&mut object, (late, 0), RelocationKind::Abs64, helper);
    refer(&mut object, (early, 0), RelocationKind::Abs64, code);
    object.metadata = Some(metadata().to_msgpack());
    object
}
