//! Descriptions as tables for people.

use std::collections::BTreeMap;
use std::io::{Result, Write};

use super::{Argument, Descriptor, Kernel, Object};
use crate::Escaped;

/// How much to say of each kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// One row of a table.
    Row,
    /// Its arguments and its descriptor too.
    Full,
}

/// Prints a code object from the file called `file`.
pub fn print_object(out: &mut dyn Write, file: &str, object: &Object, detail: Detail) -> Result<()> {
    let form = if object.linked { "linked" } else { "relocatable" };
    let bundle = object.place.bundle.map(|bundle| format!(", bundle {bundle}")).unwrap_or_default();
    let (target, version, size) = (&object.target, object.code_object_version, object.size);
    writeln!(out, "{}{bundle}: {target}, code object v{version}, {form}, {size} bytes", Escaped(file))?;
    if object.kernels.is_empty() {
        writeln!(out, "  no kernels")?;
    } else if detail == Detail::Row {
        writeln!(out, "  wave  VGPRs  AGPRs  SGPRs  spills     LDS  scratch  occupancy  kernel")?;
    }
    for kernel in &object.kernels {
        match detail {
            Detail::Row => print_row(out, kernel)?,
            Detail::Full => print_kernel(out, kernel)?,
        }
    }
    writeln!(out)
}

fn print_row(out: &mut dyn Write, kernel: &Kernel) -> Result<()> {
    writeln!(
        out,
        "  {:>4}  {:>5}  {:>5}  {:>5}  {:>6}  {:>6}  {:>7}{}    {:>3}/{:<2}  {}",
        kernel.wavefront_size,
        kernel.vgpr_count,
        kernel.agpr_count,
        kernel.sgpr_count,
        u64::from(kernel.sgpr_spill_count) + u64::from(kernel.vgpr_spill_count),
        kernel.group_segment_fixed_size,
        kernel.private_segment_fixed_size,
        if kernel.uses_dynamic_stack { '+' } else { ' ' },
        kernel.occupancy.waves,
        kernel.occupancy.max_waves,
        Escaped(kernel.shown_name()),
    )
}

fn print_kernel(out: &mut dyn Write, kernel: &Kernel) -> Result<()> {
    writeln!(out, "\n  {}", Escaped(kernel.shown_name()))?;
    let (vgprs, agprs, sgprs, occupancy) = (kernel.vgpr_count, kernel.agpr_count, kernel.sgpr_count, kernel.occupancy);
    let stack = if kernel.uses_dynamic_stack { ", and a dynamic stack" } else { "" };
    let workgroup = match kernel.reqd_workgroup_size {
        Some([x, y, z]) => format!("exactly {x} x {y} x {z}"),
        None => format!("up to {}", kernel.max_flat_workgroup_size),
    };
    let facts = [
        ("symbol", Escaped(&kernel.symbol).to_string()),
        ("workgroup", format!("{workgroup} work-items, in waves of {}", kernel.wavefront_size)),
        ("registers", format!("{vgprs} vector ({agprs} of them AGPRs), {sgprs} scalar")),
        ("spills", format!("{} VGPRs, {} SGPRs", kernel.vgpr_spill_count, kernel.sgpr_spill_count)),
        ("LDS", format!("{} bytes a workgroup", kernel.group_segment_fixed_size)),
        ("scratch", format!("{} bytes a work-item{stack}", kernel.private_segment_fixed_size)),
        (
            "occupancy",
            format!("{} of {} waves a SIMD, limited by {}", occupancy.waves, occupancy.max_waves, occupancy.limited_by),
        ),
        ("arguments", format!("{} bytes, aligned to {}", kernel.kernarg_segment_size, kernel.kernarg_segment_align)),
    ];
    for (label, fact) in facts {
        writeln!(out, "    {label:<11} {fact}")?;
    }
    if !kernel.args.is_empty() {
        writeln!(out, "      offset  size  preloaded  {:<26}  declaration", "kind")?;
    }
    kernel.args.iter().try_for_each(|argument| print_argument(out, argument))?;
    match &kernel.descriptor {
        Some(descriptor) => print_descriptor(out, descriptor),
        None => writeln!(out, "    {:<11} missing", "descriptor"),
    }
}

fn print_argument(out: &mut dyn Write, argument: &Argument) -> Result<()> {
    let preloaded = match argument.preloaded_sgprs {
        Some([first, last]) if first == last => format!("s{first}"),
        Some([first, last]) => format!("s[{first}:{last}]"),
        None => String::new(),
    };
    let keyword = |flag: Option<bool>, word| (flag == Some(true)).then_some(word);
    let words = [
        argument.address_space,
        argument.access,
        keyword(argument.is_const, "const"),
        keyword(argument.is_volatile, "volatile"),
        keyword(argument.is_pipe, "pipe"),
        argument.type_name.as_deref(),
        keyword(argument.is_restrict, "restrict"),
        argument.name.as_deref(),
    ];
    let declaration = words.into_iter().flatten().collect::<Vec<_>>().join(" ");
    let Argument { offset, size, value_kind, .. } = argument;
    let row = format!("      {offset:>6}  {size:>4}  {preloaded:<9}  {value_kind:<26}  {}", Escaped(&declaration));
    writeln!(out, "{}", row.trim_end())
}

fn print_descriptor(out: &mut dyn Write, descriptor: &Descriptor) -> Result<()> {
    let Descriptor { address, entry, .. } = descriptor;
    writeln!(out, "    {:<11} at {address:#x}, entry at {entry:#x}; fields not shown are 0", "descriptor")?;
    let mut set = descriptor.fields().filter(|&(_, value)| value != 0);
    set.try_for_each(|(name, value)| writeln!(out, "      {name:<34} {value}"))
}

#[derive(Clone, Copy, Debug, Default)]
struct Totals {
    objects: u64,
    kernels: u64,
    spilling: u64,
    bytes: u64,
}

/// Totals for each target and code object version.
#[derive(Clone, Debug, Default)]
pub struct Summary(BTreeMap<(String, u8), Totals>);

impl Summary {
    /// Counts a code object.
    pub fn add(&mut self, object: &Object) {
        let totals = self.0.entry((object.target.clone(), object.code_object_version)).or_default();
        let spills = |kernel: &&Kernel| kernel.sgpr_spill_count != 0 || kernel.vgpr_spill_count != 0;
        totals.objects += 1;
        totals.kernels += object.kernels.len() as u64;
        totals.spilling += object.kernels.iter().filter(spills).count() as u64;
        totals.bytes += object.size;
    }

    /// The number of code objects counted.
    pub fn objects(&self) -> u64 {
        self.0.values().map(|totals| totals.objects).sum()
    }

    /// Prints a row for each target.
    pub fn print(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "{:<28}  version  code objects  kernels  that spill         bytes", "target")?;
        for ((target, version), Totals { objects, kernels, spilling, bytes }) in &self.0 {
            writeln!(out, "{target:<28}  {version:>7}  {objects:>12}  {kernels:>7}  {spilling:>10}  {bytes:>12}")?;
        }
        Ok(())
    }
}
