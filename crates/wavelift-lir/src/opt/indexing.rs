//! Turns into selects each [`Op::Pick`] and [`Op::Put`] that indexed registers cannot do, or would do worse.
//!
//! Needs: uniformity. Guarantees: no index that is left is divergent. Cost: linear.

use smallvec::SmallVec;

use super::Editor;
use crate::uniformity::Level;
use crate::{Op, Value};

/// Returns whether there was one.
pub(crate) fn expand_indexing(editor: &mut Editor<'_>) -> bool {
    let mut has_changed = false;
    for block in editor.builder.blocks.keys() {
        if !editor.builder.blocks[block].insts.iter().any(|&value| wants_selects(editor, value)) {
            continue;
        }
        has_changed = true;
        for value in editor.reopen(block) {
            let inst = editor.builder[value];
            let is_expanded = wants_selects(editor, value);
            let is_part = |&operand: &Value| editor.replacements.resolve(operand) != operand;
            // A dword of an expanded tuple is one of the selects, so that the tuple need never exist.
            let is_of_expanded =
                matches!(inst.op, Op::Extract(_)) && editor.builder.operands(value).iter().any(is_part);
            if !is_expanded && !is_of_expanded {
                editor.keep(value);
                continue;
            }
            let operands: SmallVec<[Value; 3]> =
                editor.builder.operands(value).iter().map(|&operand| editor.replacements.resolve(operand)).collect();
            editor.builder.set_origin(inst.origin);
            let new = match is_expanded {
                true => editor.builder.index_by_selects(value, &operands),
                false => editor.builder.emit(inst.op, inst.ty, &operands),
            };
            editor.replacements.replace(value, new);
        }
    }
    has_changed
}

fn wants_selects(editor: &Editor<'_>, value: Value) -> bool {
    let level = |index: usize| editor.uniformity[editor.builder.operands(value)[index]];
    match editor.builder[value].op {
        // What is in SGPRs is better chosen there.
        Op::Pick => level(1) == Level::Divergent || level(0) == Level::Scalar,
        Op::Put => level(1) == Level::Divergent,
        _ => false,
    }
}
