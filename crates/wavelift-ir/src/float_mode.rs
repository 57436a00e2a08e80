//! Which functions may see the floating-point environment change, or run in another than the default one.
//!
//! Needs a verified module. A change reaches the callers of the function that makes it, and from those all that they
//! call. Cost: a look at each function's attributes and each constant, and only if one of those concerns the
//! environment, a pass over the calls.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::{Attr, Const, Constant, Function, Global, Intrinsic, Module, Op, Properties, Value};

bitflags::bitflags! {
    /// Parts of the floating-point environment.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct FloatFields: u8 {
        /// The directions of rounding.
        const ROUNDING = 1;
        /// Whether denormals are flushed.
        const DENORMALS = 2;
        /// What becomes of NaNs, and of halves that overflow.
        const SPECIAL_VALUES = 4;
        /// The flags and masks of exceptions.
        const EXCEPTIONS = 8;
    }
}

/// The number of the hardware register MODE.
const MODE_REGISTER: u64 = 1;
/// Where the ISA manuals place each field in it.
const MODE_BITS: [(FloatFields, u64); 4] = [
    (FloatFields::ROUNDING, 0xf),
    (FloatFields::DENORMALS, 0xf0),
    (FloatFields::SPECIAL_VALUES, 0x80_0300),
    (FloatFields::EXCEPTIONS, 0x1f_f000),
];
/// What shows that assembly may write MODE: an instruction that does, a call, or instructions given as data.
const WRITING_WORDS: [&str; 10] =
    ["s_setreg", "s_round_mode", "s_denorm_mode", "s_swappc", "s_call", ".byte", ".short", ".long", ".quad", ".fill"];

/// For each function, the fields that may at some time not be what its attributes say.
#[derive(Clone, Debug, Default)]
pub struct VaryingFloatFields(SecondaryMap<Global, FloatFields>);

impl std::ops::Index<Global> for VaryingFloatFields {
    type Output = FloatFields;

    fn index(&self, function: Global) -> &FloatFields {
        &self.0[function]
    }
}

impl VaryingFloatFields {
    /// Analyses a module.
    pub fn of(module: &Module) -> Self {
        if !concerns_environment(module) {
            return Self::default();
        }
        let mut graph = CallGraph::new(module);
        module.functions().for_each(|(global, function)| graph.add(module, global, function));
        let CallGraph { callers, callees, mut changed, strict } = graph;
        spread(&mut changed, &callers);
        for &global in &strict {
            // Only a kernel is sure to start out rounding to nearest.
            let is_kernel = module[global].function().is_some_and(Function::is_kernel);
            changed[global.index()] |= if is_kernel { FloatFields::empty() } else { FloatFields::ROUNDING };
        }
        spread(&mut changed, &callees);
        let mut varying = SecondaryMap::new();
        module.functions().for_each(|(global, _)| varying[global] = changed[global.index()]);
        strict.into_iter().for_each(|global| varying[global] |= FloatFields::EXCEPTIONS);
        Self(varying)
    }
}

fn has_strictfp(module: &Module, function: &Function) -> bool {
    module.attributes.function(function.attributes).has(Attr::STRICTFP)
}

fn concerns_environment(module: &Module) -> bool {
    let is_concerned = |function: &Function| match function.intrinsic {
        Some(intrinsic) => intrinsic.is(Properties::CONSTRAINED) || !written_by_intrinsic(intrinsic, None).is_empty(),
        None => has_strictfp(module, function),
    };
    let mut constants = (0..module.constants.count()).map(|index| &module.constants[Const::new(index)]);
    module.functions().any(|(_, function)| is_concerned(function))
        || constants.any(|constant| matches!(constant, Constant::InlineAsm(it) if may_write_mode(&it.template)))
}

/// What an intrinsic changes. `first` is its first argument, if that is known.
fn written_by_intrinsic(intrinsic: Intrinsic, first: Option<u64>) -> FloatFields {
    use Intrinsic::*;
    match intrinsic {
        SET_ROUNDING => FloatFields::ROUNDING,
        SET_FPENV | RESET_FPENV | SET_FPMODE | RESET_FPMODE => FloatFields::all(),
        AMDGCN_S_SETREG => first.map_or(FloatFields::all(), written_by_setreg),
        _ => FloatFields::empty(),
    }
}

/// The operand of `s_setreg` holds a register's number, the first bit, and the count of bits less one.
fn written_by_setreg(operand: u64) -> FloatFields {
    let (register, first, count) = (operand & 63, operand >> 6 & 31, (operand >> 11 & 31) + 1);
    let written = if register == MODE_REGISTER { ((1 << count) - 1) << first } else { 0 };
    MODE_BITS.into_iter().filter(|(_, bits)| bits & written != 0).map(|(field, _)| field).collect()
}

fn may_write_mode(assembly: &str) -> bool {
    let assembly = assembly.to_ascii_lowercase();
    WRITING_WORDS.iter().any(|word| assembly.contains(word))
}

/// A node for each global, and a last one that stands between calls through pointers and all that they may reach.
struct CallGraph {
    callers: Vec<Vec<usize>>,
    callees: Vec<Vec<usize>>,
    /// What each node changes itself.
    changed: Vec<FloatFields>,
    strict: Vec<Global>,
}

impl CallGraph {
    fn new(module: &Module) -> Self {
        let edges = vec![Vec::new(); module.globals.len() + 1];
        Self {
            changed: vec![FloatFields::empty(); edges.len()],
            callers: edges.clone(),
            callees: edges,
            strict: vec![],
        }
    }

    fn connect(&mut self, caller: usize, callee: usize) {
        self.callers[callee].push(caller);
        self.callees[caller].push(callee);
    }

    fn add(&mut self, module: &Module, global: Global, function: &Function) {
        let Some(body) = &function.body else { return };
        let (node, any_callee) = (global.index(), module.globals.len());
        if !function.is_kernel() {
            self.connect(any_callee, node);
        }
        let (mut is_strict, mut calls_unseen_code) = (has_strictfp(module, function), false);
        for inst in body.insts() {
            let Op::Call { callee, args, .. } = body[inst].op else { continue };
            if let Some(intrinsic) = module.intrinsic(callee) {
                let first = body[args].first().and_then(|&first| module.int_value(first));
                self.changed[node] |= written_by_intrinsic(intrinsic, first);
                is_strict |= intrinsic.is(Properties::CONSTRAINED);
            } else if let Some(assembly) = module.inline_asm(callee) {
                if may_write_mode(&assembly.template) {
                    self.changed[node] = FloatFields::all();
                }
            } else {
                self.connect(node, module.callee(callee).map_or(any_callee, |(callee, _)| callee.index()));
                calls_unseen_code |= !is_final_definition(module, callee);
            }
        }
        if is_strict {
            self.strict.push(global);
        }
        // LangRef lets any other function count on its callees to leave the default environment.
        if is_strict && calls_unseen_code {
            self.changed[node] = FloatFields::all();
        }
    }
}

fn is_final_definition(module: &Module, callee: Value) -> bool {
    module
        .callee(callee)
        .is_some_and(|(global, function)| function.body.is_some() && !module[global].linkage.is_replaceable())
}

/// Gives each node the fields of all that have an edge to it. A node is revisited only when it gains one.
fn spread(fields: &mut [FloatFields], edges: &[Vec<usize>]) {
    let mut pending: Vec<usize> = (0..fields.len()).filter(|&node| !fields[node].is_empty()).collect();
    while let Some(node) = pending.pop() {
        for &next in &edges[node] {
            if !fields[next].contains(fields[node]) {
                let gained = fields[node];
                fields[next] |= gained;
                pending.push(next);
            }
        }
    }
}
