//! The state of one function's lowering, and the map from IR values to their parts.

mod aliases;
mod analysis;
mod surroundings;
mod variables;
pub(crate) mod whole_wave;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavelift_ir::{self as ir, ValueKind};
use wavelift_isa::Isa;
use wavelift_lir::{Builder, Type, Value};
use wavelift_target::Features;

use self::analysis::Analysis;
pub use self::surroundings::AllocatePiece;
pub(crate) use self::surroundings::Surroundings;
use self::variables::Variables;
pub(crate) use self::variables::{Arrivals, SharedSlot};
use crate::error::{Result, Unsupported, unsupported};
use crate::plan::Tables;
use crate::shape::{MAX_PARTS, Shape};

/// The LIR values that hold one IR value, as [`crate::shape`] describes.
pub(crate) type Parts = SmallVec<[Value; 8]>;

/// The parts of a value that has one. Copying a slice of any length would take a call.
#[inline]
pub(crate) fn one_part(part: Value) -> Parts {
    Parts::from_buf_and_len([part; 8], 1)
}

const MAX_TOTAL_PARTS: usize = 1 << 26;

/// A function that is being lowered.
pub(crate) struct Lowering<'m> {
    pub b: Builder,
    pub abi: Surroundings<'m>,
    pub isa: Isa,
    pub module: &'m ir::Module,
    pub tables: &'m Tables,
    pub global: ir::Global,
    pub function: &'m ir::Function,
    pub body: &'m ir::Body,
    pub analysis: Analysis,
    pub variables: Variables,
    pub descent: Descent,
    /// What may, at this point, not be as the attributes say in the floating-point environment.
    pub varying_fields: ir::FloatFields,
    /// The latest block that has trapped for want of LDS.
    pub unallocated_in: Option<wavelift_lir::Block>,
    /// What each square root is the root of.
    pub radicands: FxHashMap<Value, Value>,
    /// The first fault of an operand. Reporting it after the instruction keeps reading operands infallible.
    pub operand_fault: Option<Unsupported>,
    /// Where in `pool` the parts of each instruction are, and then those of each argument.
    spans: Vec<Span>,
    pool: Vec<Value>,
}

/// How far into one operand's constant expression lowering is.
#[derive(Clone, Copy, Default)]
pub(crate) struct Descent {
    pub depth: u32,
    pub operations: u32,
}

#[derive(Clone, Copy, Default)]
struct Span {
    start: u32,
    len: u32,
}

impl<'m> Lowering<'m> {
    /// Starts on `global`, which must be a function definition.
    pub fn new(
        module: &'m ir::Module,
        tables: &'m Tables,
        global: ir::Global,
        mut b: Builder,
        abi: Surroundings<'m>,
    ) -> Self {
        let function = module[global].function().expect("only functions are lowered");
        let body = function.body.as_ref().expect("only definitions are lowered");
        let values = body.inst_count() + body.params().len();
        let varying_fields = tables.varying_fields[global];
        if !varying_fields.is_empty() {
            b.expect_mode_changes();
        }
        Self {
            isa: Isa::new(b.context.subtarget),
            b,
            abi,
            module,
            tables,
            global,
            function,
            body,
            analysis: Analysis::default(),
            variables: Variables::default(),
            descent: Descent::default(),
            varying_fields,
            unallocated_in: None,
            radicands: FxHashMap::default(),
            operand_fault: None,
            spans: vec![Span::default(); values],
            pool: Vec::with_capacity(2 * values),
        }
    }

    pub fn has(&self, features: Features) -> bool {
        self.b.context.subtarget.has(features)
    }

    /// The type of a mask with a bit for each lane.
    pub fn mask_type(&self) -> Type {
        Type::of_dwords(self.b.context.subtarget.wave.mask_dwords())
    }

    #[inline(always)]
    pub fn type_of(&self, value: ir::Value) -> ir::Type {
        self.module.type_of(self.body, value)
    }

    #[inline(always)]
    pub fn shape(&self, ty: ir::Type) -> Shape {
        self.tables.shapes[ty]
    }

    pub fn shape_of(&self, value: ir::Value) -> Shape {
        self.shape(self.type_of(value))
    }

    /// Refuses a type that is too large to hold in registers. Everything that walks a type relies on this.
    pub fn check_size(&self, ty: ir::Type) -> Result {
        if self.shape(ty).parts > MAX_PARTS {
            return unsupported!("a value of more than {MAX_PARTS} elements is not supported");
        }
        Ok(())
    }

    /// The scalars and vectors within `ty` and their byte offsets, in the order of the parts.
    pub fn leaves(&self, ty: ir::Type) -> SmallVec<[(ir::Type, u64); 4]> {
        let mut leaves = SmallVec::new();
        self.tables.shapes.for_each_leaf(&self.module.types, ty, 0, &mut |leaf, offset| leaves.push((leaf, offset)));
        leaves
    }

    /// The type of each part of `ty`.
    pub fn part_types(&self, ty: ir::Type) -> SmallVec<[Type; 16]> {
        let mut part_types = SmallVec::new();
        self.tables.shapes.for_each_leaf(&self.module.types, ty, 0, &mut |leaf, _| {
            let shape = self.shape(leaf);
            part_types.extend(std::iter::repeat_n(shape.part_type(), shape.parts as usize));
        });
        part_types
    }

    /// The operation that computes `value`, if an instruction does and its operands have parts here. Across the edge of
    /// a unit of whole-wave mode they have none.
    pub fn definition(&self, value: ir::Value) -> Option<&'m ir::Instruction> {
        value.as_inst().filter(|_| !self.abi.whole_wave.is_used()).map(|inst| &self.body[inst])
    }

    /// The value of an operand that the verifier knows to be an integer constant.
    pub fn immediate(&self, value: ir::Value) -> u64 {
        self.module.int_value(value).unwrap_or(0)
    }

    /// Gives an instruction or an argument its parts.
    pub fn define(&mut self, value: impl Into<ir::Value>, parts: &[Value]) {
        let value = value.into();
        debug_assert_eq!(parts.len(), self.shape_of(value).parts as usize, "{:?}", self.definition(value));
        let index = self.span_index(value).expect("constants are not defined");
        self.spans[index] = Span { start: self.pool.len() as u32, len: parts.len() as u32 };
        match *parts {
            [only] => self.pool.push(only),
            _ => self.pool.extend_from_slice(parts),
        }
    }

    /// Gives an instruction its only part.
    #[inline]
    pub fn define_scalar(&mut self, inst: ir::Inst, part: Value) {
        debug_assert_eq!(self.shape(self.body[inst].ty).parts, 1, "{:?}", self.body[inst]);
        self.spans[inst.index()] = Span { start: self.pool.len() as u32, len: 1 };
        self.pool.push(part);
    }

    /// One part of an operand.
    #[inline]
    pub fn part(&mut self, value: ir::Value, index: usize) -> Value {
        match self.span_index(value) {
            Ok(span) => self.pool[self.spans[span].start as usize + index],
            Err(constant) => self.constant_parts(constant)[index],
        }
    }

    /// Gives an instruction the parts of `source`, with `changed` in place of those from `start` on.
    pub fn define_changed(&mut self, inst: ir::Inst, source: ir::Value, start: usize, changed: &[Value]) {
        let first = self.pool.len();
        match self.span_index(source).map(|index| self.spans[index]) {
            Ok(Span { start, len }) => self.pool.extend_from_within(start as usize..(start + len) as usize),
            Err(constant) => {
                let parts = self.constant_parts(constant);
                self.pool.extend_from_slice(&parts);
            }
        }
        self.pool[first + start..][..changed.len()].copy_from_slice(changed);
        self.spans[inst.index()] = Span { start: first as u32, len: (self.pool.len() - first) as u32 };
    }

    /// Refuses to go on once the parts of all values together are beyond reason, as long chains of insertions into
    /// large values make them.
    #[inline(always)]
    pub fn check_total_size(&self) -> Result {
        if self.pool.len() > MAX_TOTAL_PARTS {
            return unsupported!("the values of a function may have {MAX_TOTAL_PARTS} elements in all");
        }
        Ok(())
    }

    /// The parts of an operand.
    pub fn parts(&mut self, value: ir::Value) -> Parts {
        match self.span_index(value) {
            Ok(index) => {
                let Span { start, len } = self.spans[index];
                match self.pool[start as usize..][..len as usize] {
                    [only] => one_part(only),
                    [low, high] => Parts::from_buf_and_len([low, high, low, low, low, low, low, low], 2),
                    ref parts => Parts::from_slice(parts),
                }
            }
            Err(constant) => self.constant_parts(constant),
        }
    }

    /// `count` of the parts of an operand, from `start` on.
    pub fn some_parts(&mut self, value: ir::Value, start: usize, count: usize) -> Parts {
        match self.span_index(value) {
            Ok(index) => Parts::from_slice(&self.pool[self.spans[index].start as usize + start..][..count]),
            Err(constant) => Parts::from_slice(&self.constant_parts(constant)[start..][..count]),
        }
    }

    /// The only part of an operand: a scalar of at most 64 bits, or a vector that is packed in one dword.
    pub fn scalar(&mut self, value: ir::Value) -> Value {
        match self.span_index(value) {
            Ok(index) => self.pool[self.spans[index].start as usize],
            Err(constant) => match self.module.constants[constant] {
                ir::Constant::Int(bits) | ir::Constant::Float(bits) => {
                    self.b.int(self.shape(self.module.constants.ty(constant)).part_type(), bits)
                }
                _ => self.constant_parts(constant).first().copied().unwrap_or(Value::NONE),
            },
        }
    }

    /// The parts of a value of `ty` that may be anything.
    pub fn undefined(&mut self, ty: ir::Type) -> Parts {
        self.repeated(ty, Builder::undef)
    }

    /// The parts of `ty`, each of which is what `make` gives for its type.
    pub fn repeated(&mut self, ty: ir::Type, make: impl Fn(&mut Builder, Type) -> Value) -> Parts {
        match self.shape(ty) {
            Shape { lanes: 0, .. } => self.part_types(ty).into_iter().map(|part| make(&mut self.b, part)).collect(),
            shape => Parts::from_elem(make(&mut self.b, shape.part_type()), shape.parts as usize),
        }
    }

    #[inline(always)]
    fn span_index(&self, value: ir::Value) -> Result<usize, ir::Const> {
        match value.kind() {
            ValueKind::Inst(inst) => Ok(inst.index()),
            ValueKind::Arg(index) => Ok(self.body.inst_count() + index as usize),
            ValueKind::Const(constant) => Err(constant),
        }
    }
}
