//! The typing rules that both readers and the verifier apply. Each failure is the cause for a message.

use crate::{Align, BinaryOp, CastOp, Const, Constant, Module, Scope, SyncScope, Type, TypeKind, Types, Value, limits};

pub(crate) type Checked<T> = Result<T, String>;

impl Module {
    /// Interns a type that comes from input, if it is well formed and within the limits.
    pub(crate) fn checked_type(&mut self, kind: TypeKind) -> Checked<Type> {
        let types = &self.types;
        let is_storable = |ty: Type| types.is_sized(ty) || ty == Type::OPAQUE || types.is_aggregate(ty);
        let misfit = match &kind {
            TypeKind::Int(bits) if !(1..=limits::INT_BITS).contains(&u64::from(*bits)) => {
                return Err(format!("an integer type must have from 1 to {} bits", limits::INT_BITS));
            }
            TypeKind::Vector { len, .. } if !(1..=limits::VECTOR_LEN).contains(&u64::from(*len)) => {
                return Err(format!("a vector must have from 1 to {} elements", limits::VECTOR_LEN));
            }
            TypeKind::Vector { element, .. } => {
                (types.bits(*element) == 0 || types.vector_len(*element).is_some()).then_some((*element, "a vector"))
            }
            TypeKind::Array { element, .. } => (!is_storable(*element)).then_some((*element, "an array")),
            TypeKind::Struct { fields, .. } => fields.iter().find(|&&ty| !is_storable(ty)).map(|&ty| (ty, "a struct")),
            TypeKind::Function { result, params, .. } => {
                let is_passable = |ty: Type| is_storable(ty) || ty == Type::TOKEN || ty == Type::METADATA;
                let mut parts = params.iter().chain((*result != Type::VOID).then_some(result));
                parts.find(|&&ty| !is_passable(ty)).map(|&ty| (ty, "a function's signature"))
            }
            _ => None,
        };
        if let Some((part, whole)) = misfit {
            return Err(format!("{} cannot be part of {whole}", self.display_type(part)));
        }
        let ty = self.types.intern(kind);
        if self.types.depth(ty) > limits::NESTING {
            return Err(format!("types are nested more than {} deep", limits::NESTING));
        }
        if self.types.size(ty) > limits::TYPE_BYTES {
            return Err("the type is larger than the 2^48 bytes that a GPU can address".into());
        }
        Ok(ty)
    }

    /// The scalar type of a `getelementptr` is its base's; this gives its vector length, after checking the indices.
    pub(crate) fn gep_lanes(
        &self,
        source: Type,
        base: Type,
        indices: impl Iterator<Item = (Value, Type)>,
    ) -> Checked<Option<u32>> {
        let types = &self.types;
        if types.address_space(base).is_none() {
            return Err(format!("the base of getelementptr must be a pointer, not {}", self.display_type(base)));
        }
        if !types.is_sized(source) {
            return Err(format!("getelementptr cannot step over {}, which has no size", self.display_type(source)));
        }
        let (mut lanes, mut current) = (types.vector_len(base), source);
        for (position, (index, index_type)) in indices.enumerate() {
            if !types.is_int(index_type) {
                return Err(format!("an index must be an integer, not {}", self.display_type(index_type)));
            }
            if let Some(len) = types.vector_len(index_type)
                && *lanes.get_or_insert(len) != len
            {
                return Err("the vector operands of getelementptr differ in length".into());
            }
            if position == 0 {
                continue;
            }
            current = match types[current] {
                TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => element,
                TypeKind::Struct { .. } => {
                    let field = index.as_const().and_then(|index| self.splat_int(index));
                    field.and_then(|field| types.member(current, field)).ok_or_else(|| {
                        format!(
                            "index {position} must be a constant that names a field of {}",
                            self.display_type(current)
                        )
                    })?
                }
                _ => {
                    return Err(format!(
                        "index {position} goes into {}, which has no parts",
                        self.display_type(current)
                    ));
                }
            };
        }
        Ok(lanes)
    }

    /// The type of a `getelementptr` that has given `so_far` and takes one more index. The verifier checks the indices.
    #[inline]
    pub(crate) fn gep_type(&mut self, so_far: Type, index: Type) -> Type {
        if matches!(self.types[so_far], TypeKind::Pointer(_)) { self.types.shaped_like(so_far, index) } else { so_far }
    }

    /// The value of an integer constant, or of a vector of equal ones.
    fn splat_int(&self, constant: Const) -> Option<u64> {
        match &self.constants[constant] {
            Constant::Zero => Some(0),
            Constant::Aggregate(lanes) if lanes.iter().all(|lane| *lane == lanes[0]) => {
                self.constants.as_u64(*lanes.first()?)
            }
            _ => self.constants.as_u64(constant),
        }
    }

    /// The type that the indices of `extractvalue` or `insertvalue` select.
    pub(crate) fn indexed_type(&self, aggregate: Type, indices: &[u32]) -> Checked<Type> {
        if indices.is_empty() {
            return Err("at least one index is needed".into());
        }
        indices.iter().try_fold(aggregate, |ty, &index| {
            let member = self.types.member(ty, index.into()).filter(|_| self.types.is_aggregate(ty));
            member.ok_or_else(|| format!("{} has no field {index}", self.display_type(ty)))
        })
    }

    /// The lanes of a `shufflevector` mask, appended to `lanes`.
    pub(crate) fn shuffle_mask(&self, mask: Value, lanes: &mut Vec<u32>) -> Checked<()> {
        let invalid = || "the mask of shufflevector must be a constant vector of i32".to_owned();
        let mask = mask.as_const().ok_or_else(invalid)?;
        let TypeKind::Vector { element: Type::I32, len } = self.types[self.constants.ty(mask)] else {
            return Err(invalid());
        };
        let lane = |constant| match self.constants[constant] {
            Constant::Undef | Constant::Poison => Ok(crate::Op::POISON_LANE),
            Constant::Zero => Ok(0),
            Constant::Int(index) => Ok(index as u32),
            _ => Err(invalid()),
        };
        match &self.constants[mask] {
            Constant::Aggregate(items) => items.iter().try_for_each(|&item| lane(item).map(|index| lanes.push(index))),
            _ => lane(mask).map(|index| lanes.extend(std::iter::repeat_n(index, len as usize))),
        }
    }

    pub(crate) fn check_cast(&self, op: CastOp, from: Type, to: Type) -> Checked<()> {
        if is_valid_cast(&self.types, op, from, to) {
            return Ok(());
        }
        Err(format!("{} cannot convert {} to {}", op.name(), self.display_type(from), self.display_type(to)))
    }

    #[inline]
    pub(crate) fn check_binary(&self, op: BinaryOp, ty: Type) -> Checked<()> {
        match op.is_float() {
            true if !self.types.is_float(ty) => Err(self.needs(op.name(), "floating-point operands", ty)),
            false if !self.types.is_int(ty) => Err(self.needs(op.name(), "integer operands", ty)),
            _ => Ok(()),
        }
    }

    #[inline]
    pub(crate) fn check_same(&self, what: &str, expected: Type, found: Type) -> Checked<()> {
        if expected == found { Ok(()) } else { Err(self.mismatch(what, expected, found)) }
    }

    #[cold]
    pub(crate) fn mismatch(&self, what: &str, expected: Type, found: Type) -> String {
        format!("{what} has type {}, but {} is expected", self.display_type(found), self.display_type(expected))
    }

    #[cold]
    pub(crate) fn needs(&self, who: &str, what: &str, found: Type) -> String {
        format!("{who} needs {what}, not {}", self.display_type(found))
    }

    /// Interns an aggregate or an expression that comes from input, if its operands fit `ty`.
    pub(crate) fn checked_constant(&mut self, ty: Type, constant: Constant) -> Checked<Const> {
        let type_of = |constant: Const| self.constants.ty(constant);
        match &constant {
            Constant::Aggregate(members) => {
                let expected = self.types.member_count(ty);
                if members.len() as u64 != expected || (expected == 0 && !self.types.is_aggregate(ty)) {
                    return Err(format!("{} values do not make a {}", members.len(), self.display_type(ty)));
                }
                for (index, &member) in members.iter().enumerate() {
                    let expected = self.types.member(ty, index as u64).unwrap_or(Type::VOID);
                    self.check_same("a member", expected, type_of(member))?;
                }
                return Ok(self.aggregate(ty, constant));
            }
            Constant::Bytes(bytes) => {
                if self.types[ty] != (TypeKind::Array { element: Type::I8, len: bytes.len() as u64 }) {
                    return Err(format!("a string of {} bytes is not a {}", bytes.len(), self.display_type(ty)));
                }
                if bytes.iter().all(|&byte| byte == 0) {
                    return Ok(self.constants.intern(ty, Constant::Zero));
                }
            }
            &Constant::Cast { op: CastOp::Bitcast, value }
                if let Some(op) = pointer_conversion(self, type_of(value), ty) =>
            {
                return self.checked_constant(ty, Constant::Cast { op, value });
            }
            Constant::Cast { op, value } => self.check_cast(*op, type_of(*value), ty)?,
            Constant::Binary { op, lhs, rhs } => {
                self.check_binary(*op, ty)?;
                self.check_same("an operand", ty, type_of(*lhs))?;
                self.check_same("an operand", ty, type_of(*rhs))?;
            }
            Constant::Gep { source, operands, .. } => {
                let (&base, indices) = operands.split_first().ok_or("getelementptr needs a base")?;
                let indices = indices.iter().map(|&index| (index.into(), type_of(index)));
                let lanes = self.gep_lanes(*source, type_of(base), indices)?;
                if self.types.scalar(ty) != self.types.scalar(type_of(base)) || self.types.vector_len(ty) != lanes {
                    return Err(format!("this getelementptr does not give a {}", self.display_type(ty)));
                }
            }
            _ => {}
        }
        Ok(match constant {
            // Typed pointers need casts that mean nothing once pointers are opaque.
            Constant::Cast { op: CastOp::Bitcast, value } if self.constants.ty(value) == ty => value,
            _ => self.constants.intern(ty, constant),
        })
    }

    /// Interns an aggregate in the form that LLVM gives it, so that text and its bitcode read as the same module.
    fn aggregate(&mut self, ty: Type, constant: Constant) -> Const {
        let Constant::Aggregate(members) = &constant else { return self.constants.intern(ty, constant) };
        let all = |test: fn(&Constant) -> bool| members.iter().all(|&member| test(&self.constants[member]));
        let is_zero = |member: &Constant| match member {
            Constant::WideInt(words) => words.iter().all(|&word| word == 0),
            _ => matches!(member, Constant::Zero | Constant::Int(0) | Constant::Float(0)),
        };
        let canonical = if all(is_zero) {
            Constant::Zero
        } else if all(|member| *member == Constant::Poison) {
            Constant::Poison
        } else if all(|member| *member == Constant::Undef) {
            Constant::Undef
        } else if matches!(self.types[ty], TypeKind::Array { element: Type::I8, .. })
            && all(|member| matches!(member, Constant::Int(_)))
        {
            Constant::Bytes(members.iter().map(|&member| self.constants.as_u64(member).unwrap_or(0) as u8).collect())
        } else if self.table_element(ty).is_some() && all(|member| matches!(member, Constant::Int(_))) {
            Constant::Table(members.iter().map(|&member| self.constants.as_u64(member).unwrap_or(0)).collect())
        } else {
            constant
        };
        self.constants.intern(ty, canonical)
    }

    /// The type of the elements, if an array of numbers of type `ty` is a [`Constant::Table`].
    pub(crate) fn table_element(&self, ty: Type) -> Option<Type> {
        match self.types[ty] {
            TypeKind::Array { element: element @ (Type::I16 | Type::I32 | Type::I64), .. } => Some(element),
            _ => None,
        }
    }
}

fn is_valid_cast(types: &Types, op: CastOp, from: Type, to: Type) -> bool {
    let (from_bits, to_bits) = (types.bits(from), types.bits(to));
    let (from_space, to_space) = (types.address_space(from), types.address_space(to));
    if op == CastOp::Bitcast {
        return from_bits == to_bits && from_bits != 0 && from_space == to_space;
    }
    types.vector_len(from) == types.vector_len(to)
        && match op {
            CastOp::Trunc => types.is_int(from) && types.is_int(to) && from_bits > to_bits,
            CastOp::ZExt | CastOp::SExt => types.is_int(from) && types.is_int(to) && from_bits < to_bits,
            CastOp::FpTrunc => types.is_float(from) && types.is_float(to) && from_bits > to_bits,
            CastOp::FpExt => types.is_float(from) && types.is_float(to) && from_bits < to_bits,
            CastOp::FpToUi | CastOp::FpToSi => types.is_float(from) && types.is_int(to),
            CastOp::UiToFp | CastOp::SiToFp => types.is_int(from) && types.is_float(to),
            CastOp::PtrToInt => from_space.is_some() && types.is_int(to),
            CastOp::IntToPtr => types.is_int(from) && to_space.is_some(),
            CastOp::AddrSpaceCast | CastOp::Bitcast => from_space.zip(to_space).is_some_and(|(from, to)| from != to),
        }
}

impl Types {
    /// The alignment of an `alloca` that states none. LLVM's default data layout prefers 8 bytes for structs.
    pub(crate) fn preferred_align(&self, mut ty: Type) -> Align {
        while let TypeKind::Array { element, .. } = self[ty] {
            ty = element;
        }
        let floor = if matches!(self[ty], TypeKind::Struct { .. }) { Type::I64 } else { Type::I8 };
        self.align(ty).max(self.align(floor))
    }

    /// The alignment of an `atomicrmw` or `cmpxchg` that states none.
    pub(crate) fn atomic_align(&self, ty: Type) -> Align {
        Align::from_bytes(self.store_size(ty).next_power_of_two()).unwrap_or(Align::ONE)
    }
}

impl SyncScope {
    /// The scope that `syncscope("name")` means on amdgcn.
    pub(crate) fn from_name(name: &[u8]) -> Checked<Self> {
        let (stem, one_address_space) = match name {
            b"one-as" => (&b""[..], true),
            _ => name.strip_suffix(b"-one-as").map_or((name, false), |stem| (stem, true)),
        };
        let scope = if stem.is_empty() { Some(Scope::System) } else { Scope::from_name(stem) };
        let scope = scope.ok_or_else(|| format!("amdgcn has no syncscope \"{}\"", String::from_utf8_lossy(name)))?;
        Ok(Self { scope, one_address_space })
    }
}

/// The conversion that a `bitcast` stands for if it is between a pointer and a byte type, which is read as an integer.
pub(crate) fn pointer_conversion(module: &Module, from: Type, to: Type) -> Option<CastOp> {
    let types = &module.types;
    let op = match (types.address_space(from), types.address_space(to)) {
        (Some(_), None) if types.is_int(to) => CastOp::PtrToInt,
        (None, Some(_)) if types.is_int(from) => CastOp::IntToPtr,
        _ => return None,
    };
    (types.bits(from) == types.bits(to)).then_some(op)
}
