//! The block of one function: its values, blocks, locations, attachments and parameter names.

use cranelift_entity::EntityRef;

use super::stream::{BlockRef, Entry, Record};
use super::{Reader, Result, Slot, block, item, malformed, string};
use crate::{Block, Body, Constant, Global, Inst, Instruction, Md, Op, Type, Value, ValueKind};

/// A body being read.
pub(super) struct Function {
    pub(super) body: Body,
    /// The number of the first parameter.
    first_value: usize,
    block_count: u64,
    is_in_block: bool,
    /// The instruction that each record became, for attachments.
    insts: Vec<Inst>,
    /// The numbers of values used before their definition. Operands name them as arguments past the real ones.
    forwards: Vec<u32>,
    last_location: Md,
    /// The tag and the operands of each bundle of the next call.
    pub(super) bundles: Vec<(u64, Vec<u64>)>,
    pub(super) values: Vec<Value>,
}

impl Function {
    pub(super) fn block(&self, number: u64) -> Result<Block> {
        if number < self.block_count {
            Ok(Block::new(number as usize))
        } else {
            Err(malformed("a block does not exist"))
        }
    }

    pub(super) fn forward(&mut self, number: u32) -> Value {
        self.forwards.push(number);
        Value::arg((self.body.params().len() + self.forwards.len() - 1) as u32)
    }

    /// Starts a block, unless one is still open.
    #[inline]
    pub(super) fn enter_block(&mut self) {
        if !std::mem::replace(&mut self.is_in_block, true) {
            self.body.start_block();
        }
    }

    fn push(&mut self, instruction: Instruction) -> Inst {
        self.enter_block();
        self.is_in_block = !instruction.op.is_terminator();
        self.body.push(instruction)
    }
}

impl Reader<'_> {
    pub(super) fn body(&mut self, global: Global, block: BlockRef) -> Result<()> {
        let marks = (self.values.len(), self.constants.mark(), self.nodes.mark());
        let result = self.function_block(global, block);
        self.values.truncate(marks.0);
        self.constants.release(marks.1);
        self.nodes.release(marks.2);
        let body = result?;
        if let Some(function) = self.module[global].function_mut() {
            function.body = Some(body);
        }
        Ok(())
    }

    fn function_block(&mut self, global: Global, block: BlockRef) -> Result<Body> {
        let params = self.module.types.params(self.module[global].ty);
        let mut function = Function {
            body: Body::new(params),
            first_value: self.values.len(),
            block_count: 0,
            is_in_block: false,
            insts: Vec::new(),
            forwards: Vec::new(),
            last_location: Md::NULL,
            bundles: Vec::new(),
            values: Vec::new(),
        };
        self.values.extend((0..).zip(params).map(|(index, &ty)| Slot::Value(Value::arg(index), ty)));
        if let Some(kernel) = self.module[global].function_mut().filter(|function| function.is_kernel()) {
            kernel.param_names = vec![Box::default(); function.body.params().len()];
        }
        let (mut cursor, mut record) = (self.stream.enter(block), Record::default());
        function.body.reserve(cursor.remaining() / 80);
        while let Some(entry) = cursor.next(&mut record)? {
            match entry {
                Entry::Record => self.function_record(&mut function, &record)?,
                Entry::Block(inner) => match inner.id {
                    block::CONSTANTS => self.constants_block(inner)?,
                    block::METADATA => self.metadata_block(inner)?,
                    block::ATTACHMENTS => self.attachments_block(global, &mut function, inner)?,
                    block::VALUE_NAMES => self.param_names(global, function.first_value, inner)?,
                    _ => {}
                },
            }
        }
        if function.is_in_block || function.body.block_count() as u64 != function.block_count {
            return Err(malformed("a function has the wrong number of blocks"));
        }
        self.build_nodes()?;
        self.resolve_forwards(function)
    }

    fn function_record(&mut self, function: &mut Function, record: &Record<'_>) -> Result<()> {
        const DECLARE_BLOCKS: u64 = 1;
        const INVOKE: u64 = 13;
        const SAME_LOCATION: u64 = 33;
        const LOCATION: u64 = 35;
        const BUNDLE: u64 = 55;
        match record.code {
            DECLARE_BLOCKS if function.insts.is_empty() => function.block_count = record.get(0)?.min(u32::MAX.into()),
            SAME_LOCATION | LOCATION => {
                if record.code == LOCATION {
                    let location = self.location(record.get(0)?, record.get(1)?, record.get(2)?, record.optional(3))?;
                    function.last_location = self.module.metadata.add(location);
                }
                function
                    .insts
                    .last()
                    .into_iter()
                    .for_each(|&inst| function.body[inst].location = function.last_location);
            }
            BUNDLE => function.bundles.push((record.get(0)?, record.tail(1).to_vec())),
            // The users of block addresses, and debug records.
            60..=66 => {}
            _ => {
                let instruction = self.instruction(function, record)?;
                let inst = function.push(instruction);
                function.insts.push(inst);
                if instruction.ty != Type::VOID {
                    self.values.push(Slot::Value(inst.into(), instruction.ty));
                }
                // As in text, the edge to the landing pad stays and is never taken.
                if record.code == INVOKE {
                    let condition = self.module.constants.intern(Type::I1, Constant::Int(1)).into();
                    let targets = [function.block(record.get(2)?)?, function.block(record.get(3)?)?];
                    function.push(Instruction::new(Op::CondBr { condition, targets }, Type::VOID));
                }
            }
        }
        Ok(())
    }

    /// A record holds pairs of kinds and nodes, after the number of an instruction unless they are the function's.
    fn attachments_block(&mut self, global: Global, function: &mut Function, block: BlockRef) -> Result<()> {
        let (mut cursor, mut record) = (self.stream.enter(block), Record::default());
        while cursor.next_record(&mut record)? {
            if record.operands.len() % 2 == 1 {
                let inst = *item(&function.insts, record.get(0)?, "instruction")?;
                function.body[inst].attachments = self.attachments(record.tail(1), false)?.0;
                continue;
            }
            let (attachments, location) = self.attachments(&record.operands, true)?;
            self.module[global].attachments = attachments;
            self.module[global].function_mut().into_iter().for_each(|function| function.location = location);
        }
        Ok(())
    }

    fn param_names(&mut self, global: Global, first_value: usize, block: BlockRef) -> Result<()> {
        const VALUE_NAME: u64 = 1;
        let Some(kernel) = self.module[global].function_mut().filter(|function| function.is_kernel()) else {
            return Ok(());
        };
        let (mut cursor, mut record) = (self.stream.enter(block), Record::default());
        while cursor.next_record(&mut record)? {
            let index = usize::try_from(record.get(0)?.wrapping_sub(first_value as u64)).unwrap_or(usize::MAX);
            if let Some(name) = kernel.param_names.get_mut(index).filter(|_| record.code == VALUE_NAME) {
                *name = string(record.tail(1))?.into();
            }
        }
        Ok(())
    }

    fn resolve_forwards(&mut self, mut function: Function) -> Result<Body> {
        let resolve = |&number: &u32| self.operand_value(number.into());
        let resolved = function.forwards.iter().map(resolve).collect::<Result<Vec<_>>>()?;
        let param_count = function.body.params().len() as u32;
        for inst in function.body.insts().filter(|_| !resolved.is_empty()) {
            function.body.map_operands(inst, |value| match value.kind() {
                ValueKind::Arg(index) if index >= param_count => resolved[(index - param_count) as usize],
                _ => value,
            });
        }
        Ok(function.body)
    }

    fn operand_value(&mut self, number: u64) -> Result<Value> {
        self.value(number).map(|(value, _)| value)
    }
}
