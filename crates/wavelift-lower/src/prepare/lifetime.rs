//! The kernels that the runtime launches to run `llvm.global_ctors` on loading and `llvm.global_dtors` on unloading.
//!
//! Each walks an array of function pointers. In a relocatable the entries go to the sections that a linker gathers
//! between `__init_array_start` and `__init_array_end`, so that one kernel serves all objects.

use wavelift_ir::{
    Access, Attr, AttrList, Block, Body, CallingConv, Const, Constant, Error, Flags, Global, GlobalKind, Inst,
    IntPredicate, Linkage, Module, Op, Type, TypeKind, Value, Variable, Visibility,
};

use super::{add_global, function_like, push};
use crate::plan::{Options, base_and_offset};

/// The priority of an entry that states none.
const DEFAULT_PRIORITY: u64 = 65535;

/// The lists of functions, and when each is run.
pub(super) const LISTS: [(&str, &str); 2] = [("llvm.global_ctors", "init"), ("llvm.global_dtors", "fini")];

pub(super) fn add_kernels(module: &mut Module, options: &Options) -> Result<(), Error> {
    for (list, phase) in LISTS {
        let Some(list) = module.find(list) else { continue };
        let (entries, name) = (entries(module, list)?, format!("amdgcn.device.{phase}"));
        let Some(&(_, first)) = entries.first().filter(|_| module.find(&name).is_none()) else { continue };
        let model = base_and_offset(module, first).map_or(list, |(function, _)| function);
        let bounds = match options.relocatable {
            true => gathered_array(module, list, phase, &entries),
            false => own_array(module, list, phase, &entries),
        };
        let signature =
            module.types.intern(TypeKind::Function { result: Type::VOID, params: [].into(), variadic: false });
        let body = walk(module, bounds, signature, phase == "fini");
        let strings = [("amdgpu-flat-work-group-size", "1,1"), (&*format!("device-{phase}"), "")];
        let mut kernel = function_like(module, model, Attr::empty(), &strings, body);
        kernel.convention = CallingConv::Kernel;
        add_global(module, &name, signature, GlobalKind::Function(Box::new(kernel)), Linkage::WeakOdr, list);
    }
    Ok(())
}

/// The priorities and functions of a list, in order of priority. A null function ends the list.
fn entries(module: &Module, list: Global) -> Result<Vec<(u64, Const)>, Error> {
    let constants = &module.constants;
    let members =
        |constant: Const| if let Constant::Aggregate(members) = &constants[constant] { &**members } else { &[] };
    let mut entries = Vec::new();
    for &entry in module[list].variable().and_then(|list| list.initializer).map_or(&[][..], members) {
        match *members(entry) {
            [_, function, ..] if constants[function] == Constant::Zero => break,
            [priority, function, ..] if constants.ty(function) == Type::PTR => {
                entries.push((constants.as_u64(priority).unwrap_or(DEFAULT_PRIORITY).min(DEFAULT_PRIORITY), function));
            }
            [] => break,
            _ => {
                return Err(Error::at_global(
                    module,
                    list,
                    "each entry must have a priority and a flat function pointer",
                ));
            }
        }
    }
    entries.sort_by_key(|&(priority, _)| priority);
    Ok(entries)
}

fn add_array(module: &mut Module, list: Global, name: &str, entries: &[(u64, Const)]) -> Global {
    let ty = module.types.intern(TypeKind::Array { element: Type::PTR, len: entries.len() as u64 });
    let functions = Constant::Aggregate(entries.iter().map(|&(_, function)| function).collect());
    let variable = Variable { initializer: Some(module.constants.intern(ty, functions)), ..Variable::default() };
    let array = add_global(module, name, ty, GlobalKind::Variable(variable), Linkage::Private, list);
    module[array].align = Some(module.types.align(Type::PTR));
    array
}

/// The start and end of an array of the module's own.
fn own_array(module: &mut Module, list: Global, phase: &str, entries: &[(u64, Const)]) -> [Const; 2] {
    let array = add_array(module, list, &format!("wavelift.{phase}.array"), entries);
    let (start, one) = (module.address_of(array), module.constants.int(&module.types, Type::I64, 1));
    let end = Constant::Gep { source: module[array].ty, flags: Flags::empty(), operands: [start, one].into() };
    [start, module.constants.intern(Type::PTR_GLOBAL, end)]
}

/// The start and end of the array that a linker will make.
fn gathered_array(module: &mut Module, list: Global, phase: &str, entries: &[(u64, Const)]) -> [Const; 2] {
    for group in entries.chunk_by(|a, b| a.0 == b.0) {
        let suffix = if group[0].0 == DEFAULT_PRIORITY { String::new() } else { format!(".{}", group[0].0) };
        let array = add_array(module, list, &format!("wavelift.{phase}.array{suffix}"), group);
        module[array].section = Some(format!(".{phase}_array{suffix}").into());
    }
    ["start", "end"].map(|bound| {
        let name = format!("__{phase}_array_{bound}");
        let global = module.find(&name).unwrap_or_else(|| {
            add_global(module, &name, Type::PTR, GlobalKind::Variable(Variable::default()), Linkage::External, list)
        });
        module[global].visibility = Visibility::Hidden;
        module.address_of(global)
    })
}

/// Code that calls each function of an array that is not empty.
fn walk(module: &mut Module, [start, end]: [Const; 2], signature: Type, is_backward: bool) -> Body {
    let (first, last, step) = if is_backward { (end, start, -1) } else { (start, end, 1) };
    let step = module.constants.int(&module.types, Type::I64, step);
    let [each, done] = [1, 2].map(Block::from_u32);
    let mut body = Body::new(&[]);
    body.start_block();
    let jump = push(&mut body, Op::Br { target: each }, Type::VOID);

    body.start_block();
    // The phi comes next, and then the step that it refers to.
    let next = Value::from(Inst::from_u32(jump.as_u32() + 2));
    let (values, blocks) = (body.add_values(&[first.into(), next]), body.add_blocks(&[Block::ENTRY, each]));
    let current = push(&mut body, Op::Phi { values, blocks }, Type::PTR_GLOBAL).into();
    let indices = body.add_values(&[step.into()]);
    push(&mut body, Op::Gep { source: Type::PTR, base: current, indices }, Type::PTR_GLOBAL);
    let (pointer, access) = (if is_backward { next } else { current }, Access::plain(module.types.align(Type::PTR)));
    let callee = push(&mut body, Op::Load { pointer, access }, Type::PTR).into();
    let args = body.add_values(&[]);
    push(
        &mut body,
        Op::Call { callee, args, signature, attributes: AttrList::EMPTY, convention: CallingConv::C },
        Type::VOID,
    );
    let condition =
        push(&mut body, Op::ICmp { predicate: IntPredicate::Eq, lhs: next, rhs: last.into() }, Type::I1).into();
    push(&mut body, Op::CondBr { condition, targets: [done, each] }, Type::VOID);

    body.start_block();
    push(&mut body, Op::Ret { value: None }, Type::VOID);
    body
}
