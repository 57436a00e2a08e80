//! The record of one instruction.

use super::function::Function;
use super::globals::align;
use super::stream::Record;
use super::{Reader, Result, item, malformed, signed, unknown};
use crate::expand::Expander;
use crate::{
    Access, Align, AtomicOp, BinaryOp, CallingConv, CastOp, Constant, Flags, FloatPredicate, Instruction, IntPredicate,
    Md, Op, Operator, Ordering, SyncScope, Type, TypeKind, Value,
};

fn choose<T: Copy>(table: &[T], code: u64, what: &str) -> Result<T> {
    usize::try_from(code).ok().and_then(|index| table.get(index)).copied().ok_or_else(|| unknown(what, code))
}

pub(super) fn binary_op(code: u64, is_float: bool) -> Result<BinaryOp> {
    use BinaryOp::*;
    match (
        choose(&[Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor], code, "an operator")?,
        is_float,
    ) {
        (Add, true) => Ok(FAdd),
        (Sub, true) => Ok(FSub),
        (Mul, true) => Ok(FMul),
        (SDiv, true) => Ok(FDiv),
        (SRem, true) => Ok(FRem),
        (op, _) => Ok(op),
    }
}

pub(super) fn cast_op(code: u64) -> Result<CastOp> {
    use CastOp::*;
    let table = [
        Trunc,
        ZExt,
        SExt,
        FpToUi,
        FpToSi,
        UiToFp,
        SiToFp,
        FpTrunc,
        FpExt,
        PtrToInt,
        IntToPtr,
        Bitcast,
        AddrSpaceCast,
        PtrToInt,
    ];
    choose(&table, code, "a cast")
}

pub(super) fn comparison(predicate: u64) -> Result<Operator> {
    if let Some(code) = predicate.checked_sub(32) {
        use IntPredicate::*;
        return choose(&[Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle], code, "a predicate").map(Operator::ICmp);
    }
    use FloatPredicate::*;
    let table = [False, Oeq, Ogt, Oge, Olt, Ole, One, Ord, Uno, Ueq, Ugt, Uge, Ult, Ule, Une, True];
    choose(&table, predicate, "a predicate").map(Operator::FCmp)
}

fn atomic_op(code: u64) -> Result<AtomicOp> {
    use AtomicOp::*;
    let table = [
        Xchg,
        Add,
        Sub,
        And,
        Nand,
        Or,
        Xor,
        Max,
        Min,
        UMax,
        UMin,
        FAdd,
        FSub,
        FMax,
        FMin,
        UIncWrap,
        UDecWrap,
        USubCond,
        USubSat,
        FMaximum,
        FMinimum,
        FMaximumNum,
        FMinimumNum,
    ];
    choose(&table, code, "an atomic operation")
}

/// The flags whose positions in `table` are set in `bits`.
fn flags(bits: u64, table: &[Flags]) -> Flags {
    table.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1).map(|(_, &flag)| flag).collect()
}

pub(super) fn gep_flags(bits: u64) -> Flags {
    flags(bits, &[Flags::INBOUNDS | Flags::NUSW, Flags::NUSW, Flags::NUW])
}

fn fast_math(bits: u64) -> Flags {
    flags(
        bits,
        &[Flags::FAST, Flags::NNAN, Flags::NINF, Flags::NSZ, Flags::ARCP, Flags::CONTRACT, Flags::AFN, Flags::REASSOC],
    )
}

/// Takes the operands of one record in order.
struct Decoder<'r, 'a> {
    reader: &'r mut Reader<'a>,
    function: &'r mut Function,
    rest: &'r [u64],
}

type Decoded = Result<(Op, Type, Flags)>;

impl Reader<'_> {
    pub(super) fn instruction(&mut self, function: &mut Function, record: &Record<'_>) -> Result<Instruction> {
        let (op, ty, flags) = Decoder { reader: self, function, rest: &record.operands }.decode(record.code)?;
        Ok(Instruction { flags, ..Instruction::new(op, ty) })
    }
}

impl Decoder<'_, '_> {
    #[inline]
    fn number(&mut self) -> Result<u64> {
        self.rest.split_off_first().copied().ok_or_else(|| malformed("an instruction is cut short"))
    }

    /// A last operand that is left out when it is zero.
    fn optional(&mut self) -> u64 {
        self.rest.split_off_first().copied().unwrap_or(0)
    }

    fn ty(&mut self) -> Result<Type> {
        let index = self.number()?;
        self.reader.ty(index)
    }

    /// Operands count back, modulo 2^32, from the number that this instruction would have.
    fn absolute(&self, distance: u64) -> u32 {
        (self.reader.values.len() as u32).wrapping_sub(distance as u32)
    }

    #[inline]
    fn value_at(&mut self, number: u32) -> Result<(Value, Option<Type>)> {
        if number as usize >= self.reader.values.len() {
            return Ok((self.function.forward(number), None));
        }
        self.reader.value(number.into()).map(|(value, ty)| (value, Some(ty)))
    }

    /// An operand whose type is implied.
    fn value(&mut self) -> Result<Value> {
        let distance = self.number()?;
        Ok(self.value_at(self.absolute(distance))?.0)
    }

    /// An operand, which its type follows if it is defined later.
    fn typed(&mut self) -> Result<(Value, Type)> {
        let distance = self.number()?;
        let (value, ty) = self.value_at(self.absolute(distance))?;
        Ok((value, ty.map_or_else(|| self.ty(), Ok)?))
    }

    fn block(&mut self) -> Result<crate::Block> {
        let number = self.number()?;
        self.function.block(number)
    }

    fn decode(&mut self, code: u64) -> Decoded {
        let plain = |op, ty| Ok((op, ty, Flags::empty()));
        match code {
            2 => self.binary(),
            3 => self.cast(),
            6 => {
                let ((vector, ty), (index, _)) = (self.typed()?, self.typed()?);
                plain(Op::ExtractElement { vector, index }, self.reader.module.types.scalar(ty))
            }
            7 => {
                let ((vector, ty), element, (index, _)) = (self.typed()?, self.value()?, self.typed()?);
                plain(Op::InsertElement { vector, element, index }, ty)
            }
            8 => self.shuffle(),
            10 if self.rest.is_empty() => plain(Op::Ret { value: None }, Type::VOID),
            10 => plain(Op::Ret { value: Some(self.typed()?.0) }, Type::VOID),
            11 if self.rest.len() == 1 => plain(Op::Br { target: self.block()? }, Type::VOID),
            11 => plain(Op::CondBr { targets: [self.block()?, self.block()?], condition: self.value()? }, Type::VOID),
            12 => plain(self.switch()?, Type::VOID),
            13 | 34 => self.call(code == 13),
            // `unreachable` and `resume`.
            15 | 39 => plain(Op::Unreachable, Type::VOID),
            16 => self.phi(),
            19 => self.alloca(),
            20 | 41 => {
                let ((pointer, pointer_type), ty) = (self.typed()?, self.ty()?);
                let (access, flags) = self.access(ty, code == 41)?;
                let load = (Op::Load { pointer, access }, ty, flags);
                if self.optional() == 0 { Ok(load) } else { self.elementwise(load, pointer_type, ty) }
            }
            23 => self.ty().and_then(|_| plain(Op::VaArg { list: self.value()? }, self.ty()?)),
            26 | 27 => self.aggregate_access(code == 27),
            28 => self.compare(),
            29 => {
                let ((if_true, ty), if_false, (condition, _)) = (self.typed()?, self.value()?, self.typed()?);
                Ok((Op::Select { condition, if_true, if_false }, ty, fast_math(self.optional())))
            }
            36 => plain(Op::Fence { ordering: self.ordering()?, scope: self.scope()? }, Type::VOID),
            43 => self.gep(),
            44 | 45 => {
                let ((pointer, pointer_type), (value, ty)) = (self.typed()?, self.typed()?);
                let (access, flags) = self.access(ty, code == 45)?;
                let store = (Op::Store { pointer, value, access }, Type::VOID, flags);
                if self.optional() == 0 { Ok(store) } else { self.elementwise(store, pointer_type, ty) }
            }
            46 => self.cmpxchg(),
            // `landingpad`, which is never reached.
            47 => self.ty().and_then(|ty| {
                plain(Op::Freeze { value: self.reader.module.constants.intern(ty, Constant::Poison).into() }, ty)
            }),
            56 => {
                let ((value, ty), op) = (self.typed()?, self.number()?);
                Ok((choose(&[Op::FNeg { value }], op, "an operator")?, ty, fast_math(self.optional())))
            }
            58 => self.typed().and_then(|(value, ty)| plain(Op::Freeze { value }, ty)),
            59 => self.atomic_rmw(),
            67 => {
                let (base, field, offset) = (self.typed()?, self.typed()?, self.typed()?);
                self.expand(|expander| expander.bit_insert(base, field, offset))
            }
            68 => {
                let (ty, source, offset) = (self.ty()?, self.typed()?, self.typed()?);
                self.expand(|expander| expander.bit_extract(ty, source, offset))
            }
            31 => Err("the instruction indirectbr is not supported".into()),
            57 => Err("the instruction callbr is not supported".into()),
            _ => Err(unknown("an instruction", code)),
        }
    }

    /// Reads one record as several instructions.
    fn expand(&mut self, expand: impl FnOnce(&mut Expander<'_>) -> Result<Instruction>) -> Decoded {
        self.function.enter_block();
        let last = expand(&mut Expander { module: &mut self.reader.module, body: &mut self.function.body, line: 0 })?;
        Ok((last.op, last.ty, last.flags))
    }

    #[cold]
    fn elementwise(&mut self, (op, result, flags): (Op, Type, Flags), pointer_type: Type, ty: Type) -> Decoded {
        let whole = Instruction { flags, ..Instruction::new(op, result) };
        self.expand(|expander| expander.elementwise(whole, pointer_type, ty))
    }

    fn atomic_rmw(&mut self) -> Decoded {
        const ELEMENTWISE: u64 = 32;
        let ((pointer, pointer_type), (value, ty), code) = (self.typed()?, self.typed()?, self.number()?);
        let (flags, ordering, scope) = (flags(self.number()?, &[Flags::VOLATILE]), self.ordering()?, self.scope()?);
        let access = Access { align: self.atomic_align(ty)?, ordering, scope };
        let update = (Op::AtomicRmw { op: atomic_op(code & !ELEMENTWISE)?, pointer, value, access }, ty, flags);
        if code & ELEMENTWISE == 0 { Ok(update) } else { self.elementwise(update, pointer_type, ty) }
    }

    fn binary(&mut self) -> Decoded {
        use BinaryOp::*;
        let ((lhs, ty), rhs) = (self.typed()?, self.value()?);
        let (op, bits) = (binary_op(self.number()?, self.reader.module.types.is_float(ty))?, self.optional());
        let flags = match op {
            Add | Sub | Mul | Shl => flags(bits, &[Flags::NUW, Flags::NSW]),
            UDiv | SDiv | LShr | AShr => flags(bits, &[Flags::EXACT]),
            Or => flags(bits, &[Flags::DISJOINT]),
            URem | SRem | And | Xor => Flags::empty(),
            FAdd | FSub | FMul | FDiv | FRem => fast_math(bits),
        };
        Ok((Op::Binary { op, lhs, rhs }, ty, flags))
    }

    fn cast(&mut self) -> Decoded {
        let ((value, _), ty, op, bits) = (self.typed()?, self.ty()?, cast_op(self.number()?)?, self.optional());
        let flags = match op {
            CastOp::ZExt => flags(bits, &[Flags::NNEG]),
            CastOp::UiToFp => flags(bits, &[Flags::NNEG]) | fast_math(bits >> 1),
            CastOp::Trunc => flags(bits, &[Flags::NUW, Flags::NSW]),
            CastOp::FpTrunc | CastOp::FpExt | CastOp::SiToFp => fast_math(bits),
            _ => Flags::empty(),
        };
        Ok((Op::Cast { op, value }, ty, flags))
    }

    fn compare(&mut self) -> Decoded {
        let ((lhs, ty), rhs, code, bits) = (self.typed()?, self.value()?, self.number()?, self.optional());
        let ty = self.reader.module.types.shaped_like(Type::I1, ty);
        Ok(match comparison(code)? {
            Operator::ICmp(predicate) => (Op::ICmp { predicate, lhs, rhs }, ty, flags(bits, &[Flags::SAMESIGN])),
            Operator::FCmp(predicate) => (Op::FCmp { predicate, lhs, rhs }, ty, fast_math(bits)),
            _ => unreachable!("only comparisons have predicates"),
        })
    }

    fn shuffle(&mut self) -> Decoded {
        let ((lhs, ty), rhs, mask, mut lanes) = (self.typed()?, self.value()?, self.value()?, Vec::new());
        let module = &mut self.reader.module;
        module.shuffle_mask(mask, &mut lanes)?;
        let ty = module.checked_type(TypeKind::Vector { element: module.types.scalar(ty), len: lanes.len() as u32 })?;
        Ok((Op::ShuffleVector { lhs, rhs, mask: self.function.body.add_numbers(&lanes) }, ty, Flags::empty()))
    }

    fn aggregate_access(&mut self, is_insert: bool) -> Decoded {
        let ((aggregate, ty), element) = (self.typed()?, is_insert.then(|| self.typed()).transpose()?);
        let numbers: Vec<u32> = self.rest.iter().map(|&index| index.try_into().unwrap_or(u32::MAX)).collect();
        let (member, indices) =
            (self.reader.module.indexed_type(ty, &numbers)?, self.function.body.add_numbers(&numbers));
        Ok(match element {
            Some((element, _)) => (Op::InsertValue { aggregate, element, indices }, ty, Flags::empty()),
            None => (Op::ExtractValue { aggregate, indices }, member, Flags::empty()),
        })
    }

    /// Cases are named by their absolute numbers.
    fn switch(&mut self) -> Result<Op> {
        let (_, value, mut targets, mut cases) = (self.ty()?, self.value()?, vec![self.block()?], Vec::new());
        while !self.rest.is_empty() {
            let case = self.number()?;
            cases.push(self.reader.constant(case)?.into());
            targets.push(self.block()?);
        }
        let body = &mut self.function.body;
        Ok(Op::Switch { value, cases: body.add_values(&cases), targets: body.add_blocks(&targets) })
    }

    /// The distances to a phi's values are signed.
    fn phi(&mut self) -> Decoded {
        let (ty, mut values, mut blocks) = (self.ty()?, Vec::new(), Vec::new());
        while self.rest.len() >= 2 {
            let distance = signed(self.number()?) as u64;
            values.push(self.value_at(self.absolute(distance))?.0);
            blocks.push(self.block()?);
        }
        let (flags, body) = (fast_math(self.optional()), &mut self.function.body);
        Ok((Op::Phi { values: body.add_values(&values), blocks: body.add_blocks(&blocks) }, ty, flags))
    }

    /// The count is named by its absolute number. The alignment's code is split around three flags.
    fn alloca(&mut self) -> Decoded {
        let (allocated, _, count, packed) = (self.ty()?, self.ty()?, self.number()?, self.number()?);
        let count = self.value_at(count as u32)?.0;
        let align = align(packed & 31 | (packed >> 8 & 7) << 5)?;
        let align = align.unwrap_or_else(|| self.reader.module.types.preferred_align(allocated));
        let ty = self.reader.pointer(self.rest.first().copied().unwrap_or(self.reader.stack_space.into()))?;
        Ok((Op::Alloca { allocated, count, align }, ty, Flags::empty()))
    }

    fn gep(&mut self) -> Decoded {
        let (flags, source, (base, mut ty)) = (gep_flags(self.number()?), self.ty()?, self.typed()?);
        self.function.values.clear();
        while !self.rest.is_empty() {
            let (index, index_type) = self.typed()?;
            self.function.values.push(index);
            ty = self.reader.module.gep_type(ty, index_type);
        }
        Ok((Op::Gep { source, base, indices: self.function.body.add_values(&self.function.values) }, ty, flags))
    }

    fn access(&mut self, ty: Type, is_atomic: bool) -> Result<(Access, Flags)> {
        let mut access = Access::plain(align(self.number()?)?.unwrap_or_else(|| self.reader.module.types.align(ty)));
        let flags = flags(self.number()?, &[Flags::VOLATILE]);
        if is_atomic {
            (access.ordering, access.scope) = (self.ordering()?, self.scope()?);
        }
        Ok((access, flags))
    }

    fn cmpxchg(&mut self) -> Decoded {
        let ((pointer, _), (expected, ty), new) = (self.typed()?, self.typed()?, self.value()?);
        let (volatile, ordering, scope, failure) = (self.number()?, self.ordering()?, self.scope()?, self.ordering()?);
        let flags = flags(volatile, &[Flags::VOLATILE]) | flags(self.number()?, &[Flags::WEAK]);
        let access = Access { align: self.atomic_align(ty)?, ordering, scope };
        let result =
            self.reader.module.checked_type(TypeKind::Struct { fields: [ty, Type::I1].into(), packed: false })?;
        Ok((Op::CmpXchg { pointer, expected, new, access, failure }, result, flags))
    }

    fn atomic_align(&mut self, ty: Type) -> Result<Align> {
        Ok(align(self.optional())?.unwrap_or_else(|| self.reader.module.types.atomic_align(ty)))
    }

    fn ordering(&mut self) -> Result<Ordering> {
        use Ordering::*;
        choose(&[NotAtomic, Unordered, Monotonic, Acquire, Release, AcqRel, SeqCst], self.number()?, "an ordering")
    }

    fn scope(&mut self) -> Result<SyncScope> {
        let number = self.number()?;
        SyncScope::from_name(item(&self.reader.sync_scopes, number, "syncscope")?)
    }

    /// A typed operand that may be inline assembly.
    fn callee(&mut self) -> Result<Value> {
        let number = self.rest.first().map(|&distance| self.absolute(distance));
        let Some(number) = number.filter(|&number| (number as usize) < self.reader.values.len()) else {
            return Ok(self.typed()?.0);
        };
        self.number()?;
        Ok(self.reader.value_or_assembly(number.into())?.0)
    }

    /// Drops the bundles of a call that only state facts or name convergence tokens, and refuses any other but
    /// `ExplicitUse`. Returns whether there is that one, whose operands become the call's arguments.
    fn bundles(&mut self, callee: Value) -> Result<bool> {
        let mut has_uses = false;
        for (tag, operands) in std::mem::take(&mut self.function.bundles) {
            let module = &self.reader.module;
            let name = module.callee(callee).map_or("", |(global, _)| &module[global].name);
            match (&item(&self.reader.bundle_tags, tag, "operand bundle")?[..], name) {
                (b"convergencectrl", _) | (_, "llvm.assume") => {}
                (b"ExplicitUse", "llvm.donothing") => {
                    has_uses = true;
                    let mut bundle = Decoder { reader: self.reader, function: self.function, rest: &operands };
                    while !bundle.rest.is_empty() {
                        let (used, _) = bundle.typed()?;
                        bundle.function.values.push(used);
                    }
                }
                (tag, _) => {
                    return Err(format!("the operand bundle \"{}\" is not supported", String::from_utf8_lossy(tag)));
                }
            }
        }
        Ok(has_uses)
    }

    fn call(&mut self, is_invoke: bool) -> Decoded {
        let (list, bits) = (self.number()?, self.number()?);
        let attributes = *item(&self.reader.attribute_lists, list, "attribute list")?;
        let (convention, flags) = if is_invoke {
            self.block().and(self.block())?;
            (bits & 0x3ff, Flags::empty())
        } else {
            // Bit 0 is `tail`, the convention follows, bit 14 is `musttail` and bit 17 announces fast-math flags.
            let tail = if bits >> 14 & 1 == 1 { Flags::MUSTTAIL } else { flags(bits, &[Flags::TAIL]) };
            (bits >> 1 & 0x3ff, tail | if bits >> 17 & 1 == 1 { fast_math(self.number()?) } else { Flags::empty() })
        };
        let (convention, mut signature, callee) = (CallingConv::from_number(convention)?, self.ty()?, self.callee()?);
        let name = self.reader.module.callee(callee).map_or("", |(global, _)| &self.reader.module[global].name);
        let is_debug = name.starts_with("llvm.dbg.");
        self.function.values.clear();
        if !self.function.bundles.is_empty() && self.bundles(callee)? {
            signature = self.reader.module.types.any_arguments();
        }
        while !self.rest.is_empty() {
            let argument = match self.reader.module.types.params(signature).get(self.function.values.len()) {
                Some(&Type::METADATA) => {
                    let distance = self.number()?;
                    let node = if is_debug { Md::NULL } else { self.reader.node(self.absolute(distance).into())? };
                    self.reader.module.constants.intern(Type::METADATA, Constant::Metadata(node)).into()
                }
                Some(_) => self.value()?,
                None => self.typed()?.0,
            };
            self.function.values.push(argument);
        }
        let args = self.function.body.add_values(&self.function.values);
        Ok((
            Op::Call { callee, args, signature, attributes, convention },
            self.reader.module.types.result(signature),
            flags,
        ))
    }
}
