//! Replaces calls with copies of their callees.
//!
//! Functions are optimized callees first, so what is copied is already small, and a function that is part of a cycle of
//! calls is never copied. The lanes that enter a copy are those that made the call. All copies in a module draw on one
//! budget that is linear in its size. Cost: linear in the code that results.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavelift_ir::{
    Align, Attr, AttrListData, Attributes, Block, Body, CallingConv, CastOp, Constant, Flags, Global, Inst, Location,
    Md, Metadata, MetadataTable, Module, Op, Type, Value, ValueKind,
};

use super::attributes::edit_own;
use super::dead_symbols::is_discardable;
use crate::function::{Function, Values, drop_scopes};
use crate::intrinsics::Known;

/// The most instructions of a callee that has other callers. A call is dear: it passes arguments in memory or fixed
/// registers, waits for all memory operations, and hides address spaces.
const MAX_SIZE: usize = 1000;
/// The most scratch of such a callee. Each copy has scratch of its own, where calls in turn would share it.
const MAX_SCRATCH_BYTES: u64 = 1024;
const GROWTH_FOR_EACH_INSTRUCTION: usize = 16;
const GROWTH_FOR_ANY_MODULE: usize = 200_000;
/// The features that change what code means, where others only allow more instructions.
const MODES: [&str; 6] = ["wavefrontsize32", "wavefrontsize64", "cumode", "tgsplit", "xnack", "sramecc"];

#[derive(Clone)]
pub(crate) struct Inliner {
    /// The functions that are optimized and worth copying.
    is_inlinable: SecondaryMap<Global, bool>,
    mentions: SecondaryMap<Global, u32>,
    budget: usize,
    /// The instructions of all that is inlinable.
    offered: usize,
}

/// Calls `visit` on each function that an instruction names directly.
fn for_each_function(module: &Module, body: &Body, mut visit: impl FnMut(Global)) {
    for inst in body.insts() {
        body.for_each_operand(inst, |operand| module.callee(operand).into_iter().for_each(|(global, _)| visit(global)));
    }
}

fn size(module: &Module, function: Global) -> usize {
    module[function].body().map_or(0, Body::inst_count)
}

impl Inliner {
    /// Also gives the definitions by level: each after those that it names, as far as cycles allow, and never beside one.
    pub fn new(module: &Module) -> (Self, Vec<Vec<Global>>) {
        let mut inliner = Self {
            is_inlinable: SecondaryMap::new(),
            mentions: SecondaryMap::new(),
            budget: GROWTH_FOR_ANY_MODULE,
            offered: 0,
        };
        let definitions = || module.symbols.iter().filter_map(|&global| Some((global, module[global].body()?)));
        let mut named = vec![Vec::new(); module.globals.len()];
        for (global, body) in definitions() {
            inliner.budget += GROWTH_FOR_EACH_INSTRUCTION * body.inst_count();
            for_each_function(module, body, |callee| {
                inliner.mentions[callee] += 1;
                named[global.index()].extend(module[callee].body().map(|_| callee.index()));
            });
            named[global.index()].reverse();
        }
        let order = wavelift_graph::postorder(&named[..], definitions().map(|(global, _)| global.index()));
        let (mut levels, mut next_levels) = (Vec::<Vec<Global>>::new(), vec![0; named.len()]);
        for function in order {
            // One that has no level yet leads here through the search, and so will get a higher one.
            let level = named[function].iter().map(|&callee| next_levels[callee]).max().unwrap_or(0);
            next_levels[function] = level + 1;
            levels.resize_with(levels.len().max(level + 1), Vec::new);
            levels[level].push(Global::new(function));
        }
        (inliner, levels)
    }

    pub fn may_copy(&self, function: Global) -> bool {
        self.is_inlinable[function]
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    pub fn offered(&self) -> usize {
        self.offered
    }

    /// About how many instructions a function will have.
    pub fn size_with_callees(&self, module: &Module, function: Global) -> usize {
        let Some(body) = module[function].body() else { return 0 };
        let mut total = body.inst_count();
        for_each_function(module, body, |callee| total += if self.may_copy(callee) { size(module, callee) } else { 0 });
        total
    }

    /// Whether what is left here covers all that `copy` has spent of `budget`. A call that it found too large is then
    /// too large here as well.
    pub fn can_afford(&self, budget: usize, copy: &Self) -> bool {
        budget - copy.budget <= self.budget
    }

    /// Takes over what `copy` has spent of `budget`, and its verdicts on `functions`.
    pub fn adopt(&mut self, module: &Module, functions: &[Global], budget: usize, copy: &Self) {
        self.budget -= budget - copy.budget;
        functions.iter().for_each(|&function| self.decide(module, function, copy.may_copy(function)));
    }

    fn decide(&mut self, module: &Module, function: Global, is_inlinable: bool) {
        if is_inlinable && !std::mem::replace(&mut self.is_inlinable[function], true) {
            self.offered += size(module, function);
        }
    }

    /// Decides whether the callers of a function that is now optimized are to get copies of it.
    pub fn consider(&mut self, f: &Function<'_>, is_finished: impl Fn(Global) -> bool) {
        let (data, attributes) = (&f.module[f.global], f.attributes());
        let mut scratch = 0_u64;
        let can_move = |(block, inst): (Block, Inst)| match f[inst].op {
            Op::Alloca { allocated, count, .. } => {
                let Some(count) = f.unsigned(count).filter(|_| block == Block::ENTRY) else { return false };
                scratch = scratch.saturating_add(f.module.types.size(allocated).saturating_mul(count));
                true
            }
            Op::Call { callee, .. } => {
                f.module.callee(callee).is_none_or(|(callee, _)| is_finished(callee))
                    && f.intrinsic(inst) != Some(Known::Frame)
                    && !f[inst].flags.contains(Flags::MUSTTAIL)
                    && f.can_duplicate(inst)
            }
            _ => true,
        };
        let is_possible = !f.is_kernel()
            && !data.linkage.is_replaceable()
            && !f.module.types.is_variadic(data.ty)
            && !attributes.flags.intersects(Attr::NOINLINE | Attr::NAKED)
            && f.blocks.iter().flat_map(|(block, insts)| insts.iter().map(move |&inst| (block, inst))).all(can_move);
        let is_wanted = attributes.has(Attr::ALWAYSINLINE)
            || is_discardable(data) && self.mentions[f.global] == 1
            || f.size() <= MAX_SIZE && scratch <= MAX_SCRATCH_BYTES;
        self.decide(f.module, f.global, is_possible && is_wanted);
    }

    pub fn inline(&mut self, f: &mut Function<'_>) -> bool {
        if !f.insts().any(|inst| self.callee(f, inst).is_some()) {
            return false;
        }
        let is_static =
            |f: &Function<'_>, inst: Inst| matches!(f[inst].op, Op::Alloca { count, .. } if count.as_const().is_some());
        // An alloca has a fixed place only in the entry block, which a call may split.
        let (mut allocas, rest): (Vec<Inst>, _) = f.blocks[Block::ENTRY].iter().partition(|&&inst| is_static(f, inst));
        f.blocks[Block::ENTRY] = rest;
        let (count, mut last_parts) = (f.blocks.len(), Vec::new());
        for block in f.blocks.keys() {
            let mut last_part = block;
            for inst in f.reopen(block) {
                let callee =
                    self.callee(f, inst).and_then(|callee| Some((callee, f.module[callee].body()?.inst_count())));
                match callee.filter(|&(_, size)| size <= self.budget) {
                    Some((callee, size)) => {
                        self.budget -= size;
                        f.budget.earn(size);
                        inherit_strictness(f, callee);
                        last_part = copy_callee(f, inst, callee, last_part, &mut allocas);
                    }
                    None => f.keep(inst),
                }
            }
            last_parts.push(last_part);
        }
        for block in (0..count).map(Block::new) {
            f.phis(block).into_iter().for_each(|(phi, ..)| f.code.map_blocks(phi, |from| last_parts[from.index()]));
        }
        f.blocks[Block::ENTRY].splice(..0, allocas);
        let has_changed = f.blocks.len() > count;
        f.apply_replacements();
        f.update_cfg();
        has_changed
    }

    /// The function that `inst` calls, if it may be copied here.
    fn callee(&self, f: &Function<'_>, inst: Inst) -> Option<Global> {
        let Op::Call { callee, signature, attributes, convention, .. } = f[inst].op else { return None };
        let (global, function) = f.module.callee(callee).filter(|&(global, _)| self.is_inlinable[global])?;
        let table = &f.module.attributes;
        let (site, own) = (table.function(attributes), table.function(function.attributes));
        let fits =
            signature == f.module[global].ty && convention != CallingConv::Kernel && has_modes_of(f.attributes(), own);
        // A callee runs in its kernel's mode whatever it expects, and a copy there is compiled for that mode.
        let keeps_mode = f.is_kernel() || expects_float_mode_of(f.attributes(), own);
        (fits && keeps_mode && !site.has(Attr::NOINLINE)).then_some(global)
    }
}

/// Whether code that is compiled for the caller's floating-point mode is right in the one that the callee expects.
fn expects_float_mode_of(caller: &Attributes, callee: &Attributes) -> bool {
    let [own, expected] = [caller, callee].map(|attributes| {
        let all = attributes.string("denormal-fp-math").unwrap_or("ieee");
        let single = attributes.string("denormal-fp-math-f32").unwrap_or(all);
        let [all, single] = [all, single].map(|mode| mode.split_once(',').unwrap_or((mode, mode)));
        let [ieee, clamp] = ["amdgpu-ieee", "amdgpu-dx10-clamp"].map(|key| attributes.string(key).unwrap_or("true"));
        [all.0, all.1, single.0, single.1, ieee, clamp]
    });
    own.into_iter().zip(expected).all(|(own, expected)| own == expected || [own, expected].contains(&"dynamic"))
}

/// Makes the caller `strictfp` if the callee is, since the calls in the copy may still change the environment.
fn inherit_strictness(f: &mut Function<'_>, callee: Global) {
    let own = f.module[callee].function().map(|function| f.module.attributes.function(function.attributes));
    if own.is_some_and(|own| own.has(Attr::STRICTFP)) && !f.attributes().has(Attr::STRICTFP) {
        edit_own(f.module, f.global, |attributes| attributes.flags |= Attr::STRICTFP);
        f.has_varying_mode = true;
    }
}

/// Whether the caller asks for each mode that the callee does.
fn has_modes_of(caller: &Attributes, callee: &Attributes) -> bool {
    let [own, wanted] = [caller, callee].map(|attributes| attributes.string("target-features").unwrap_or_default());
    let is_mode = |feature: &&str| feature.get(1..).is_some_and(|name| MODES.contains(&name));
    let high_bits = [caller, callee].map(|attributes| attributes.string("amdgpu-32bit-address-high-bits"));
    high_bits[0] == high_bits[1]
        && (own == wanted
            || wanted.split(',').filter(is_mode).all(|mode| own.split(',').any(|feature| feature == mode)))
}

/// The callee's location `node`, with `site` as the outermost call. `moved` has the nodes that were made for this site.
fn inlined_location(metadata: &mut MetadataTable, node: Md, site: Md, moved: &mut FxHashMap<Md, Md>) -> Md {
    let chain: SmallVec<[_; 4]> =
        metadata.inlining_chain(node).take_while(|(link, _)| !moved.contains_key(link)).collect();
    let known = chain.last().map_or(node, |(_, outermost)| outermost.inlined_at);
    chain.into_iter().rfold(moved.get(&known).copied().unwrap_or(site), |inlined_at, (link, location)| {
        *moved.entry(link).or_insert_with(|| metadata.add(Metadata::Location(Location { inlined_at, ..location })))
    })
}

/// Ends `block` with a jump into a copy of `callee`, and gives the new block in which the caller goes on.
fn copy_callee(f: &mut Function<'_>, call: Inst, callee: Global, block: Block, allocas: &mut Vec<Inst>) -> Block {
    let args = pass_arguments(f, call, callee, allocas);
    let (site, module) = (f[call], &*f.module);
    let Some(body) = module[callee].body() else { return block };
    let is_same_file = module[callee].file == module[f.global].file;
    let (first_inst, first_block) = (f.code.inst_count(), f.blocks.len());
    let after = Block::new(first_block + body.block_count());
    let copied = |value: Value| match value.kind() {
        ValueKind::Inst(inst) => Inst::new(first_inst + inst.index()).into(),
        ValueKind::Arg(index) => args[index as usize],
        ValueKind::Const(_) => value,
    };
    let (mut results, mut returning) = (Values::new(), Vec::new());
    for source in body.blocks() {
        let target = f.blocks.push(Vec::with_capacity(body.block_insts(source).len()));
        for inst in body.block_insts(source) {
            let copy = f.code.push_copy(body, inst);
            f.code.map_operands(copy, copied);
            f.code.map_blocks(copy, |named| Block::new(first_block + named.index()));
            let data = &mut f.code[copy];
            // `tail` promises not to touch the allocas of the function that the call stands in.
            data.flags -= Flags::TAIL;
            data.line = if is_same_file { data.line } else { site.line };
            if let Op::Ret { value } = data.op {
                results.extend(value);
                returning.push(target);
                data.op = Op::Br { target: after };
            }
            if matches!(data.op, Op::Alloca { .. }) { allocas.push(copy) } else { f.blocks[target].push(copy) }
        }
    }
    let mut moved = FxHashMap::default();
    for copy in (first_inst..f.code.inst_count()).map(Inst::new) {
        // A scope holds within one call, and the caller may now hold several.
        drop_scopes(f.module, &mut f.code[copy]);
        f.code[copy].location =
            inlined_location(&mut f.module.metadata, f.code[copy].location, site.location, &mut moved);
    }
    f.emit(Op::Br { target: Block::new(first_block) }, Type::VOID);
    f.start_block();
    if site.ty != Type::VOID {
        let result = match results[..] {
            [] => f.intern(site.ty, Constant::Poison),
            _ => {
                let phi = f.create_phi(site.ty, &results, &returning);
                f.keep(phi);
                phi.into()
            }
        };
        f.replace(call, result);
    }
    after
}

/// The arguments of a call. Each that is `byval` is copied, as the call would have done.
fn pass_arguments(f: &mut Function<'_>, call: Inst, callee: Global, allocas: &mut Vec<Inst>) -> Values {
    f.at(call);
    let Op::Call { args, attributes: site, .. } = f[call].op else { return Values::new() };
    let own = f.module[callee].function().map_or(site, |function| function.attributes);
    let mut args = Values::from_slice(&f.code[args]);
    for (index, arg) in args.iter_mut().enumerate() {
        let [site, own] = [site, own].map(|list| f.module.attributes.param(list, index));
        let Some(allocated) = own.byval.or(site.byval) else { continue };
        let (size, natural) = (f.module.types.size(allocated), f.module.types.align(allocated));
        let (source_align, align) = (site.align.unwrap_or(Align::ONE), own.align.unwrap_or(natural).max(natural));
        let count = f.int(Type::I32, 1);
        let slot = f.create(Op::Alloca { allocated, count, align }, Type::PTR_PRIVATE);
        allocas.push(slot);
        let operands = [slot.into(), *arg, f.int(Type::I64, size as i64), f.int(Type::I1, 0)];
        let mut copy = f.intrinsic_call(wavelift_ir::Intrinsic::MEMCPY, Type::VOID, &operands, &[0, 1, 2]);
        if let Op::Call { attributes, .. } = &mut copy {
            let params = [align, source_align].map(|align| {
                let mut aligned = Attributes::default();
                aligned.align = Some(align);
                f.module.attributes.intern_set(aligned)
            });
            *attributes = f
                .module
                .attributes
                .intern_list(AttrListData { params: params.into_iter().collect(), ..Default::default() });
        }
        f.emit(copy, Type::VOID);
        *arg = f.cast(CastOp::AddrSpaceCast, slot.into(), f.type_of(*arg));
    }
    args
}
