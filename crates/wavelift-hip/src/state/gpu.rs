//! The one device: which GPU it is, its limits, and changes to its memory map.

use std::num::NonZeroU16;

use wavelift_runtime::{Buffer, Device, MAX_REGION_BYTES, Region};
use wavelift_target::{Setting, TargetId};

use super::{Hip, State};
use crate::abi::{Address, Error, Status};
use crate::boundary::Pages;

/// How much memory the device has.
pub const MEMORY_BYTES: u64 = MAX_REGION_BYTES;

/// A change to the memory map. It waits while a kernel has the device.
pub enum Change {
    Map(Region),
    Place {
        name: String,
        address: Address,
        size: u64,
    },
    /// The pages last until the device has let go of them.
    Free(Address, Option<Pages>),
}

pub struct Gpu {
    /// Why there is no device.
    pub refusal: Option<String>,
    target: Option<TargetId>,
    /// `None` until the target is known, and while a kernel's thread has it.
    pub(super) device: Option<Device>,
    changes: Vec<Change>,
    pub stack_size: u32,
    pub heap_size: u64,
    pub flags: u32,
}

impl Default for Gpu {
    /// The limits are HIP's defaults.
    fn default() -> Self {
        let (refusal, target, device, changes, flags) = Default::default();
        Self { refusal, target, device, changes, stack_size: 1024, heap_size: 8 << 20, flags }
    }
}

impl Gpu {
    /// Whether `address` is in an allocation that the device does not have yet.
    pub(super) fn is_yet_to_place(&self, at: Address) -> bool {
        let holds =
            |change: &Change| matches!(*change, Change::Place { address, size, .. } if at.wrapping_sub(address) < size);
        self.changes.iter().any(holds)
    }

    pub fn reset_limits(&mut self) {
        Self { stack_size: self.stack_size, heap_size: self.heap_size, flags: self.flags, .. } = Self::default();
    }

    pub fn is_active(&self) -> bool {
        self.target.is_some()
    }
}

/// ROCr goes by the first of these lists, and CLR by the second or else the third. A list ends at its first entry that
/// is not a device.
fn variable_that_hides() -> Option<&'static str> {
    let list = |variable| Some((variable, std::env::var(variable).ok().filter(|list| !list.is_empty())?));
    let lists = [list("ROCR_VISIBLE_DEVICES"), list("HIP_VISIBLE_DEVICES").or_else(|| list("CUDA_VISIBLE_DEVICES"))];
    lists.into_iter().flatten().find(|(_, list)| list.split(',').next() != Some("0")).map(|(variable, _)| variable)
}

impl State {
    /// What the target ID leaves open is as on a machine that nobody has set up otherwise.
    fn choose_target(&self) -> Result<TargetId, String> {
        let mut target = match self.settings.device.or_else(|| self.code.first_target()) {
            Some(target) => target,
            None => "gfx942".parse::<TargetId>().map_err(|error| error.to_string())?,
        };
        if target.sramecc == Setting::Any {
            target.sramecc = Setting::On;
        }
        if target.xnack == Setting::Any {
            let is_asked_for = std::env::var_os("HSA_XNACK").is_some_and(|value| value == "1");
            target.xnack = if is_asked_for { Setting::On } else { Setting::Off };
        }
        Ok(target)
    }

    pub fn compute_units(&self) -> u32 {
        self.settings.compute_units.map_or(4, NonZeroU16::get).into()
    }

    pub fn stack_size(&self) -> u32 {
        self.gpu.stack_size.max(self.settings.stack_size.unwrap_or(0))
    }

    /// The device, unless a kernel has it.
    pub(super) fn idle_device(&mut self) -> Option<&mut Device> {
        self.gpu.device.as_mut().filter(|_| self.queue.kernel.is_none())
    }

    pub fn change(&mut self, change: Change) {
        self.gpu.changes.push(change);
        self.apply_changes();
    }

    pub(super) fn apply_changes(&mut self) {
        if self.idle_device().is_none() {
            return;
        }
        for change in std::mem::take(&mut self.gpu.changes) {
            let Some(device) = self.idle_device() else { return };
            let outcome = match change {
                Change::Map(region) => device.map(region).map(drop),
                Change::Place { name, address, size } => device.allocate_unwritten_at(&name, address, size).map(drop),
                Change::Free(address, _pages) => device.free(Buffer { address }),
            };
            if let Err(error) = outcome {
                self.fail(Error::OutOfMemory, &error.to_string());
            }
        }
    }
}

impl Hip {
    /// Starts the device. That is left until a call needs it, when the program has registered its code.
    pub fn target(&mut self) -> Status<TargetId> {
        if self.gpu.target.is_none() && self.gpu.refusal.is_none() {
            if let Some(variable) = variable_that_hides() {
                return Err(
                    self.refuse(Error::NoDevice, format_args!("{variable} hides the device, which is number 0"))
                );
            }
            match self.choose_target().and_then(|target| Device::new(target).map_err(|error| error.to_string())) {
                Ok(mut device) => {
                    super::executor::connect(&mut device, &self.settings);
                    self.gpu.target = device.target();
                    self.gpu.device = Some(device);
                    self.apply_changes();
                }
                Err(reason) => self.gpu.refusal = Some(reason),
            }
        }
        if let Some(reason) = self.gpu.refusal.clone() {
            self.fail(Error::NoDevice, &reason);
        }
        self.gpu.target.ok_or(Error::NoDevice)
    }

    /// Starts the device, and fails if it has faulted.
    pub fn ready(&mut self) -> Status {
        self.target()?;
        self.check_health()
    }

    /// For a parameter that names a device.
    pub fn ordinal(&mut self, device: i32) -> Status<TargetId> {
        let target = self.target()?;
        if device == 0 { Ok(target) } else { Err(Error::InvalidDevice) }
    }

    /// Waits until no kernel has the device.
    pub fn device(&mut self) -> Status<&mut Device> {
        self.target()?;
        self.wait_until(|state| state.queue.kernel.is_none())?;
        self.idle_device().ok_or(Error::NotInitialized)
    }
}
