//! Makes a program from a seed.
//!
//! Each program first draws a style: a subset of the allowed features and a few probabilities. Programs then differ
//! in kind, and rare combinations come up far more often than if every choice were independent.

mod control_flow;
mod idioms;
mod memory;
mod special;
mod statements;
mod tiles;
mod trees;
mod values;

use bitflags::bitflags;
use fastrand::Rng;

use crate::program::{
    Block, Function, Label, Operand, Operation, Program, Scalar, Statement, Terminator, Ty, Variable,
};

bitflags! {
    /// What a program may contain, beyond branches and loops on `i1` and `i32`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Features: u32 {
        /// `switch`.
        const SWITCHES = 1;
        /// Jumps into other branches and loops, which make irreducible cycles.
        const IRREDUCIBLE = 1 << 1;
        /// Blocks that end in `unreachable`, a trap or an endless loop, and never run.
        const DEAD_ENDS = 1 << 2;
        /// Integers from `i2` to `i128`, division, and the integer intrinsics.
        const INTEGERS = 1 << 3;
        /// `half`, `bfloat`, `float` and `double`.
        const FLOATS = 1 << 4;
        /// Vectors.
        const VECTORS = 1 << 5;
        /// Arrays on the stack.
        const PRIVATE = 1 << 6;
        /// LDS, and a barrier.
        const LDS = 1 << 7;
        /// Flat pointers that may point to either of two address spaces.
        const FLAT = 1 << 8;
        /// Atomic updates of shared counters.
        const ATOMICS = 1 << 9;
        /// `ballot` and `readfirstlane`.
        const LANES = 1 << 10;
        /// Direct and indirect calls.
        const CALLS = 1 << 11;
        /// Up to several hundred values that live throughout the kernel.
        const PRESSURE = 1 << 12;
        /// Scheduling hints.
        const HINTS = 1 << 27;
        /// Limits on registers and on waves.
        const BUDGETS = 1 << 13;
        /// DPP, permutations, swizzles and `readlane`.
        const EXCHANGES = 1 << 14;
        /// Dot products, 8-bit floats, and the pairs that packed instructions work on.
        const PACKED = 1 << 15;
        /// MFMA and WMMA.
        const MATRICES = 1 << 16;
        /// Buffer resources and fat pointers, with accesses beyond the end.
        const BUFFERS = 1 << 17;
        /// Any integer atomic on a work-item's own memory, and shared counters of other types.
        const UPDATES = 1 << 18;
        /// Dozens of divergent branches inside one another.
        const DEPTH = 1 << 19;
        /// Addresses that are reached by way of others far outside their object.
        const DETOURS = 1 << 20;
        /// `memcpy`, `memmove` and `memset`.
        const TRANSFERS = 1 << 21;
        /// Frames that are larger than an instruction's offset reaches.
        const FRAMES = 1 << 22;
        /// Trees of related operations, with contraction allowed.
        const TREES = 1 << 23;
        /// `!tbaa` and alias scopes.
        const ALIASES = 1 << 30;
        /// Loads straight to LDS, some of them asynchronous.
        const STAGING = 1 << 31;
        /// What Triton makes of tensors: like operations on each element, structs as phis, and wide offsets.
        const TILES = 1 << 28;
        /// Arrays on the stack with lifetimes, which may share a slot.
        const LIFETIMES = 1 << 29;
        /// Every kind of control flow, and nothing else.
        const CONTROL_FLOW = 7;
    }
}

#[derive(Clone, Copy)]
struct Style {
    features: Features,
    /// The percentage of branches whose condition is the same in every lane.
    uniform_branches: u32,
    /// The percentage of statements that ignore whether their variables are meant to be uniform.
    mixing: u32,
    /// The most statements in a row.
    run_length: u32,
}

struct Generator<'a> {
    rng: &'a mut Rng,
    style: Style,
    /// The types that this program favours, so that values flow from one statement to the next.
    palette: &'a [Ty],
    /// The functions that may be called, which follow this one in the program from `first_callee` on.
    callees: &'a [Function],
    first_callee: usize,
    function: Function,
    roles: Vec<Role>,
    /// The ranges of variables that were made in a branch that has ended. Most paths to here leave them zero.
    stale: Vec<std::ops::Range<Variable>>,
    current: Label,
    work_item: Variable,
    flow: control_flow::State,
}

#[derive(Clone, Copy)]
struct Role {
    /// Whether it is meant to be the same in all lanes. Divergent control flow may still make it differ.
    is_uniform: bool,
    /// Whether any statement may assign to it, rather than only the one that it was made for.
    is_assignable: bool,
}

impl Program {
    /// The program of this seed that uses at most `allowed`.
    pub fn generate(seed: u64, allowed: Features) -> Self {
        let rng = &mut Rng::with_seed(seed);
        // These make the largest programs by far, so they are drawn less often.
        let large = Features::PRESSURE | Features::MATRICES | Features::DEPTH;
        let features: Features =
            allowed.iter().filter(|&feature| rng.u32(..100) < if large.contains(feature) { 25 } else { 55 }).collect();
        let style = Style {
            features,
            uniform_branches: pick(rng, &[0, 30, 50, 50, 70, 90, 100]),
            mixing: pick(rng, &[0, 0, 5, 20]),
            run_length: if Features::CONTROL_FLOW.contains(features) {
                pick(rng, &[1, 2, 3])
            } else {
                pick(rng, &[2, 4, 8, 16, 32])
            },
        };
        let palette = values::palette(rng, features);

        let callee_count = if features.contains(Features::CALLS) { rng.usize(1..=3) } else { 0 };
        let mut functions: Vec<Function> = Vec::new();
        for index in (0..=callee_count).rev() {
            let generator = Generator::new(rng, style, &palette, &functions, index + 1);
            let function = if index == 0 { generator.kernel() } else { generator.callee() };
            functions.insert(0, function);
        }
        let params = &functions[0].variables[..functions[0].param_count];
        let arguments =
            params.iter().map(|ty| if rng.bool() { values::number(rng, ty.scalar) } else { rng.u128(..) }).collect();
        Self {
            functions,
            arguments,
            workgroup_size: pick(rng, &[64, 64, 64, 64, 128, 96, 32, 37, 70, 1]),
            workgroup_count: pick(rng, &[1, 1, 2]),
            attributes: if features.contains(Features::BUDGETS) { budgets(rng, features) } else { Vec::new() },
            spills_sgprs_to_memory: features.contains(Features::BUDGETS) && rng.u32(..4) == 0,
            has_aliases: features.contains(Features::ALIASES),
            hints: features.contains(Features::HINTS).then(|| rng.u64(..)),
            block_order: (rng.u32(..3) == 0).then(|| rng.u64(..)),
            has_struct_phis: features.contains(Features::TILES) && rng.bool(),
            redundant_phis: (rng.u32(..3) == 0).then(|| rng.u64(..)),
        }
    }
}

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn budgets(rng: &mut Rng, features: Features) -> Vec<String> {
    // The calling convention passes arguments in the first 32 registers of each kind, and a matrix instruction has
    // operands of as many VGPRs.
    let needs_many = features.intersects(Features::CALLS | Features::MATRICES);
    let (vgprs, sgprs): (&[u32], &[u32]) =
        if needs_many { (&[64, 96], &[64, 80]) } else { (&[24, 32, 40, 64], &[32, 40, 48, 64]) };
    let vgprs = format!("\"amdgpu-num-vgpr\"=\"{}\"", pick(rng, vgprs));
    let sgprs = format!("\"amdgpu-num-sgpr\"=\"{}\"", pick(rng, sgprs));
    match rng.u32(..5) {
        4 => vec!["\"amdgpu-waves-per-eu\"=\"1,1\"".into()],
        0 => vec![vgprs],
        1 => vec![sgprs],
        2 => vec![vgprs, sgprs],
        _ => vec!["\"amdgpu-waves-per-eu\"=\"8\"".into()],
    }
}

impl<'a> Generator<'a> {
    fn new(rng: &'a mut Rng, style: Style, palette: &'a [Ty], callees: &'a [Function], first_callee: usize) -> Self {
        let entry = Block { statements: Vec::new(), terminator: Terminator::Return };
        let function = Function { blocks: vec![entry], ..Function::default() };
        let (roles, flow) = (Vec::new(), control_flow::State::default());
        Self {
            rng,
            style,
            palette,
            callees,
            first_callee,
            function,
            roles,
            stale: Vec::new(),
            current: 0,
            work_item: 0,
            flow,
        }
    }

    fn kernel(mut self) -> Function {
        const PASSABLE: [Scalar; 5] = [Scalar::Int(8), Scalar::Int(16), Scalar::Int(64), Scalar::Float, Scalar::Double];
        let extras = self.palette.iter().filter(|ty| ty.lanes == 1 && PASSABLE.contains(&ty.scalar));
        for &ty in [Ty::I32; 3].iter().chain(extras) {
            self.variable(ty, Role { is_uniform: true, is_assignable: false });
        }
        self.function.param_count = self.roles.len();
        let count = if self.has(Features::PRESSURE) { self.pick(&[20, 40, 80, 160]) } else { self.rng.usize(2..8) };
        self.function.results = self.start(count);
        let size = self.pick(&[2, 3, 5, 8, 12, 20]).min(64 / self.style.run_length);
        self.body(size);
        // Observing what was made for a single use carries it, often out of a loop, to the end.
        for _ in 0..self.rng.usize(..4) {
            let variable = self.rng.usize(..self.roles.len());
            self.function.results.push(variable);
        }
        self.function
    }

    fn callee(mut self) -> Function {
        // A shared signature lets one indirect call reach either function.
        let twin = self.callees.first().filter(|_| self.rng.bool());
        let params: Vec<Ty> = match twin {
            Some(twin) => twin.variables[..twin.param_count].to_vec(),
            None => (0..self.pick(&[0, 1, 2, 3, 6, 36])).map(|_| self.any_type()).collect(),
        };
        for &ty in &params {
            self.variable(ty, Role { is_uniform: false, is_assignable: true });
        }
        self.function.param_count = params.len();
        let count = if self.has(Features::PRESSURE) { self.pick(&[2, 12, 40]) } else { 2 };
        let live = self.start(count);
        let ty = twin.map_or_else(|| self.any_type(), |twin| twin.variables[twin.results[0]]);
        let result = self.variable(ty, Role { is_uniform: false, is_assignable: true });
        self.assign(result, false);
        self.function.results = vec![result];
        let size = self.pick(&[0, 1, 2, 4]);
        self.body(size);
        live.into_iter().chain(0..params.len()).for_each(|variable| self.fold_into(result, variable));
        self.function
    }

    /// Defines the ids, the arrays and `count` assignable variables, and returns those.
    fn start(&mut self, count: usize) -> Vec<Variable> {
        self.work_item = self.temporary(Ty::I32, false, Operation::WorkItemId, Vec::new());
        self.temporary(Ty::I32, true, Operation::WorkgroupId, Vec::new());
        if self.has(Features::PRIVATE) {
            let most = if self.has(Features::LIFETIMES) { 5 } else { 2 };
            let is_element = |ty: &Ty| ty.is_storable() && ty.bits().is_power_of_two();
            self.function.arrays = (0..self.rng.usize(1..=most))
                .map(|_| Some(self.any_type()).filter(is_element).unwrap_or(Ty::I32))
                .collect();
        }
        if self.has(Features::FRAMES) {
            self.function.padding = [(); 2].map(|()| self.pick(&[0, 0, 0, 1980, 4040, 4100]));
        }
        let uniform_share = self.pick(&[10, 40, 40, 80]);
        let variable = |index| {
            let (ty, is_uniform) =
                if index == 0 { (Ty::I32, false) } else { (self.any_type(), self.chance(uniform_share)) };
            let initial = self.fresh_value(ty, is_uniform);
            let variable = self.variable(ty, Role { is_uniform, is_assignable: true });
            self.push(Some(variable), Operation::Copy, vec![initial]);
            variable
        };
        (0..count).map(variable).collect()
    }

    fn has(&self, feature: Features) -> bool {
        self.style.features.contains(feature)
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        pick(self.rng, items)
    }

    fn any_type(&mut self) -> Ty {
        pick(self.rng, self.palette)
    }

    fn variable(&mut self, ty: Ty, role: Role) -> Variable {
        self.function.variables.push(ty);
        self.roles.push(role);
        self.roles.len() - 1
    }

    fn push(&mut self, result: Option<Variable>, operation: Operation, operands: Vec<Operand>) {
        self.function.blocks[self.current].statements.push(Statement { result, operation, operands });
    }

    /// A new variable that holds the result of this operation.
    fn temporary(&mut self, ty: Ty, is_uniform: bool, operation: Operation, operands: Vec<Operand>) -> Variable {
        let result = self.variable(ty, Role { is_uniform, is_assignable: false });
        self.push(Some(result), operation, operands);
        result
    }

    fn compute(&mut self, ty: Ty, is_uniform: bool, operation: Operation, operands: Vec<Operand>) -> Operand {
        Operand::Variable(self.temporary(ty, is_uniform, operation, operands))
    }
}
