//! The variables, aliases and declarations of a module, with initial values as bytes and relocations.

use wavelift_ir::{
    BinaryOp, CastOp, Const, Constant, Error, Global, GlobalData, GlobalKind, Linkage, MdKind, Module, Type, TypeKind,
    Value, address_space, evaluate,
};

use super::{AliasPlan, DataRelocation, LDS_TABLE, ModulePlan, VariablePlan, symbol_of};

/// The most bytes of initial values in a module, leaving out the zeros at the end of each variable.
const MAX_DATA_BYTES: u64 = 1 << 31;
/// The most elements in a module's initial values, a string counting as one. Bitcode can nest shared ones without end.
const MAX_DATA_ELEMENTS: u32 = 1 << 27;
/// The most operators in one constant expression, counting a shared operand each time that it is used.
const MAX_EXPRESSION_STEPS: u32 = 1024;

/// Whether a variable is one of LLVM's lists, such as `llvm.used`, which instruct the compiler and hold no data.
pub(crate) fn is_compiler_list(data: &GlobalData) -> bool {
    data.linkage == Linkage::Appending && data.name.starts_with("llvm.")
        || data.section.as_deref() == Some("llvm.metadata")
}

/// Whether the output defines a global.
pub(super) fn is_emitted(data: &GlobalData) -> bool {
    !data.is_declaration() && data.linkage != Linkage::AvailableExternally
}

/// The function that a callee operand names, directly or through aliases.
pub(crate) fn resolve_callee(module: &Module, callee: Value) -> Option<Global> {
    match base_and_offset(module, callee.as_const()?)? {
        (global, 0) => module[global].function().map(|_| global),
        _ => None,
    }
}

/// A constant address as a distance from a function or variable, looking through aliases.
pub(crate) fn base_and_offset(module: &Module, constant: Const) -> Option<(Global, i64)> {
    let Sum { base, offset } = Evaluator { module, steps: 0, follows_aliases: true }.evaluate(constant)?;
    Some((base?, offset as i64))
}

/// A number, or an address plus a number.
#[derive(Clone, Copy)]
struct Sum {
    base: Option<Global>,
    offset: u64,
}

struct Evaluator<'m> {
    module: &'m Module,
    steps: u32,
    follows_aliases: bool,
}

impl Evaluator<'_> {
    /// The value of a scalar of at most 64 bits, if a relocation can express it.
    fn evaluate(&mut self, constant: Const) -> Option<Sum> {
        let module = self.module;
        let (types, constants) = (&module.types, &module.constants);
        let ty = constants.ty(constant);
        self.steps += 1;
        if self.steps > MAX_EXPRESSION_STEPS || types.vector_len(ty).is_some() || !(1..=64).contains(&types.bits(ty)) {
            return None;
        }
        let number = |offset| Sum { base: None, offset };
        let sum = match &constants[constant] {
            &(Constant::Int(bits) | Constant::Float(bits)) => number(bits),
            Constant::Zero | Constant::Undef | Constant::Poison => number(0),
            &Constant::Global(global) => match module[global].kind {
                GlobalKind::Alias(target) if self.follows_aliases => self.evaluate(target)?,
                // The tables that LLVM's link-time passes leave hold the addresses that they have given to LDS.
                _ if !self.follows_aliases
                    && let Some(address) = pinned_lds_address(module, global) =>
                {
                    number(address)
                }
                _ => Sum { base: Some(global), offset: 0 },
            },
            &Constant::Cast { op, value } => self.cast(op, value, ty)?,
            &Constant::Binary { op, lhs, rhs } => match (op, self.evaluate(lhs)?, self.evaluate(rhs)?) {
                (BinaryOp::Add, left, right) if left.base.and(right.base).is_none() => {
                    Sum { base: left.base.or(right.base), offset: left.offset.wrapping_add(right.offset) }
                }
                (BinaryOp::Sub, left, right) if right.base.is_none() || right.base == left.base => {
                    Sum { base: left.base.xor(right.base), offset: left.offset.wrapping_sub(right.offset) }
                }
                // Front ends before LLVM 21 compute sizes and offsets so. A shift that goes too far is poison.
                (_, left, right) if left.base.or(right.base).is_none() => {
                    let is_shift = matches!(op, BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr);
                    number(evaluate::binary(op, left.offset, right.offset, types.bits(ty)).or(is_shift.then_some(0))?)
                }
                _ => return None,
            },
            Constant::Gep { source, operands, .. } => {
                let base = self.evaluate(operands[0])?;
                let offset =
                    module.gep_offset(*source, operands[1..].iter().map(|&index| index.into()), |_, _| None)?;
                Sum { offset: base.offset.wrapping_add_signed(offset), ..base }
            }
            _ => return None,
        };
        Some(if sum.base.is_some() { sum } else { number(sum.offset & u64::MAX >> (64 - types.bits(ty))) })
    }

    fn cast(&mut self, op: CastOp, value: Const, to: Type) -> Option<Sum> {
        let types = &self.module.types;
        let (from, sum) = (self.module.constants.ty(value), self.evaluate(value)?);
        // An address that has been cut short cannot be widened again.
        if sum.base.is_some() && types.bits(from) < types.bits(to) {
            return None;
        }
        match op {
            CastOp::Trunc | CastOp::PtrToInt | CastOp::IntToPtr | CastOp::Bitcast => Some(sum),
            CastOp::ZExt => Some(sum),
            CastOp::SExt => Some(Sum { offset: evaluate::sign_extend(sum.offset, types.bits(from)) as u64, ..sum }),
            CastOp::AddrSpaceCast => {
                let (from, to) = (types.address_space(from)?, types.address_space(to)?);
                if sum.base.is_none() && sum.offset == null_pointer(from) {
                    return Some(Sum { base: None, offset: null_pointer(to) });
                }
                // Apertures are not known until the kernel runs.
                (null_pointer(from) == 0 && null_pointer(to) == 0).then_some(sum)
            }
            _ => None,
        }
    }
}

/// The address that `!absolute_symbol` gives a variable in LDS.
fn pinned_lds_address(module: &Module, global: Global) -> Option<u64> {
    let range = module.metadata.attachment(module[global].attachments, MdKind::AbsoluteSymbol)?;
    let start = module.metadata_int(*module.metadata.operands(range).first()?);
    start.filter(|_| module[global].address_space == address_space::LOCAL)
}

/// Turns one initial value into bytes.
struct Writer<'m> {
    module: &'m Module,
    bytes: Vec<u8>,
    relocations: Vec<DataRelocation>,
    /// How far `bytes` may grow.
    room: u64,
    /// How many elements of the module have been written.
    elements: u32,
}

impl Writer<'_> {
    /// Makes `bytes` reach to `end`.
    fn reach(&mut self, end: u64) -> Result<(), String> {
        if end > self.room {
            return Err(format!("the module's initial values take more than the limit of {MAX_DATA_BYTES} bytes"));
        }
        if self.bytes.len() < end as usize {
            self.bytes.resize(end as usize, 0);
        }
        Ok(())
    }

    fn put(&mut self, offset: u64, bytes: &[u8]) -> Result<(), String> {
        if bytes.iter().any(|&byte| byte != 0) {
            self.reach(offset.saturating_add(bytes.len() as u64))?;
            self.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        Ok(())
    }

    fn count(&mut self, elements: usize) -> Result<(), String> {
        self.elements = self.elements.saturating_add(elements.try_into().unwrap_or(u32::MAX));
        if self.elements > MAX_DATA_ELEMENTS {
            return Err(format!(
                "the module's initial values have more than the limit of {MAX_DATA_ELEMENTS} elements"
            ));
        }
        Ok(())
    }

    fn write(&mut self, constant: Const, offset: u64) -> Result<(), String> {
        self.count(1)?;
        let module = self.module;
        let (types, ty) = (&module.types, module.constants.ty(constant));
        let size = types.store_size(ty) as usize;
        match (&module.constants[constant], &types[ty]) {
            (Constant::Zero | Constant::Undef | Constant::Poison, _) => Ok(()),
            (Constant::Int(bits) | Constant::Float(bits), _) => self.put(offset, &bits.to_le_bytes()[..size]),
            (Constant::Bytes(bytes), _) => self.put(offset, bytes),
            (Constant::WideInt(words), _) => {
                self.put(offset, &words.iter().flat_map(|word| word.to_le_bytes()).take(size).collect::<Vec<_>>())
            }
            (Constant::Aggregate(members), &TypeKind::Vector { element, .. }) => {
                self.write_vector(members, types.bits(element).into(), offset)
            }
            (Constant::Table(numbers), &TypeKind::Array { element, .. }) => {
                self.count(numbers.len())?;
                match element {
                    Type::I16 => self.put_numbers::<2>(offset, numbers),
                    Type::I32 => self.put_numbers::<4>(offset, numbers),
                    _ => self.put_numbers::<8>(offset, numbers),
                }
            }
            (Constant::Aggregate(members), &TypeKind::Array { element, .. }) => (0..)
                .zip(members)
                .try_for_each(|(index, &member)| self.write(member, offset + index * types.size(element))),
            (Constant::Aggregate(members), _) => types
                .field_offsets(ty)
                .iter()
                .zip(members)
                .try_for_each(|(at, &member)| self.write(member, offset + at)),
            _ => self.write_expression(constant, offset, size),
        }
    }

    /// Writes the low `N` bytes of each number, up to the last that is not zero.
    fn put_numbers<const N: usize>(&mut self, offset: u64, numbers: &[u64]) -> Result<(), String> {
        let Some(last) = numbers.iter().rposition(|&number| number != 0) else { return Ok(()) };
        self.reach(offset.saturating_add((N * (last + 1)) as u64))?;
        for (place, number) in self.bytes[offset as usize..].as_chunks_mut::<N>().0.iter_mut().zip(&numbers[..=last]) {
            place.copy_from_slice(&number.to_le_bytes()[..N]);
        }
        Ok(())
    }

    /// A vector's elements follow each other bit by bit, without padding.
    fn write_vector(&mut self, members: &[Const], bits: u64, offset: u64) -> Result<(), String> {
        for (index, &member) in (0..).zip(members) {
            if bits.is_multiple_of(8) {
                self.write(member, offset + index * bits / 8)?;
                continue;
            }
            let mut element = Writer { bytes: Vec::new(), relocations: Vec::new(), ..*self };
            element.write(member, 0)?;
            self.elements = element.elements;
            let is_set =
                |&bit: &u64| element.bytes.get(bit as usize / 8).is_some_and(|byte| byte >> (bit % 8) & 1 != 0);
            for bit in (0..bits).filter(is_set).map(|bit| index * bits + bit) {
                self.reach(offset + bit / 8 + 1)?;
                self.bytes[(offset + bit / 8) as usize] |= 1 << (bit % 8);
            }
        }
        Ok(())
    }

    fn write_expression(&mut self, constant: Const, offset: u64, size: usize) -> Result<(), String> {
        let module = self.module;
        match (Evaluator { module, steps: 0, follows_aliases: false }).evaluate(constant) {
            Some(Sum { base: None, offset: bits }) => self.put(offset, &bits.to_le_bytes()[..size]),
            Some(Sum { base: Some(global), offset: addend })
                if matches!(size, 4 | 8) && null_pointer(module[global].address_space) == 0 =>
            {
                let (symbol, bytes, addend) = (symbol_of(global), size as u8, addend as i64);
                self.relocations.push(DataRelocation { offset, bytes, symbol, addend });
                self.reach(offset.saturating_add(size as u64))
            }
            _ => Err(format!("the loader cannot compute the initial value {}", module.display_const(constant))),
        }
    }
}

/// Fills in the plan's variables, aliases and declarations.
pub(super) fn plan_symbols(module: &Module, plan: &mut ModulePlan) -> Result<(), Error> {
    let (mut room, mut elements) = (MAX_DATA_BYTES, 0);
    for &global in &module.symbols {
        let (data, symbol) = (&module[global], symbol_of(global));
        let refuse = |message: String| Error::at_global(module, global, message);
        if data.address_space == address_space::LOCAL || is_compiler_list(data) || &*data.name == LDS_TABLE {
            continue;
        }
        match &data.kind {
            GlobalKind::Function(function) if function.intrinsic.is_some() => {}
            _ if !is_emitted(data) => plan.declarations.push(symbol),
            GlobalKind::Function(_) => {}
            GlobalKind::Alias(target) => {
                let (target, offset) =
                    base_and_offset(module, *target).filter(|&(target, _)| is_emitted(&module[target])).ok_or_else(
                        || refuse("an alias must be for a place in a function or variable of the module".into()),
                    )?;
                plan.aliases.push(AliasPlan { symbol, target: symbol_of(target), offset });
            }
            GlobalKind::Variable(variable) => {
                let mut writer = Writer { module, bytes: Vec::new(), relocations: Vec::new(), room, elements };
                variable.initializer.map_or(Ok(()), |value| writer.write(value, 0)).map_err(refuse)?;
                (room, elements) = (room - writer.bytes.len() as u64, writer.elements);
                let size = module.types.size(data.ty);
                // Without a stated alignment, LLVM gives 16 bytes to anything larger than that.
                let natural = module.types.align(data.ty).bytes().max(if size > 16 { 16 } else { 1 });
                plan.variables.push(VariablePlan {
                    symbol,
                    size,
                    align: data.align.map_or(natural, wavelift_ir::Align::bytes),
                    is_read_only: variable.is_constant,
                    bytes: writer.bytes,
                    relocations: writer.relocations,
                });
            }
        }
    }
    Ok(())
}

/// The bits of the address that points nowhere in `space`. Zero is a valid address in the small spaces.
pub(crate) fn null_pointer(space: u32) -> u64 {
    match space {
        address_space::LOCAL | address_space::PRIVATE | address_space::REGION => u32::MAX.into(),
        _ => 0,
    }
}
