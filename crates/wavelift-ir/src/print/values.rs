//! Names, types and constants.

use std::fmt::{self, Display, Formatter, Write, from_fn};

use super::Printer;
use crate::{Const, Constant, Flags, Type, TypeKind};

/// How deep, and how many items of a list, a message shows.
const MESSAGE_DEPTH: u32 = 4;
const MESSAGE_ITEMS: usize = 16;

/// `bytes` in double quotes, with all but printable ASCII escaped.
pub fn quoted(bytes: &[u8]) -> impl Display {
    from_fn(move |f| {
        f.write_char('"')?;
        bytes.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => f.write_char(byte as char),
            _ => write!(f, "\\{byte:02X}"),
        })?;
        f.write_char('"')
    })
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-$._".contains(&byte)
}

/// A name for after `@` or `%`.
pub(super) fn name(text: &str) -> impl Display {
    let is_plain = text.bytes().all(is_name_byte) && !text.starts_with(|first: char| first.is_ascii_digit());
    from_fn(move |f| if is_plain { f.write_str(text) } else { quoted(text.as_bytes()).fmt(f) })
}

/// Each flag with a space before it.
pub(super) fn flags(mut flags: Flags) -> impl Display {
    flags -= Flags::TAIL | Flags::MUSTTAIL;
    if flags.contains(Flags::INBOUNDS) {
        flags -= Flags::NUSW;
    }
    from_fn(move |f| {
        // `weak` has to precede `volatile`.
        let first = flags & if flags.contains(Flags::FAST) { Flags::FAST } else { Flags::WEAK };
        f.write_str(match first {
            Flags::FAST => " fast",
            Flags::WEAK => " weak",
            _ => "",
        })?;
        (flags - first).iter_names().try_for_each(|(name, _)| write!(f, " {}", name.to_ascii_lowercase()))
    })
}

impl Printer<'_> {
    /// Writes `items` with commas between them.
    pub(super) fn list<T: Display>(&self, f: &mut Formatter<'_>, items: impl IntoIterator<Item = T>) -> fmt::Result {
        for (index, item) in items.into_iter().enumerate() {
            if self.pending.is_none() && index == MESSAGE_ITEMS {
                return f.write_str(", ...");
            }
            write!(f, "{}{item}", if index == 0 { "" } else { ", " })?;
        }
        Ok(())
    }

    pub(super) fn ty(&self, ty: Type) -> impl Display {
        self.nested_type(ty, 0)
    }

    fn nested_type(&self, ty: Type, depth: u32) -> impl Display {
        let types = &self.module.types;
        // Naming structs of aggregates keeps the text linear in size. Intrinsics need their flat structs unnamed.
        let needs_name = match &types[ty] {
            TypeKind::Struct { fields, .. } => fields.iter().any(|&field| types.is_aggregate(field)),
            kind => *kind == TypeKind::Opaque,
        };
        from_fn(move |f| match &self.pending {
            Some(pending) if needs_name => write!(f, "%type.{}", pending.borrow_mut().types.number(ty)),
            None if depth > MESSAGE_DEPTH => f.write_str("..."),
            _ => self.write_type(f, ty, depth),
        })
    }

    pub(super) fn type_contents(&self, ty: Type) -> impl Display {
        from_fn(move |f| self.write_type(f, ty, 0))
    }

    fn write_type(&self, f: &mut Formatter<'_>, ty: Type, depth: u32) -> fmt::Result {
        let part = |ty: &Type| self.nested_type(*ty, depth + 1);
        match &self.module.types[ty] {
            TypeKind::Void => f.write_str("void"),
            TypeKind::Int(bits) => write!(f, "i{bits}"),
            TypeKind::Half => f.write_str("half"),
            TypeKind::BFloat => f.write_str("bfloat"),
            TypeKind::Float => f.write_str("float"),
            TypeKind::Double => f.write_str("double"),
            TypeKind::Fp128 => f.write_str("fp128"),
            TypeKind::Pointer(0) => f.write_str("ptr"),
            TypeKind::Pointer(space) => write!(f, "ptr addrspace({space})"),
            TypeKind::Vector { element, len } => write!(f, "<{len} x {}>", part(element)),
            TypeKind::Array { .. } if self.module.types.is_named_barrier(ty) => {
                f.write_str("target(\"amdgcn.named.barrier\", 0)")
            }
            TypeKind::Array { element, len } => write!(f, "[{len} x {}]", part(element)),
            TypeKind::Struct { fields, packed } => {
                f.write_str(if *packed { "<{ " } else { "{ " })?;
                self.list(f, fields.iter().map(part))?;
                f.write_str(if *packed { " }>" } else { " }" })
            }
            TypeKind::Function { result, params, variadic } => {
                write!(f, "{} (", part(result))?;
                self.list(f, params.iter().map(part))?;
                f.write_str(match (variadic, params.is_empty()) {
                    (false, _) => ")",
                    (true, true) => "...)",
                    (true, false) => ", ...)",
                })
            }
            TypeKind::Metadata => f.write_str("metadata"),
            TypeKind::Token => f.write_str("token"),
            TypeKind::Opaque => f.write_str("opaque"),
        }
    }

    pub(super) fn typed_constant(&self, constant: Const) -> impl Display {
        self.nested_constant(constant, 0)
    }

    fn nested_constant(&self, constant: Const, depth: u32) -> impl Display {
        from_fn(move |f| {
            write!(f, "{} {}", self.ty(self.module.constants.ty(constant)), self.constant(constant, depth))
        })
    }

    pub(super) fn constant(&self, constant: Const, depth: u32) -> impl Display {
        from_fn(move |f| match self.pending {
            None if depth > MESSAGE_DEPTH => f.write_str("..."),
            _ => self.write_constant(f, constant, depth),
        })
    }

    fn write_constant(&self, f: &mut Formatter<'_>, constant: Const, depth: u32) -> fmt::Result {
        let (constants, types) = (&self.module.constants, &self.module.types);
        let ty = constants.ty(constant);
        let part = |constant: &Const| self.nested_constant(*constant, depth + 1);
        match &constants[constant] {
            Constant::Int(value) if ty == Type::I1 => (*value != 0).fmt(f),
            Constant::Int(_) => constants.as_i64(types, constant).unwrap_or(0).fmt(f),
            Constant::WideInt(words) if types[ty] == TypeKind::Fp128 => {
                write!(f, "0xL{:016X}{:016X}", words[0], words[1])
            }
            Constant::WideInt(words) => match constants.as_u64(constant) {
                Some(value) => value.fmt(f),
                None => {
                    f.write_str("u0x").and_then(|()| words.iter().rev().try_for_each(|word| write!(f, "{word:016X}")))
                }
            },
            Constant::Float(bits) => write_float(f, ty, *bits),
            Constant::Zero => f.write_str(match types[ty] {
                TypeKind::Pointer(_) => "null",
                TypeKind::Token => "none",
                _ => "zeroinitializer",
            }),
            Constant::Undef => f.write_str("undef"),
            Constant::Poison => f.write_str("poison"),
            Constant::Aggregate(members) => {
                let (open, close) = match types[ty] {
                    TypeKind::Vector { .. } if members.iter().all(|member| *member == members[0]) => {
                        return write!(f, "splat ({})", part(&members[0]));
                    }
                    TypeKind::Vector { .. } => ("<", ">"),
                    TypeKind::Struct { packed: true, .. } => ("<{ ", " }>"),
                    TypeKind::Struct { .. } => ("{ ", " }"),
                    _ => ("[", "]"),
                };
                f.write_str(open)?;
                self.list(f, members.iter().map(part))?;
                f.write_str(close)
            }
            Constant::Table(numbers) => {
                let element = types.member(ty, 0).unwrap_or(Type::I64);
                let (spelling, bits) = (self.ty(element).to_string(), types.bits(element));
                let spell = |&number| format!("{spelling} {}", crate::evaluate::sign_extend(number, bits));
                f.write_str("[")?;
                self.list(f, numbers.iter().map(spell))?;
                f.write_str("]")
            }
            Constant::Bytes(bytes) => write!(f, "c{}", quoted(bytes)),
            Constant::Global(global) => write!(f, "@{}", name(&self.module[*global].name)),
            Constant::Cast { op, value } => write!(f, "{} ({} to {})", op.name(), part(value), self.ty(ty)),
            Constant::Binary { op, lhs, rhs } => write!(f, "{} ({}, {})", op.name(), part(lhs), part(rhs)),
            Constant::Gep { source, flags: set, operands } => {
                write!(f, "getelementptr{} ({}, ", flags(*set), self.ty(*source))?;
                self.list(f, operands.iter().map(part))?;
                f.write_char(')')
            }
            Constant::Operation { operator, operands } => {
                let (values, indices) = operands.split_at(operator.typed_operands().min(operands.len()));
                write!(f, "{operator} (")?;
                self.list(f, values.iter().map(part))?;
                indices.iter().try_for_each(|&index| write!(f, ", {}", constants.as_u64(index).unwrap_or(0)))?;
                f.write_char(')')
            }
            Constant::InlineAsm(asm) => {
                let effects = if asm.has_side_effects { " sideeffect" } else { "" };
                write!(f, "asm{effects} {}, {}", quoted(asm.template.as_bytes()), quoted(asm.constraints.as_bytes()))
            }
            Constant::Metadata(node) => self.node(*node).fmt(f),
        }
    }
}

fn write_float(f: &mut Formatter<'_>, ty: Type, bits: u64) -> fmt::Result {
    let single = f32::from_bits(bits as u32);
    let double = match ty {
        Type::HALF => return write!(f, "0xH{bits:04X}"),
        Type::BFLOAT => return write!(f, "0xR{bits:04X}"),
        // Converting a NaN would make it quiet.
        Type::FLOAT if single.is_nan() => f64::from_bits(bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29),
        Type::FLOAT => single.into(),
        _ => f64::from_bits(bits),
    };
    // LLVM 22 takes a decimal only if it is exact, which small multiples of 1/256 are.
    if double.abs() < 1e6 && (double * 256.0).fract() == 0.0 {
        write!(f, "{double:?}")
    } else {
        write!(f, "0x{:016X}", double.to_bits())
    }
}
