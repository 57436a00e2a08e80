//! The layout of each kernel's LDS.
//!
//! A kernel holds the variables that it or any function it may call names, and no others. Those that functions name
//! come first, the most widely used at the front, so that most have one address in every kernel. A function finds any
//! other in a table in constant memory, with a row for each kernel. Dynamic LDS follows the static variables.
//!
//! Costs a walk of the call graph for each kernel that has calls, if any function names LDS.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use wavelift_ir::{Constant, Error, Global, MdKind, Module};

use super::attributes::FunctionAttributes;
use super::scan::Facts;
use super::{ModulePlan, VariablePlan, global_of, symbol_of};
use crate::abi::inputs::Inputs;

/// The name of the table of addresses.
pub(crate) const LDS_TABLE: &str = "wavelift.lds.addresses";
/// The widest LDS access.
const WIDEST_ACCESS: u64 = 16;

/// Where a function finds an LDS variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LdsAddress {
    Fixed(u32),
    /// In this column of the table.
    Column(u32),
}

/// The addresses of all LDS variables.
#[derive(Debug, Default)]
pub(crate) struct LdsLayout {
    /// By kernel and variable.
    in_kernels: FxHashMap<(Global, Global), u32>,
    in_functions: FxHashMap<Global, LdsAddress>,
    /// The table and the number of its columns, if it is needed.
    pub table: Option<(Global, u32)>,
}

impl LdsLayout {
    /// `None` in a function that no kernel can reach.
    pub fn address(&self, function: Global, variable: Global) -> Option<LdsAddress> {
        let own = self.in_kernels.get(&(function, variable)).map(|&address| LdsAddress::Fixed(address));
        own.or_else(|| self.in_functions.get(&variable).copied())
    }
}

/// One kernel's use of LDS.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LdsUse {
    /// The static size, padded to the alignment of the dynamic LDS.
    pub bytes: u32,
    pub is_dynamic: bool,
    /// Its row in the table.
    pub id: u32,
}

#[derive(Clone, Copy)]
struct Variable {
    global: Global,
    size: u64,
    align: u64,
    /// How many kernels reach it through a function.
    sharers: u32,
    /// The address that `!absolute_symbol` gives it.
    pinned: Option<u64>,
    address: u64,
}

impl Variable {
    fn new(module: &Module, global: Global, sharers: u32) -> Result<Self, Error> {
        let data = &module[global];
        let initializer = data.variable().and_then(|variable| variable.initializer);
        if initializer.is_some_and(|value| !matches!(module.constants[value], Constant::Undef | Constant::Poison)) {
            return Err(Error::at_global(module, global, "a variable in LDS cannot have an initial value"));
        }
        let range = module.metadata.attachment(data.attachments, MdKind::AbsoluteSymbol);
        let pinned = range.and_then(|range| module.metadata_int(*module.metadata.operands(range).first()?));
        let align = data.align.unwrap_or(module.types.align(data.ty)).bytes();
        Ok(Self { global, size: module.types.size(data.ty), align, sharers, pinned, address: 0 })
    }

    /// The alignment that lets the widest accesses that fit it be used.
    fn preferred_align(&self) -> u64 {
        self.align.max(self.size.min(WIDEST_ACCESS).next_power_of_two())
    }
}

/// Gives the variables addresses from `start` on, and returns where the dynamic LDS begins. Sizes saturate.
fn place(variables: &mut [Variable], start: u64, align_of: fn(&Variable) -> u64) -> u64 {
    let aligned = |address: u64, align| address.checked_next_multiple_of(align).unwrap_or(u64::MAX);
    let pinned_ends = variables.iter().filter_map(|variable| Some(variable.pinned?.saturating_add(variable.size)));
    let mut end = pinned_ends.fold(start, u64::max);
    for variable in variables.iter_mut().filter(|variable| variable.size > 0) {
        variable.address = variable.pinned.unwrap_or(aligned(end, align_of(variable)));
        end = end.max(variable.address.saturating_add(variable.size));
    }
    // Every variable without a size is a name for the dynamic LDS.
    end = aligned(end, variables.iter().filter(|variable| variable.size == 0).map(|it| it.align).max().unwrap_or(1));
    for variable in variables.iter_mut().filter(|variable| variable.size == 0) {
        variable.address = variable.pinned.unwrap_or(end);
    }
    end
}

/// For each kernel, the LDS variables that the functions it may call name.
fn named_by_callees(plan: &ModulePlan, facts: &[Facts], kernels: &[usize]) -> Vec<Vec<Global>> {
    let functions = &plan.functions;
    let address_taken: Vec<u32> =
        (0..).zip(functions).filter(|(_, function)| function.is_address_taken).map(|(index, _)| index).collect();
    let mut visited_by = vec![usize::MAX; functions.len()];
    let reach = |&kernel: &usize| {
        let (mut variables, mut pending, mut calls_unknown) = (Vec::new(), vec![kernel as u32], false);
        while let Some(index) = pending.pop().map(|index| index as usize) {
            if std::mem::replace(&mut visited_by[index], kernel) == kernel {
                continue;
            }
            if index != kernel {
                variables.extend(&facts[index].lds);
            }
            pending.extend(&functions[index].callees);
            if functions[index].calls_unknown && !std::mem::replace(&mut calls_unknown, true) {
                pending.extend(&address_taken);
            }
        }
        variables.sort_unstable();
        variables.dedup();
        variables
    };
    kernels.iter().map(reach).collect()
}

/// Fills in `plan.lds`, and gives each function's use of LDS.
pub(super) fn lay_out(
    module: &Module,
    plan: &mut ModulePlan,
    facts: &[Facts],
    attributes: &[FunctionAttributes],
) -> Result<Vec<LdsUse>, Error> {
    let global_at = |plan: &ModulePlan, index: usize| global_of(plan.functions[index].symbol);
    let is_kernel =
        |plan: &ModulePlan, index| module[global_at(plan, index)].function().is_some_and(|it| it.is_kernel());
    let kernels: Vec<usize> = (0..facts.len()).filter(|&index| is_kernel(plan, index)).collect();
    let is_named_by_functions = (0..facts.len()).any(|index| !facts[index].lds.is_empty() && !is_kernel(plan, index));
    let shared = if is_named_by_functions { named_by_callees(plan, facts, &kernels) } else { Vec::new() };
    let mut sharers = FxHashMap::<Global, u32>::default();
    shared.iter().flatten().for_each(|&variable| *sharers.entry(variable).or_default() += 1);

    let mut uses = vec![LdsUse::default(); facts.len()];
    let mut columns = Vec::new();
    for (row, &index) in kernels.iter().enumerate() {
        let kernel = global_at(plan, index);
        let shared = shared.get(row).map_or(&[][..], Vec::as_slice);
        let own = facts[index].lds.iter().filter(|variable| shared.binary_search(variable).is_err());
        let variables = shared.iter().map(|global| (global, sharers[global])).chain(own.map(|global| (global, 0)));
        let mut variables: Vec<_> =
            variables.map(|(&global, sharers)| Variable::new(module, global, sharers)).collect::<Result<_, _>>()?;
        let bytes =
            fit(&mut variables, attributes[index].reserved_lds.into(), plan.target.processor.lds_granule.into());
        let limit = plan.target.processor.lds_bytes;
        if bytes > limit.into() {
            let message = format!("it needs {bytes} bytes of LDS, but {} has {limit}", plan.target.processor);
            return Err(Error::at_global(module, kernel, message));
        }
        for variable in &variables {
            let address = variable.address as u32;
            plan.lds.in_kernels.insert((kernel, variable.global), address);
            if variable.sharers > 0 {
                let known = plan.lds.in_functions.entry(variable.global).or_insert(LdsAddress::Fixed(address));
                if matches!(*known, LdsAddress::Fixed(other) if other != address) {
                    *known = LdsAddress::Column(columns.len() as u32);
                    columns.push(variable.global);
                }
            }
        }
        let stated_id = module.metadata.attachment(module[kernel].attachments, MdKind::LdsKernelId);
        let stated_id = stated_id.and_then(|node| module.metadata_int(*module.metadata.operands(node).first()?));
        let is_dynamic = variables.iter().any(|variable| variable.size == 0);
        uses[index] = LdsUse { bytes: bytes as u32, is_dynamic, id: stated_id.map_or(row as u32, |id| id as u32) };
    }
    if !columns.is_empty() {
        if let Some((_, &index)) = (0..).zip(&kernels).find(|&(row, &index)| uses[index].id != row) {
            let message = "its LDS is already laid out, and cannot be mixed with variables that are not";
            return Err(Error::at_global(module, global_at(plan, index), message));
        }
        add_table(module, plan, facts, &kernels, &columns)?;
    }
    Ok(uses)
}

/// Places the variables for speed, unless that takes more granules of LDS than placing them for size. Returns the size.
fn fit(variables: &mut [Variable], start: u64, granule: u64) -> u64 {
    let for_size = |variables: &mut [Variable]| {
        variables.sort_unstable_by_key(|it| (Reverse(it.align), it.size % it.align != 0, it.global));
        place(variables, start, |variable| variable.align)
    };
    let least = for_size(variables);
    variables.sort_unstable_by_key(|it| (Reverse(it.sharers), Reverse(it.preferred_align()), it.global));
    let bytes = place(variables, start, Variable::preferred_align);
    if bytes.div_ceil(granule) <= least.div_ceil(granule) { bytes } else { for_size(variables) }
}

fn add_table(
    module: &Module,
    plan: &mut ModulePlan,
    facts: &[Facts],
    kernels: &[usize],
    columns: &[Global],
) -> Result<(), Error> {
    let table = module
        .find(LDS_TABLE)
        .ok_or_else(|| Error::in_module(module, "the module has not been prepared for lowering"))?;
    let mut bytes = Vec::with_capacity(4 * kernels.len() * columns.len());
    for kernel in kernels.iter().map(|&index| global_of(plan.functions[index].symbol)) {
        let address = |&variable: &Global| plan.lds.in_kernels.get(&(kernel, variable)).copied().unwrap_or(0);
        bytes.extend(columns.iter().map(address).flat_map(u32::to_le_bytes));
    }
    let (symbol, size) = (symbol_of(table), bytes.len() as u64);
    plan.variables.push(VariablePlan { symbol, size, align: 4, is_read_only: true, bytes, relocations: Vec::new() });
    plan.lds.table = Some((table, columns.len() as u32));
    for (function, facts) in plan.functions.iter_mut().zip(facts) {
        let address = |&variable: &Global| plan.lds.address(global_of(function.symbol), variable);
        if facts.lds.iter().any(|variable| matches!(address(variable), Some(LdsAddress::Column(_)))) {
            function.inputs |= Inputs::LDS_KERNEL_ID;
        }
    }
    Ok(())
}
