//! A kernel that sorts, parses and formats with `core`.

#![no_std]
#![feature(abi_gpu_kernel, stdarch_amdgpu)]

use core::arch::amdgpu::workitem_id_x;
use core::fmt::Write;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::amdgpu::endpgm()
}

struct Text<'a>(&'a mut [u8], usize);

impl Write for Text<'_> {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        self.0.get_mut(self.1..self.1 + text.len()).ok_or(core::fmt::Error)?.copy_from_slice(text.as_bytes());
        self.1 += text.len();
        Ok(())
    }
}

/// Each work-item sorts a few numbers, and writes a line of 64 bytes about them.
#[unsafe(no_mangle)]
pub unsafe extern "gpu-kernel" fn describe(out: *mut [u8; 64]) {
    let id = workitem_id_x();
    let mut numbers: [u32; 5] = core::array::from_fn(|index| (index as u32 + id) * 7 % 10);
    numbers.sort_unstable();
    let mean = numbers.iter().sum::<u32>() as f32 / 5.0;
    let parsed: f64 = "1.25e2".parse().unwrap();
    let line = unsafe { &mut *out.add(id as usize) };
    write!(Text(line, 0), "{numbers:?} {mean} {parsed:.1} {}", u128::MAX / 10_u128.pow(30 + id)).unwrap();
}
