//! What ockl's `__ockl_grid_sync` and `__ockl_multi_grid_sync` need of a cooperative launch.

use wavelift_machine::{Fault, GlobalMemory, WAVE_SYNC, WAVE_SYNC_BYTES, fixed_address};
use wavelift_object::metadata::ValueKind;
use wavelift_target::Features;

use crate::error::Error;
use crate::plan::Plan;

/// The library counts arrivals in 16 bits.
pub const MAX_WORKGROUPS: u64 = 0xffff;
/// ockl's `mg_info`, then the `mg_sync` that all grids share.
const INFO: u64 = fixed_address(6, 64);
const INFO_BYTES: u64 = 48;
/// The fields of `mg_info` that a grid sync reaches: its counter, and the number of workgroups.
const SYNC_FIELDS: [u64; 2] = [32, 40];

pub fn prepare(plan: &mut Plan, memory: &mut GlobalMemory) -> Result<(), Error> {
    let workgroups = plan.geometry.workgroup_count();
    // As in CLR, a launch for one device has no multi-grid, rather than one of a single grid.
    let (all_grids, grids, work_items) = match plan.launch.multi_device {
        true => (INFO + INFO_BYTES, 1, plan.geometry.grid.map(u64::from).iter().product()),
        false => (0, 0, 0),
    };
    let words = [all_grids, grids << 32, 0, work_items, 0, workgroups, 0].map(u64::to_le_bytes);
    memory.allocate_at("the grid's barrier".to_owned(), INFO, size_of_val(&words) as u64)?;
    plan.addresses.grid_sync = INFO;
    memory.write(INFO, words.as_flattened())?;
    if plan.machine.subtarget.has(Features::GWS) {
        memory.allocate_at("global wave sync".to_owned(), WAVE_SYNC, WAVE_SYNC_BYTES)?;
        plan.addresses.wave_sync = WAVE_SYNC;
        // CLR's `gwsInit` kernel sets up the first resource for one wave of each workgroup.
        memory.fill(WAVE_SYNC, &[0], WAVE_SYNC_BYTES)?;
        memory.write(WAVE_SYNC, &(workgroups - 1).to_le_bytes())?;
    }
    Ok(())
}

/// Any other launch has a null `mg_info`, which is how `grid.is_valid()` tells. So a grid sync is a null access there.
pub fn explain(plan: &Plan, fault: &mut Fault) {
    let is_at = |field: &u64| fault.cause.contains("4-byte") && fault.cause.contains(&format!("address {field:#x} "));
    if !plan.launch.cooperative && plan.kernel.lists(ValueKind::HiddenMultigridSyncArg) && SYNC_FIELDS.iter().any(is_at)
    {
        fault.cause.push_str("; a grid sync makes this access unless the launch is cooperative, and this one is not");
    }
}
