//! Writes a program as IR text, for the GPU or for the host.
//!
//! The two differ only where they must. The host has one address space and reads its ids from variables. It holds a
//! `bfloat` as an `i16` and computes on it as a `float`, since hosts differ in their support for that type.
//! Where a processor has an instruction of its own for an operation, the host computes the same in plain IR.

mod aliases;
mod arithmetic;
mod hints;
mod lanes;
mod lifetimes;
mod matrix;
mod memory;
mod operations;
mod phis;
mod ssa;
mod staging;
mod strides;

use std::collections::BTreeSet;
use std::fmt::Write;

use wavelift_isa::{Isa, Op};

use self::phis::{Phi, insert_before_branch};
use self::ssa::{Source, Ssa};
pub(crate) use self::staging::without_asynchrony;
use crate::Target;
use crate::program::{
    DeadEnd, Function, INPUT_BYTES, Label, Operand, Operation, Program, REGION_BYTES, Region, Scalar, Terminator, Ty,
};

/// An IR value and the type that the program gives it.
#[derive(Clone)]
struct Value {
    text: String,
    ty: Ty,
}

#[derive(Clone, Copy)]
enum Machine<'a> {
    /// Holds what the names of the host's functions start with.
    Host(&'a str),
    Gpu(Isa),
}

/// Writes one function.
struct Writer<'a> {
    program: &'a Program,
    function: &'a Function,
    machine: Machine<'a>,
    is_kernel: bool,
    /// Whether all lanes of every wave are known to run the block being written.
    is_wave_whole: bool,
    declarations: &'a mut BTreeSet<String>,
    /// The text of the block being written, and the label of its last part.
    text: String,
    label: String,
    /// Each variable's value at this point, if it is live.
    values: Vec<Option<String>>,
    next_name: u32,
    /// The arrays that have lifetimes, a bit for each.
    scoped_arrays: u32,
}

/// Appends an instruction that has no result.
macro_rules! line {
    ($writer:expr, $($format:tt)*) => {{
        let text = format!($($format)*);
        $writer.text.extend(["  ", &text, "\n"]);
    }};
}

/// Appends an instruction, and gives the name of its result.
macro_rules! define {
    ($writer:expr, $($format:tt)*) => {{
        let (text, name) = (format!($($format)*), format!("%{}", $writer.fresh_name("v")));
        $writer.text.extend(["  ", &name, " = ", &text, "\n"]);
        name
    }};
}

use {define, line};

impl Program {
    /// The module for the GPU. Its kernel is called `main`.
    pub(crate) fn gpu_text(&self, target: &Target) -> String {
        let (mut declarations, size) = (BTreeSet::new(), self.workgroup_size);
        let mut text = "target triple = \"amdgcn-amd-amdhsa\"\n".to_owned();
        for (region, name, bytes) in
            [(Region::Local, "local", size * REGION_BYTES), (Region::Table, "table", INPUT_BYTES)]
        {
            if self.uses(region) {
                _ = writeln!(
                    text,
                    "@{name} = internal addrspace(3) global [{bytes} x i8] poison, align {REGION_BYTES}"
                );
            }
        }
        text += &self.functions_text(Machine::Gpu(target.isa()), &mut declarations);
        text.extend(declarations);
        let (budgets, features) = (self.attributes.join(" "), format!("\"target-features\"=\"{}\"", target.features()));
        _ = writeln!(text, "attributes #0 = {{ \"amdgpu-flat-work-group-size\"=\"1,{size}\" {features} {budgets} }}");
        text + &format!("attributes #1 = {{ convergent {features} }}\n")
    }

    /// The host's functions, of which `@{prefix}run` runs one work-item. They need [`crate::host`]'s variables.
    pub(crate) fn host_text(&self, prefix: &str, declarations: &mut BTreeSet<String>) -> String {
        let mut text = self.functions_text(Machine::Host(prefix), declarations);
        let params = self.functions[0].variables.iter().zip(&self.arguments);
        let arguments: String =
            params.map(|(&ty, &bits)| format!(", {ty} {}", scalar_constant(ty.scalar, bits))).collect();
        _ = writeln!(text, "define void @{prefix}run(ptr %out, ptr %in) {{");
        text + &format!("  call void @{prefix}main(ptr %out, ptr %in, i32 0{arguments})\n  ret void\n}}\n")
    }

    fn functions_text(&self, machine: Machine, declarations: &mut BTreeSet<String>) -> String {
        let mut is_called = vec![false; self.functions.len()];
        let mut text = String::new();
        for (index, function) in self.functions.iter().enumerate() {
            if index > 0 && !is_called[index] {
                continue;
            }
            for statement in function.statements() {
                if let Operation::Call(first, second) = statement.operation {
                    [first].into_iter().chain(second).for_each(|callee| is_called[callee] = true);
                }
            }
            let (is_kernel, label, values) = (index == 0, String::new(), Vec::new());
            let writer = Writer {
                program: self,
                function,
                machine,
                is_kernel,
                is_wave_whole: false,
                declarations,
                text: String::new(),
                label,
                values,
                next_name: 0,
                scoped_arrays: lifetimes::scoped_arrays(function),
            };
            text += &writer.definition(index);
        }
        text
    }
}

fn scalar_constant(scalar: Scalar, bits: u128) -> String {
    let unused = 128 - scalar.bits();
    match scalar {
        Scalar::Int(1) => (bits & 1 == 1).to_string(),
        Scalar::Int(_) => ((bits << unused) as i128 >> unused).to_string(),
        Scalar::Half => format!("0xH{:04X}", bits as u16),
        Scalar::BFloat => format!("0xR{:04X}", bits as u16),
        Scalar::Float => format!("0x{:016X}", f64::from(f32::from_bits(bits as u32)).to_bits()),
        Scalar::Double => format!("0x{:016X}", bits as u64),
    }
}

impl Writer<'_> {
    fn is_host(&self) -> bool {
        matches!(self.machine, Machine::Host(_))
    }

    fn has(&self, op: Op) -> bool {
        matches!(self.machine, Machine::Gpu(isa) if isa.has(op))
    }

    fn wave_size(&self) -> u32 {
        match self.machine {
            Machine::Host(_) => 1,
            Machine::Gpu(isa) => isa.subtarget().wave.lanes(),
        }
    }

    /// The IR type that holds values of `ty`.
    fn held(&self, ty: Ty) -> Ty {
        if self.is_host() && ty.scalar == Scalar::BFloat { ty.as_int() } else { ty }
    }

    fn typed(&self, value: &Value) -> String {
        format!("{} {}", self.held(value.ty), value.text)
    }

    fn fresh_name(&mut self, stem: &str) -> String {
        self.next_name += 1;
        format!("{stem}{}", self.next_name)
    }

    fn function_name(&self, index: usize) -> String {
        let prefix = if let Machine::Host(prefix) = self.machine { prefix } else { "" };
        if index == 0 { format!("@{prefix}main") } else { format!("@{prefix}f{index}") }
    }

    fn constant(&self, ty: Ty, lanes: &[u128]) -> Value {
        let element = self.held(ty).element();
        let lane = |&bits: &u128| scalar_constant(element.scalar, bits);
        let text = match lanes {
            [bits] if ty.lanes == 1 => lane(bits),
            [bits] => format!("splat ({element} {})", lane(bits)),
            _ => format!(
                "<{}>",
                lanes.iter().map(|bits| format!("{element} {}", lane(bits))).collect::<Vec<_>>().join(", ")
            ),
        };
        Value { text, ty }
    }

    fn number(&self, ty: Ty, bits: u128) -> String {
        self.constant(ty, &[bits]).text
    }

    fn operand(&self, operand: &Operand) -> Value {
        match operand {
            Operand::Constant(ty, lanes) => self.constant(*ty, lanes),
            Operand::Variable(variable) => {
                let text = self.values[*variable].clone().expect("a variable is live where it is used");
                Value { text, ty: self.function.variables[*variable] }
            }
        }
    }

    /// Starts a further IR block within the current block of the program.
    fn start_part(&mut self, label: &str) {
        self.text.extend([label, ":\n"]);
        self.label = label.to_owned();
    }

    fn definition(mut self, index: usize) -> String {
        let function = self.function;
        let ssa = Ssa::new(function, self.program.redundant_phis);
        // The text, last label and final values of each block. Dominators are written first.
        let mut written: Vec<(String, String, Vec<Option<String>>)> = vec![Default::default(); function.blocks.len()];
        let source_text = |written: &[(String, String, Vec<Option<String>>)], source, variable: usize| match source {
            Source::Phi(block) => Some(format!("%x{variable}.b{block}")),
            Source::End(block) => written[block].2[variable].clone(),
        };
        let alive_arrays = lifetimes::alive_at_starts(function);
        for &label in &ssa.order {
            self.label = format!("b{label}");
            let at_start = |variable| match label {
                0 if variable < function.param_count => Some(format!("%arg{variable}")),
                0 => Some(self.number(function.variables[variable], 0)),
                _ => source_text(&written, ssa.at_start(label, variable)?, variable),
            };
            self.values = (0..function.variables.len()).map(at_start).collect();
            self.block(label, alive_arrays[label]);
            written[label] = (std::mem::take(&mut self.text), self.label.clone(), std::mem::take(&mut self.values));
        }

        let mut order = ssa.order.clone();
        if let Some(seed) = self.program.block_order {
            fastrand::Rng::with_seed(seed).shuffle(&mut order[1..]);
        }
        let mut phis_text = vec![String::new(); function.blocks.len()];
        for &label in &order[1..] {
            let has_phi = |&variable: &usize| ssa.at_start(label, variable) == Some(Source::Phi(label));
            let phi = |variable: usize| {
                let input = |&before: &Label| source_text(&written, ssa.at_end(before, variable), variable);
                let inputs = ssa.predecessors[label].iter().map(input).collect::<Option<_>>();
                let (name, ty) = (format!("%x{variable}.b{label}"), self.held(function.variables[variable]));
                Phi { name, ty, inputs: inputs.expect("a phi's operand is live") }
            };
            let phis: Vec<Phi> = (0..function.variables.len()).filter(has_phi).map(phi).collect();
            let sources: Vec<String> = ssa.predecessors[label].iter().map(|&it| written[it].1.clone()).collect();
            phis_text[label] = if self.program.has_struct_phis && !self.is_host() && !phis.is_empty() {
                self.struct_phi(&phis, &sources, |entry, code| {
                    insert_before_branch(&mut written[ssa.predecessors[label][entry]].0, &sources[entry], code);
                })
            } else {
                phis.iter().map(|phi| phis::plain(&phi.name, phi.ty, &phi.inputs, &sources)).collect()
            };
        }
        let mut text = self.header(index);
        for label in order {
            _ = write!(text, "b{label}:\n{}{}", phis_text[label], written[label].0);
        }
        text + "}\n"
    }

    fn header(&self, index: usize) -> String {
        let (function, global) = (self.function, self.pointer(1));
        let params =
            (0..function.param_count).map(|param| format!(", {} %arg{param}", self.held(function.variables[param])));
        // With types and scopes, only those tell the input from the output.
        let promise = if self.program.has_aliases { "" } else { " noalias" };
        let params = format!("({global} %out, {global}{promise} %in, i32 %zero{})", params.collect::<String>());
        let name = self.function_name(index);
        match (self.is_kernel, self.is_host()) {
            (true, false) => format!("define amdgpu_kernel void {name}{params} #0 {{\n"),
            (true, true) => format!("define internal void {name}{params} {{\n"),
            (false, is_host) => {
                let (result, group) =
                    (self.held(function.variables[function.results[0]]), if is_host { "" } else { " #1" });
                format!("define internal {result} {name}{params}{group} {{\n")
            }
        }
    }

    fn block(&mut self, label: Label, mut alive_arrays: u32) {
        self.is_wave_whole =
            self.is_kernel && label == 0 && self.program.workgroup_size.is_multiple_of(self.wave_size());
        if label == 0 {
            self.prologue();
        }
        let block = &self.function.blocks[label];
        for statement in &block.statements {
            self.mark_lifetimes(&mut alive_arrays, statement);
            let operands: Vec<Value> = statement.operands.iter().map(|operand| self.operand(operand)).collect();
            let ty = statement.result.map_or(Ty::I32, |result| self.function.variables[result]);
            let value = self.operation(&statement.operation, &operands, ty);
            statement.result.iter().for_each(|&result| self.values[result] = Some(value.clone()));
            self.hint();
        }
        self.terminator(&block.terminator);
    }

    fn terminator(&mut self, terminator: &Terminator) {
        match terminator {
            Terminator::Return if self.is_kernel => {
                self.store_results();
                line!(self, "ret void");
            }
            Terminator::Return => {
                line!(self, "ret {}", self.typed(&self.operand(&Operand::Variable(self.function.results[0]))))
            }
            Terminator::Jump(next) => line!(self, "br label %b{next}"),
            Terminator::Branch { condition, targets: [if_true, if_false] } => {
                line!(self, "br i1 {}, label %b{if_true}, label %b{if_false}", self.operand(condition).text);
            }
            Terminator::Switch { value, cases, default } => self.switch(self.operand(value), cases, *default),
            Terminator::Counted { counter, limit, condition, again, exit, is_inverted } => {
                let (limit, condition) = (self.operand(limit).text, self.operand(condition).text);
                let limit = limit
                    .parse::<i32>()
                    .map_or_else(|_| define!(self, "and i32 {limit}, 3"), |limit| (limit & 3).to_string());
                let count = define!(self, "add nuw nsw i32 {}, 1", self.operand(&Operand::Variable(*counter)).text);
                let mut test = define!(self, "icmp {} i32 {count}, {limit}", if *is_inverted { "ugt" } else { "ule" });
                if condition != "true" && *is_inverted {
                    let stops = define!(self, "xor i1 {condition}, true");
                    test = define!(self, "select i1 {test}, i1 true, i1 {stops}");
                } else if condition != "true" {
                    test = define!(self, "and i1 {test}, {condition}");
                }
                let (if_true, if_false) = if *is_inverted { (exit, again) } else { (again, exit) };
                line!(self, "br i1 {test}, label %b{if_true}, label %b{if_false}");
                self.values[*counter] = Some(count);
            }
            Terminator::Guard { value, dead_end, next } => {
                let odd = define!(self, "or i32 {}, 1", self.operand(value).text);
                let (never, dead) = (define!(self, "icmp eq i32 {odd}, %zero"), self.fresh_name("dead"));
                line!(self, "br i1 {never}, label %{dead}, label %b{next}\n{dead}:");
                self.dead_end(*dead_end, &dead);
            }
        }
    }

    fn switch(&mut self, mut value: Value, cases: &[(u128, Label)], default: Option<Label>) {
        let dead = self.fresh_name("dead");
        if default.is_none() {
            value.text = define!(self, "and {}, {}", self.typed(&value), cases.len() - 1);
        }
        let case = |&(key, target): &(u128, Label)| {
            format!("\n    {} {}, label %b{target}", value.ty, self.number(value.ty, key))
        };
        let default_label = default.map_or(dead.clone(), |label| format!("b{label}"));
        line!(
            self,
            "switch {}, label %{default_label} [{}\n  ]",
            self.typed(&value),
            cases.iter().map(case).collect::<String>()
        );
        if default.is_none() {
            self.text += &format!("{dead}:\n  unreachable\n");
        }
    }

    fn dead_end(&mut self, dead_end: DeadEnd, label: &str) {
        if dead_end == DeadEnd::EndlessLoop {
            line!(self, "store volatile i32 1, {} %out", self.pointer(1));
            return line!(self, "br label %{label}");
        }
        if dead_end != DeadEnd::Unreachable {
            self.declarations.insert("declare void @llvm.trap()\n".into());
        }
        if dead_end == DeadEnd::Abort && !self.is_host() {
            let body = "call void @llvm.trap()\n  unreachable";
            self.declarations.insert(format!("define internal void @abort(i32 %id) noreturn #1 {{\n  {body}\n}}\n"));
            line!(self, "call void @abort(i32 %tid)");
        } else if dead_end != DeadEnd::Unreachable {
            line!(self, "call void @llvm.trap()");
        }
        line!(self, "unreachable");
    }
}
