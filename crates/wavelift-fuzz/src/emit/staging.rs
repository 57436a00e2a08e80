//! A software pipeline of loads straight to LDS, over a ring of buffers. Each work-item reads back its own dwords.

use wavelift_target::Features;

use super::{Machine, Value, Writer, define, line};
use crate::program::{INPUT_BYTES, Staging};

const BUFFERS: u32 = 4;
/// The dwords of a buffer: one for each work-item of the largest workgroup.
const BUFFER_DWORDS: u32 = 128;

/// The same module for LLVM 22, which has no asynchronous loads, and waits for the other kind by itself.
pub(crate) fn without_asynchrony(text: &str) -> String {
    let lines = text.lines().filter(|line| !line.contains("asyncmark"));
    lines.map(|line| line.replace(".async.lds", ".lds") + "\n").collect()
}

impl Writer<'_> {
    /// Mixes one to four dwords of the input, by `rounds`, from `start` on.
    pub(super) fn staging(&mut self, staging: Staging, start: &Value, rounds: &Value) -> String {
        let is_staged =
            matches!(self.machine, Machine::Gpu(isa) if isa.subtarget().has(Features::VMEM_TO_LDS_LOAD_INSTS));
        let [again, done, round, sum] = ["stage", "staged", "%round", "%sum"].map(|stem| self.fresh_name(stem));
        let last = define!(self, "and i32 {}, 3", rounds.text);
        if is_staged {
            (0..staging.depth).for_each(|ahead| self.request(staging, start, &ahead.to_string()));
        }
        let before = self.label.clone();
        line!(self, "br label %{again}");
        self.start_part(&again);
        line!(self, "{round} = phi i32 [ 0, %{before} ], [ {round}.next, %{again} ]");
        line!(self, "{sum} = phi i32 [ 0, %{before} ], [ {sum}.next, %{again} ]");
        let dword = if is_staged {
            let ahead = define!(self, "add i32 {round}, {}", staging.depth);
            self.request(staging, start, &ahead);
            self.wait_for_marks(staging, staging.depth * staging.marks);
            let own = self.slot(&round, "%tid");
            define!(self, "load i32, ptr addrspace(3) {own}")
        } else {
            let source = self.source(start, &round);
            define!(self, "load i32, {source}")
        };
        let mixed = self.mix(&sum, &dword);
        line!(self, "{sum}.next = add i32 {mixed}, 1");
        line!(self, "{round}.next = add i32 {round}, 1");
        let has_more = define!(self, "icmp ult i32 {round}, {last}");
        line!(self, "br i1 {has_more}, label %{again}, label %{done}");
        self.start_part(&done);
        if is_staged {
            self.wait_for_marks(staging, 0);
            // The next pipeline may be of the other kind.
            line!(self, "fence syncscope(\"workgroup\") release");
        }
        format!("{sum}.next")
    }

    fn source(&mut self, start: &Value, round: &str) -> String {
        let (global, sum) = (self.pointer(1), define!(self, "add i32 {}, {round}", start.text));
        let index = define!(self, "and i32 {sum}, {}", INPUT_BYTES / 4 - 1);
        format!("{global} {}", define!(self, "getelementptr i32, {global} %in, i32 {index}"))
    }

    fn slot(&mut self, round: &str, item: &str) -> String {
        let ty = format!("[{BUFFERS} x [{BUFFER_DWORDS} x i32]]");
        self.declarations.insert(format!("@ring = internal addrspace(3) global {ty} poison, align 4\n"));
        let buffer = define!(self, "and i32 {round}, {}", BUFFERS - 1);
        define!(self, "getelementptr {ty}, ptr addrspace(3) @ring, i32 0, i32 {buffer}, i32 {item}")
    }

    fn request(&mut self, staging: Staging, start: &Value, round: &str) {
        let first_of_wave = define!(self, "and i32 %tid, -{}", self.wave_size());
        let (from, to) = (self.source(start, round), self.slot(round, &first_of_wave));
        let name = if staging.is_async { "global.load.async.lds" } else { "global.load.lds" };
        line!(self, "call void @llvm.amdgcn.{name}({from}, ptr addrspace(3) {to}, i32 4, i32 0, i32 0)");
        for _ in (0..staging.marks).filter(|_| staging.is_async) {
            line!(self, "call void @llvm.amdgcn.asyncmark()");
        }
    }

    fn wait_for_marks(&mut self, staging: Staging, left: u32) {
        if staging.is_async {
            line!(self, "call void @llvm.amdgcn.wait.asyncmark(i16 {left})");
        }
    }
}
