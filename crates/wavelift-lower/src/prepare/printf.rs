//! OpenCL's `printf`, which the runtime formats on the host.
//!
//! Each call becomes one of a new function. That asks the device library's `__printf_alloc` for room in the printf
//! buffer, and stores a number and the arguments there, each in whole dwords. The metadata maps the number to
//! `number:count:size:...:format`.

use std::fmt::Write;

use wavelift_ir::{
    Access, Attr, AttrList, Block, Body, CallingConv, CastOp, Constant, Error, Function, Global, GlobalKind, Inst,
    IntPredicate, Linkage, Metadata, Module, Op, Type, TypeKind, Value,
};

use super::{add_global, function_like, push};
use crate::plan::base_and_offset;

const FORMATS: &str = "llvm.printf.fmts";
const ALLOCATOR: &str = "__printf_alloc";

/// How one argument is stored.
enum Item {
    /// The parameter at this index, as it is or cast to this type.
    Parameter(u32, Option<CastOp>, Type),
    /// The dwords of a string that is known now.
    Text(Vec<u32>),
}

/// Binds the calls of OpenCL's `printf`, whose format is in constant memory, before a linker or an optimizer sees them.
///
/// clang 16 and older leave them unbound at `-O0`. ROCm's library defines a `printf` that prints nothing, only so that
/// linking brings in the allocator.
pub fn bind_opencl_printf(module: &mut Module) -> Result<(), Error> {
    let is_opencl = |&global: &Global| module.types.params(module[global].ty) == [Type::PTR_CONSTANT];
    if module.find("printf").filter(is_opencl).is_some() { bind_calls(module) } else { Ok(()) }
}

/// Whether a definition of `printf` is the one that only names the allocator, by asking it for no room.
fn is_placeholder(module: &Module, body: &Body) -> bool {
    body.insts().any(|inst| match body[inst].op {
        Op::Call { callee, args, .. } if let (Some((callee, _)), &[size]) = (module.callee(callee), &body[args]) => {
            &*module[callee].name == ALLOCATOR && module.int_value(size) == Some(0)
        }
        _ => false,
    })
}

pub(super) fn bind_calls(module: &mut Module) -> Result<(), Error> {
    let is_builtin = |function: &Function| function.body.as_ref().is_none_or(|body| is_placeholder(module, body));
    let printf = module.find("printf").filter(|&global| module[global].function().is_some_and(is_builtin));
    let Some(printf) = printf else { return Ok(()) };
    let mut calls = Vec::new();
    for (global, body) in module.functions().filter_map(|(global, function)| Some((global, function.body.as_ref()?))) {
        let is_call = |&inst: &Inst| matches!(body[inst].op, Op::Call { callee, .. } if module.callee(callee).is_some_and(|it| it.0 == printf));
        calls.extend(body.insts().filter(is_call).map(|inst| (global, inst)));
    }
    let Some(&(caller, _)) = calls.first() else { return Ok(()) };
    let allocator = module.find(ALLOCATOR).unwrap_or_else(|| {
        let (signature, declaration) = (allocator_signature(module), Box::new(Function::declaration()));
        add_global(module, ALLOCATOR, signature, GlobalKind::Function(declaration), Linkage::External, caller)
    });
    calls.into_iter().try_for_each(|(caller, inst)| bind_call(module, caller, inst, allocator))
}

fn allocator_signature(module: &mut Module) -> Type {
    module.types.intern(TypeKind::Function { result: Type::PTR_GLOBAL, params: [Type::I32].into(), variadic: false })
}

/// The text that a constant pointer leads to, without its terminator.
fn constant_text(module: &Module, pointer: Value) -> Option<&[u8]> {
    let (global, offset) = base_and_offset(module, pointer.as_const()?)?;
    let variable = module[global].variable().filter(|variable| variable.is_constant)?;
    match &module.constants[variable.initializer?] {
        Constant::Bytes(bytes) => bytes.get(usize::try_from(offset).ok()?..)?.split(|&byte| byte == 0).next(),
        Constant::Zero => Some(&[]),
        _ => None,
    }
}

/// The letter of each conversion in a format.
fn conversions(format: &[u8]) -> Vec<u8> {
    let (mut letters, mut bytes) = (Vec::new(), format.iter().copied());
    while bytes.any(|byte| byte == b'%') {
        letters.extend(bytes.find(|byte| b"cdiouxXfFeEgGaAsp%".contains(byte)).filter(|&letter| letter != b'%'));
    }
    letters
}

/// A format as the runtime reads it back, which takes a colon for a separator.
fn escaped(format: &[u8]) -> String {
    let mut text = String::new();
    for character in String::from_utf8_lossy(format).chars() {
        match "\x07\x08\x0c\n\r\x0b".find(character) {
            Some(index) => text.extend(['\\', char::from(b"abfnrv"[index])]),
            None if character == ':' => text.push_str("\\72"),
            None => text.push(character),
        }
    }
    text
}

fn item(module: &mut Module, index: u32, argument: Value, ty: Type, letter: u8) -> Option<Item> {
    if letter == b's' && module.types.address_space(ty).is_some() {
        let text = constant_text(module, argument)?;
        let dword =
            |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| text.get(at + byte).copied().unwrap_or(0)));
        return Some(Item::Text((0..=text.len()).step_by(4).map(dword).collect()));
    }
    if module.types.size(ty).is_multiple_of(4) {
        return Some(Item::Parameter(index, None, ty));
    }
    let (cast, element) = match module.types.is_float(ty) {
        true => (CastOp::FpExt, Type::FLOAT),
        false if module.types.is_int(ty) => {
            (if b"ouxX".contains(&letter) { CastOp::ZExt } else { CastOp::SExt }, Type::I32)
        }
        false => return None,
    };
    Some(Item::Parameter(index, Some(cast), module.types.shaped_like(element, ty)))
}

fn bind_call(module: &mut Module, caller: Global, inst: Inst, allocator: Global) -> Result<(), Error> {
    let Some(body) = module[caller].body() else { return Ok(()) };
    let Op::Call { args, .. } = body[inst].op else { return Ok(()) };
    let (args, result) = (body[args].to_vec(), body[inst].ty);
    let params: Box<[Type]> = args.iter().map(|&argument| module.type_of(body, argument)).collect();
    let refuse = |module: &Module, message: &str| Error::at_inst(module, caller, inst, message);
    let format = args.first().and_then(|&format| constant_text(module, format)).map(<[u8]>::to_vec);
    let format = format.filter(|_| result == Type::I32);
    let format =
        format.ok_or_else(|| refuse(module, "printf must return i32 and have a constant string as its format"))?;
    let mut items = Vec::new();
    for (index, letter) in (1..args.len()).zip(conversions(&format)) {
        let item = item(module, index as u32, args[index], params[index], letter);
        items.push(item.ok_or_else(|| refuse(module, "printf prints numbers, pointers and constant strings only"))?);
    }

    let number = module.metadata.named(FORMATS).len() + 1;
    let mut description = format!("{number}:{}:", items.len());
    for item in &items {
        // Writing to a string cannot fail.
        let _ = write!(description, "{}:", item_size(module, item));
    }
    record_format(module, description + &escaped(&format));

    let body = record_writer(module, &params, number as u32, &items, allocator);
    let function = GlobalKind::Function(Box::new(function_like(module, caller, Attr::NORECURSE, &[], body)));
    let signature = module.types.intern(TypeKind::Function { result, params, variadic: false });
    let writer =
        add_global(module, &format!("wavelift.printf.{number}"), signature, function, Linkage::Private, caller);
    let callee = module.address_of(writer).into();
    if let Some(body) = module[caller].function_mut().and_then(|function| function.body.as_mut()) {
        let args = body.add_values(&args);
        body[inst].op = Op::Call { callee, args, signature, attributes: AttrList::EMPTY, convention: CallingConv::C };
    }
    Ok(())
}

fn item_size(module: &Module, item: &Item) -> u64 {
    match item {
        Item::Parameter(_, _, ty) => module.types.size(*ty),
        Item::Text(dwords) => 4 * dwords.len() as u64,
    }
}

fn record_format(module: &mut Module, description: String) {
    let table = &mut module.metadata;
    let text = table.add(Metadata::String(description.into()));
    let node = table.add(Metadata::Tuple([text][..].into()));
    match table.named.iter_mut().find(|(name, _)| &**name == FORMATS) {
        Some((_, nodes)) => nodes.push(node),
        None => table.named.push((FORMATS.into(), vec![node])),
    }
}

/// Code that writes one record, and returns 0, or -1 if the buffer is full.
fn record_writer(module: &mut Module, params: &[Type], number: u32, items: &[Item], allocator: Global) -> Body {
    let dword =
        |module: &mut Module, value: u64| Value::from(module.constants.int(&module.types, Type::I32, value as i64));
    let size = 4 + items.iter().map(|item| item_size(module, item)).sum::<u64>();
    let [write, done] = [1, 2].map(Block::from_u32);
    let mut body = Body::new(params);
    body.start_block();
    let (callee, signature) = (module.address_of(allocator).into(), allocator_signature(module));
    let args = body.add_values(&[dword(module, size)]);
    let call = Op::Call { callee, args, signature, attributes: AttrList::EMPTY, convention: CallingConv::C };
    let record = push(&mut body, call, Type::PTR_GLOBAL).into();
    let null = module.constants.zero(&module.types, Type::PTR_GLOBAL).into();
    let is_full = push(&mut body, Op::ICmp { predicate: IntPredicate::Eq, lhs: record, rhs: null }, Type::I1).into();
    push(&mut body, Op::CondBr { condition: is_full, targets: [done, write] }, Type::VOID);

    body.start_block();
    let mut values = vec![(dword(module, number.into()), Type::I32)];
    for item in items {
        match *item {
            Item::Parameter(index, None, ty) => values.push((Value::arg(index), ty)),
            Item::Parameter(index, Some(op), ty) => {
                values.push((push(&mut body, Op::Cast { op, value: Value::arg(index) }, ty).into(), ty));
            }
            Item::Text(ref dwords) => values.extend(dwords.iter().map(|&bits| (dword(module, bits.into()), Type::I32))),
        }
    }
    let (mut offset, access) = (0, Access::plain(module.types.align(Type::I32)));
    for (value, ty) in values {
        let indices = body.add_values(&[dword(module, offset)]);
        let pointer = push(&mut body, Op::Gep { source: Type::I8, base: record, indices }, Type::PTR_GLOBAL).into();
        push(&mut body, Op::Store { pointer, value, access }, Type::VOID);
        offset += module.types.size(ty);
    }
    push(&mut body, Op::Br { target: done }, Type::VOID);

    body.start_block();
    let status = push(&mut body, Op::Cast { op: CastOp::SExt, value: is_full }, Type::I32).into();
    push(&mut body, Op::Ret { value: Some(status) }, Type::VOID);
    body
}
