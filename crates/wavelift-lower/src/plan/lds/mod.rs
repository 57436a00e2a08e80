//! The layout of each kernel's LDS.
//!
//! A kernel holds the variables that it or any function it may call names, and no others. Those that functions name
//! come first, the most widely used at the front, so that most have one address in every kernel. A function finds any
//! other in a table in constant memory, with a row for each kernel. Dynamic LDS follows the static variables.
//!
//! Kernels share the work on what they have in common, so the cost is O(n log n) in the calls and the mentions of
//! variables, plus the size of the table.

mod order;
mod reach;
mod sets;
mod table;

use rustc_hash::FxHashMap;
use wavelift_ir::{Constant, Error, Global, MdKind, Module};

use self::order::{Order, Placement, Reported, Variable};
use self::reach::Reach;
use self::sets::Set;
use self::table::{Entry, Table};
use super::attributes::FunctionAttributes;
use super::scan::Facts;
use super::{ModulePlan, VariablePlan, global_of, symbol_of};
use crate::plan::inputs::Inputs;

/// The name of the table of addresses.
pub(crate) const LDS_TABLE: &str = "wavelift.lds.addresses";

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
    /// By kernel and variable that it names.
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

/// A kernel's variables, laid out in one of the orders.
#[derive(Clone, Copy)]
struct Arrangement {
    order: usize,
    placement: Placement,
    /// Those that it names, and those that the functions it may call name.
    own: Set,
    shared: Set,
}

/// The orders for size and for speed.
struct Orders {
    orders: [Order; 2],
    /// For each order and kernel, the variables that the functions it may call name.
    shared: [Vec<Set>; 2],
}

impl Orders {
    fn new(module: &Module, plan: &ModulePlan, facts: &[Facts], kernels: &[usize]) -> Result<Self, Error> {
        let is_kernel = |index: usize| kernels.binary_search(&index).is_ok();
        let is_named_by_functions = (0..facts.len()).any(|index| !facts[index].lds.is_empty() && !is_kernel(index));
        let reach = is_named_by_functions.then(|| Reach::of(&plan.functions, kernels));
        let called = reach.iter().flat_map(Reach::functions).filter(|&index| !is_kernel(index));
        let mut named: Vec<Global> =
            called.chain(kernels.iter().copied()).flat_map(|index| facts[index].lds.iter().copied()).collect();
        named.sort_unstable();
        named.dedup();
        named.iter().try_for_each(|&variable| check_uninitialized(module, variable))?;

        let named_by_callees = |order: &mut Order| {
            let Some(reach) = &reach else { return vec![Set::EMPTY; kernels.len()] };
            let own = (0..facts.len()).map(|index| match reach.has(index) && !is_kernel(index) {
                true => order.shared(&facts[index].lds),
                false => Set::EMPTY,
            });
            let own: Vec<Set> = own.collect();
            reach.gather(kernels, &own, Set::EMPTY, |a, b| order.sets.union(a, b))
        };
        let mut for_size = Order::for_size(named.into_iter().map(|global| Variable::new(module, global)).collect());
        let shared_for_size = named_by_callees(&mut for_size);
        let mut for_speed = for_size.for_speed(&for_size.sets.count_members(&shared_for_size));
        Ok(Self { shared: [shared_for_size, named_by_callees(&mut for_speed)], orders: [for_size, for_speed] })
    }

    /// Places a kernel's variables for speed, unless that takes more granules of LDS than placing them for size.
    fn fit(&mut self, row: usize, named: &[Global], reserved: u64, granule: u64) -> Arrangement {
        let [for_size, for_speed] = [0, 1].map(|index| {
            let (order, shared) = (&mut self.orders[index], self.shared[index][row]);
            let own = order.own(named, shared);
            let all = order.sets.union(own, shared);
            Arrangement { order: index, placement: order.place(all, reserved), own, shared }
        });
        std::cmp::min_by_key(for_speed, for_size, |it| it.placement.end.div_ceil(granule))
    }
}

fn check_uninitialized(module: &Module, global: Global) -> Result<(), Error> {
    let initializer = module[global].variable().and_then(|variable| variable.initializer);
    if initializer.is_some_and(|value| !matches!(module.constants[value], Constant::Undef | Constant::Poison)) {
        return Err(Error::at_global(module, global, "a variable in LDS cannot have an initial value"));
    }
    Ok(())
}

/// Fills in `plan.lds`, and gives each function's use of LDS.
pub(super) fn lay_out(
    module: &Module,
    plan: &mut ModulePlan,
    facts: &[Facts],
    attributes: &[FunctionAttributes],
) -> Result<Vec<LdsUse>, Error> {
    let global_at = |plan: &ModulePlan, index: usize| global_of(plan.functions[index].symbol);
    let is_kernel = |&index: &usize| module[global_at(plan, index)].function().is_some_and(|it| it.is_kernel());
    let kernels: Vec<usize> = (0..facts.len()).filter(is_kernel).collect();
    let mut orders = Orders::new(module, plan, facts, &kernels)?;
    let processor = plan.target.processor;

    let mut uses = vec![LdsUse::default(); facts.len()];
    let mut arrangements = Vec::with_capacity(kernels.len());
    for (row, &index) in kernels.iter().enumerate() {
        let kernel = global_at(plan, index);
        let fitted =
            orders.fit(row, &facts[index].lds, attributes[index].reserved_lds.into(), processor.lds_granule.into());
        let (order, bytes, limit) = (&mut orders.orders[fitted.order], fitted.placement.end, processor.lds_bytes);
        if bytes > limit.into() {
            let message = format!("it needs {bytes} bytes of LDS, but {processor} has {limit}");
            return Err(Error::at_global(module, kernel, message));
        }
        order.addresses(fitted.placement, fitted.own, None, &mut |variable, address| {
            plan.lds.in_kernels.insert((kernel, variable), address);
        });
        let stated_id = module.metadata.attachment(module[kernel].attachments, MdKind::LdsKernelId);
        let stated_id = stated_id.and_then(|node| module.metadata_int(*module.metadata.operands(node).first()?));
        let is_dynamic = order.has_dynamic(fitted.placement);
        uses[index] = LdsUse { bytes: bytes as u32, is_dynamic, id: stated_id.map_or(row as u32, |id| id as u32) };
        arrangements.push(fitted);
    }
    let varying = address_in_functions(module, &mut plan.lds, &mut orders, &arrangements)?;
    if !varying.is_empty() {
        if let Some((_, &index)) = (0..).zip(&kernels).find(|&(row, &index)| uses[index].id != row) {
            let message = "its LDS is already laid out, and cannot be mixed with variables that are not";
            return Err(Error::at_global(module, global_at(plan, index), message));
        }
        let table = tabulate(module, &mut orders, &arrangements, &varying)?;
        add_table(module, plan, facts, table, &varying)?;
    }
    Ok(uses)
}

/// Notes the address of each variable that functions name, and returns those for which kernels differ.
fn address_in_functions(
    module: &Module,
    layout: &mut LdsLayout,
    orders: &mut Orders,
    arrangements: &[Arrangement],
) -> Result<Vec<Global>, Error> {
    let mut reported = [Reported::default(), Reported::default()];
    let (mut varying, mut entries) = (Vec::new(), 0);
    for &Arrangement { order, placement, shared, .. } in arrangements {
        orders.orders[order].addresses(placement, shared, Some(&mut reported[order]), &mut |variable, address| {
            let known = layout.in_functions.entry(variable).or_insert(LdsAddress::Fixed(address));
            if matches!(*known, LdsAddress::Fixed(other) if other != address) {
                *known = LdsAddress::Column(varying.len() as u32);
                varying.push(variable);
            }
            entries += usize::from(matches!(*known, LdsAddress::Column(_)));
        });
        table::check_size(module, entries)?;
    }
    Ok(varying)
}

fn tabulate(
    module: &Module,
    orders: &mut Orders,
    arrangements: &[Arrangement],
    varying: &[Global],
) -> Result<Table, Error> {
    let indices: FxHashMap<Global, usize> = varying.iter().copied().zip(0..).collect();
    let sought = orders.orders.each_mut().map(|order| order.either(varying));
    let (mut entries, mut count) = (vec![Vec::new(); varying.len()], 0);
    for (&Arrangement { order, placement, .. }, row) in arrangements.iter().zip(0..) {
        orders.orders[order].addresses(placement, sought[order], None, &mut |variable, address| {
            entries[indices[&variable]].push(Entry { row, address });
            count += 1;
        });
        table::check_size(module, count)?;
    }
    Table::new(module, arrangements.len(), &entries)
}

fn add_table(
    module: &Module,
    plan: &mut ModulePlan,
    facts: &[Facts],
    table: Table,
    varying: &[Global],
) -> Result<(), Error> {
    let Table { columns, width, bytes } = table;
    let global = module
        .find(LDS_TABLE)
        .ok_or_else(|| Error::in_module(module, "the module has not been prepared for lowering"))?;
    let (symbol, size) = (symbol_of(global), bytes.len() as u64);
    plan.variables.push(VariablePlan { symbol, size, align: 4, is_read_only: true, bytes, relocations: Vec::new() });
    plan.lds.table = Some((global, width));
    plan.lds.in_functions.extend(varying.iter().copied().zip(columns.into_iter().map(LdsAddress::Column)));
    for (function, facts) in plan.functions.iter_mut().zip(facts) {
        let address = |&variable: &Global| plan.lds.address(global_of(function.symbol), variable);
        if facts.lds.iter().any(|variable| matches!(address(variable), Some(LdsAddress::Column(_)))) {
            function.inputs |= Inputs::LDS_KERNEL_ID;
        }
    }
    Ok(())
}
