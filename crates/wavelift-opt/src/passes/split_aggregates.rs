//! Replaces each phi of a struct or array with phis of its members.
//!
//! Triton carries a whole tensor through a loop as one struct, of which little may be used or vary. Members of 8 or 16
//! bits that come out of vectors get one phi for each dword, so that they stay packed. The new phis draw on the
//! function's budget. Cost: linear in the code that results.

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Block, Constant, Inst, Op, Type, Value};

use crate::function::{Function, Phi, Values};

/// A larger aggregate is in no processor's registers.
const MAX_MEMBERS: u64 = 2048;

pub(crate) fn split_aggregates(f: &mut Function<'_>) -> bool {
    // Where in `members` those of each phi start.
    let (mut starts, mut members) = (SecondaryMap::<Inst, Option<u32>>::new(), Vec::new());
    for block in f.blocks.keys() {
        let phis = f.phis(block);
        let (mut new_phis, mut after_phis) = (Vec::new(), Vec::new());
        for &phi in &phis {
            if is_affordable(f, phi) {
                starts[phi.0] = Some(members.len() as u32);
                let own = split(f, phi, &mut new_phis, &mut after_phis);
                let whole = rebuild(f, f[phi.0].ty, &own, &mut after_phis);
                f.replace(phi.0, whole);
                members.extend(own);
            } else {
                new_phis.push(phi.0);
            }
        }
        if !after_phis.is_empty() {
            f.blocks[block].splice(..phis.len(), new_phis.into_iter().chain(after_phis));
        }
    }
    if members.is_empty() {
        return false;
    }
    for block in f.blocks.keys() {
        for inst in f.reopen(block) {
            if let Op::ExtractValue { aggregate, indices } = f[inst].op
                && let (Some(start), &[index]) = (aggregate.as_inst().and_then(|it| starts[it]), &f.code[indices])
            {
                f.replace(inst, members[(start + index) as usize]);
            } else {
                f.keep(inst);
            }
        }
    }
    f.apply_replacements();
    true
}

/// Whether a phi is an aggregate's and the budget, which is then charged, allows for its members.
fn is_affordable(f: &mut Function<'_>, (phi, values, _): Phi) -> bool {
    let (types, ty) = (&f.module.types, f[phi].ty);
    if !types.is_aggregate(ty) || !(1..=MAX_MEMBERS).contains(&types.member_count(ty)) {
        return false;
    }
    let rest = f.budget.phis.checked_sub(types.member_count(ty) as usize * values.len());
    rest.inspect(|&rest| f.budget.phis = rest).is_some()
}

/// The values that stand for the members of a phi.
fn split(f: &mut Function<'_>, phi: Phi, new_phis: &mut Vec<Inst>, after_phis: &mut Vec<Inst>) -> Vec<Value> {
    let sources = f.code[phi.2].to_vec();
    f.at(phi.0);
    let inputs: Vec<Vec<Value>> =
        sources.iter().enumerate().map(|(entry, &source)| members_of(f, f.code[phi.1][entry], source)).collect();
    let mut members = Vec::with_capacity(inputs[0].len());
    while let Some(&first) = inputs[0].get(members.len()) {
        let (at, ty) = (members.len(), f.type_of(first));
        let Some(count) = packed_count(f, &inputs, at, ty) else {
            let values: Values = inputs.iter().map(|input| input[at]).collect();
            let phi = f.create_phi(ty, &values, &sources);
            new_phis.push(phi);
            members.push(phi.into());
            continue;
        };
        let dword = f.module.types.vector(ty, count as u32);
        let pack = |(input, &source): (&Vec<Value>, _)| vector_of(f, dword, &input[at..at + count], source);
        let values: Values = inputs.iter().zip(&sources).map(pack).collect();
        let phi = f.create_phi(dword, &values, &sources);
        new_phis.push(phi);
        for lane in 0..count {
            let index = f.int(Type::I32, lane as i64);
            let member = f.create(Op::ExtractElement { vector: phi.into(), index }, ty);
            after_phis.push(member);
            members.push(member.into());
        }
    }
    members
}

/// How many members from `at` on fill a dword, if they are several and no input computes them one by one.
fn packed_count(f: &Function<'_>, inputs: &[Vec<Value>], at: usize, ty: Type) -> Option<usize> {
    let count = match ty {
        Type::I8 => 4,
        Type::I16 | Type::HALF | Type::BFLOAT => 2,
        _ => return None,
    };
    let is_packed = |&member: &Value| {
        f.type_of(member) == ty
            && match f.op(member) {
                Some(Op::ExtractElement { vector, .. }) => f.module.types.member_count(f.type_of(vector)) > 1,
                other => matches!(other, None | Some(Op::ExtractValue { .. })),
            }
    };
    inputs.iter().all(|input| input.get(at..at + count).is_some_and(|run| run.iter().all(is_packed))).then_some(count)
}

/// The members of an aggregate, at the end of `block`.
fn members_of(f: &mut Function<'_>, mut aggregate: Value, block: Block) -> Vec<Value> {
    let ty = f.type_of(aggregate);
    let mut inserted = vec![None; f.module.types.member_count(ty) as usize];
    for _ in 0..inserted.len() {
        let Some(Op::InsertValue { aggregate: below, element, indices }) = f.op(aggregate) else { break };
        let &[index] = &f.code[indices] else { break };
        inserted[index as usize].get_or_insert(element);
        aggregate = below;
    }
    let mut extract = |index: u32| {
        let member = f.module.types.member(ty, index.into()).unwrap_or(ty);
        if let Some(constant) = aggregate.as_const().and_then(|whole| f.constant_member(whole, index.into(), member)) {
            return constant.into();
        }
        let indices = f.code.add_numbers(&[index]);
        f.emit_at_end(block, Op::ExtractValue { aggregate, indices }, member)
    };
    (0..).zip(inserted).map(|(index, member)| member.unwrap_or_else(|| extract(index))).collect()
}

fn vector_of(f: &mut Function<'_>, ty: Type, elements: &[Value], block: Block) -> Value {
    (0..).zip(elements).fold(f.intern(ty, Constant::Poison), |vector, (lane, &element)| {
        let index = f.int(Type::I32, lane);
        f.emit_at_end(block, Op::InsertElement { vector, element, index }, ty)
    })
}

/// The aggregate again, for any user that needs it whole.
fn rebuild(f: &mut Function<'_>, ty: Type, members: &[Value], insts: &mut Vec<Inst>) -> Value {
    (0..).zip(members).fold(f.intern(ty, Constant::Poison), |aggregate, (index, &element)| {
        let indices = f.code.add_numbers(&[index]);
        let inst = f.create(Op::InsertValue { aggregate, element, indices }, ty);
        insts.push(inst);
        inst.into()
    })
}
