//! Replacing values.

use cranelift_entity::EntityRef;

use crate::{Function, Value};

/// Values that stand for others, to be put in their place in one sweep.
pub(crate) struct Replacements {
    /// Empty until the first replacement; [`Value::NONE`] for a value that stays.
    replaced_by: Vec<Value>,
    value_count: usize,
}

impl Replacements {
    pub fn new(function: &Function) -> Self {
        Self { replaced_by: Vec::new(), value_count: function.insts.len() }
    }

    pub fn replace(&mut self, old: Value, new: Value) {
        if self.replaced_by.len() <= old.index() {
            self.replaced_by.resize(self.value_count.max(2 * old.index()), Value::NONE);
        }
        self.replaced_by[old.index()] = self.resolve(new);
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(&next) = self.replaced_by.get(value.index()).filter(|&&next| next != Value::NONE) {
            value = next;
        }
        value
    }

    pub fn apply(self, function: &mut Function) {
        if !self.replaced_by.is_empty() {
            function.operands.iter_mut().for_each(|operand| *operand = self.resolve(*operand));
            function.blocks.values_mut().for_each(|block| block.exit.map_values(|value| self.resolve(value)));
        }
    }
}
