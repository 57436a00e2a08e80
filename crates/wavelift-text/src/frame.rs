//! `frameInfo`, `fixedStack` and `stack`.

use std::fmt::{self, Formatter};

use wavelift_mir::context::{Frame, SlotData, SlotKind};

use crate::cursor::Result;
use crate::names::Scope;
use crate::yaml::{Entries, Node, among, entry};

const FRAME_KEYS: &str = "isFrameAddressTaken isReturnAddressTaken hasStackMap hasPatchPoint stackSize offsetAdjustment \
    maxAlignment adjustsStack hasCalls stackProtector functionContext maxCallFrameSize cvBytesOfCalleeSavedRegisters \
    hasOpaqueSPAdjustment hasVAStart hasMustTailInVarArgFunc hasTailCall isCalleeSavedInfoValid localFrameSize \
    savePoint restorePoint";
const OBJECT_KEYS: &str = "id name type offset size alignment stack-id isImmutable isAliased callee-saved-register \
    callee-saved-restored local-offset debug-info-variable debug-info-expression debug-info-location";
/// What LLVM has for a call frame whose size is not yet known.
const UNKNOWN_SIZE: u32 = u32::MAX;

pub(crate) fn print(f: &mut Formatter<'_>, frame: &Frame, stack_size: u32, has_calls: bool) -> fmt::Result {
    writeln!(f, "frameInfo:")?;
    entry(f, 2, "stackSize", stack_size)?;
    entry(f, 2, "maxAlignment", frame.slots.values().map(|slot| slot.align).max().unwrap_or(1))?;
    entry(f, 2, "adjustsStack", has_calls)?;
    entry(f, 2, "hasCalls", has_calls)?;
    entry(f, 2, "maxCallFrameSize", frame.outgoing_bytes)?;
    entry(f, 2, "hasOpaqueSPAdjustment", frame.has_dynamic_allocas)?;
    for (key, is_fixed) in [("fixedStack", true), ("stack", false)] {
        let mut slots = frame.slots.values().filter(|slot| (slot.kind == SlotKind::Argument) == is_fixed).peekable();
        if slots.peek().is_none() {
            entry(f, 0, key, "[]")?;
            continue;
        }
        writeln!(f, "{key}:")?;
        for (id, SlotData { kind, size, align, offset }) in slots.enumerate() {
            let kind = if *kind == SlotKind::Spill { "spill-slot" } else { "default" };
            writeln!(f, "  - {{ id: {id}, type: {kind}, offset: {offset}, size: {size}, alignment: {align} }}")?;
        }
    }
    Ok(())
}

/// Reads the frame, enters its objects in `scope`, and returns its size.
pub(crate) fn parse(function: Entries, frame: &mut Frame, scope: &mut Scope) -> Result<u32> {
    let info = function.nested("frameInfo", among(FRAME_KEYS))?;
    info.read("maxAlignment", |node| if node.text()? == "0" { Ok(1) } else { node.alignment() })?;
    frame.outgoing_bytes =
        info.read("maxCallFrameSize", Node::number)?.filter(|&size| size != UNKNOWN_SIZE).unwrap_or(0);
    frame.has_dynamic_allocas |= info.read("hasOpaqueSPAdjustment", Node::boolean)?.unwrap_or(false);
    for (key, is_fixed) in [("fixedStack", true), ("stack", false)] {
        for node in function.items(key)? {
            let object = node.entries(among(OBJECT_KEYS))?;
            let kind = object.read("type", |node| match node.text()? {
                "default" => Ok(SlotKind::Variable),
                "spill-slot" => Ok(SlotKind::Spill),
                "variable-sized" if !is_fixed => {
                    frame.has_dynamic_allocas = true;
                    Ok(SlotKind::Variable)
                }
                _ => node.position.fail("expected default, spill-slot or variable-sized"),
            })?;
            let slot = frame.slots.push(SlotData {
                kind: if is_fixed { SlotKind::Argument } else { kind.unwrap_or(SlotKind::Variable) },
                size: object.read("size", Node::number)?.unwrap_or(0),
                align: object.read("alignment", Node::alignment)?.unwrap_or(1),
                offset: object.read("offset", Node::number)?.unwrap_or(0),
            });
            let id = object.required("id")?;
            if scope.slots.insert((id.number()?, is_fixed), slot).is_some() {
                return id.position.fail(format_args!("redefinition of stack object {}", id.text()?));
            }
        }
    }
    Ok(info.read("stackSize", Node::number)?.unwrap_or(0))
}
