//! Scheduling hints, which may stand anywhere and change no result.

use fastrand::Rng;

use super::{Machine, Writer, line};

const MASKS: [u32; 12] = [0, 1, 2, 4, 8, 0x10, 0x20, 0x40, 0x80, 0x100, 0x200, 0x40a];

impl Writer<'_> {
    /// Now and then writes a hint, or a few groups.
    pub(super) fn hint(&mut self) {
        let (Some(seed), Machine::Gpu(_)) = (self.program.hints, self.machine) else { return };
        let mut rng = Rng::with_seed(seed ^ u64::from(self.next_name));
        let calls: Vec<(&str, Vec<u32>)> = match rng.u32(..24) {
            0 => vec![("sched.barrier", vec![MASKS[rng.usize(..MASKS.len())]])],
            1 => vec![("iglp.opt", vec![rng.u32(..4)])],
            2 => (0..rng.u32(1..6))
                .map(|_| ("sched.group.barrier", vec![MASKS[rng.usize(..MASKS.len())], rng.u32(1..5), rng.u32(..2)]))
                .collect(),
            _ => return,
        };
        for (name, numbers) in calls {
            let arguments: Vec<String> = numbers.iter().map(|number| format!("i32 {number}")).collect();
            self.declarations
                .insert(format!("declare void @llvm.amdgcn.{name}({})\n", vec!["i32"; numbers.len()].join(", ")));
            line!(self, "call void @llvm.amdgcn.{name}({})", arguments.join(", "));
        }
    }
}
