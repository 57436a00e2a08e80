//! Addresses, loads and stores, and the code that starts a function and ends a kernel.

use super::{Value, Writer, define, line};
use crate::program::{Address, INPUT_BYTES, Operand, Operation, REGION_BYTES, RESULT_SLOTS, ROW_BYTES, Region, Ty};

/// The operation of each shared counter.
const TALLIES: [&str; 8] = ["add", "add", "add", "sub", "xor", "or", "umax", "min"];

impl Writer<'_> {
    /// The type of pointers into a GPU address space.
    pub(super) fn pointer(&self, space: u32) -> String {
        if self.is_host() || space == 0 { "ptr".into() } else { format!("ptr addrspace({space})") }
    }

    /// Defines `%tid`, `%group` and the base of each region, and zeroes the regions that belong to this function.
    pub(super) fn prologue(&mut self) {
        let (global, local, private) = (self.pointer(1), self.pointer(3), self.pointer(5));
        let arrays: Vec<usize> = self.used_arrays().collect();
        for &array in &arrays {
            let (element, space) =
                (self.held(self.function.arrays[array]), if self.is_host() { "" } else { ", addrspace(5)" });
            line!(self, "%array{array} = alloca [{} x {element}], align 32{space}", 8 * REGION_BYTES / element.bits());
        }
        for (name, intrinsic) in [("tid", "workitem.id.x"), ("group", "workgroup.id.x")] {
            if self.is_host() {
                line!(self, "%{name} = load i32, ptr @{name}");
            } else {
                self.declarations.insert(format!("declare i32 @llvm.amdgcn.{intrinsic}()\n"));
                line!(self, "%{name} = call i32 @llvm.amdgcn.{intrinsic}()");
            }
        }
        let first = define!(self, "mul i32 %group, {}", self.program.workgroup_size);
        let item = define!(self, "add i32 {first}, %tid");
        let row = define!(self, "getelementptr [{ROW_BYTES} x i8], {global} %out, i32 {item}");
        line!(self, "%row = getelementptr i8, {global} {row}, i32 {ROW_BYTES}");
        arrays.iter().for_each(|array| self.clear(&private, &format!("%array{array}")));
        if self.program.uses(Region::Local) {
            line!(self, "%slice = getelementptr [{REGION_BYTES} x i8], {local} @local, i32 %tid");
            if self.is_kernel {
                self.clear(&local, "%slice");
            }
        }
        if self.is_kernel && !self.is_host() && self.program.uses(Region::Table) {
            self.fill_table();
        }
    }

    fn used_arrays(&self) -> impl Iterator<Item = usize> {
        (0..self.function.arrays.len()).filter(|&array| self.function.uses(Region::Private(array)))
    }

    fn clear(&mut self, pointer: &str, base: &str) {
        let space = pointer.chars().find(char::is_ascii_digit).unwrap_or('0');
        self.declarations.insert(format!("declare void @llvm.memset.p{space}.i32({pointer}, i8, i32, i1)\n"));
        line!(
            self,
            "call void @llvm.memset.p{space}.i32({pointer} align 32 {base}, i8 0, i32 {REGION_BYTES}, i1 false)"
        );
    }

    /// The work-items copy the input to LDS together, and then meet at a barrier.
    fn fill_table(&mut self) {
        let (before, chunks, size) = (self.label.clone(), INPUT_BYTES / 4, self.program.workgroup_size);
        line!(self, "br label %fill");
        self.start_part("fill");
        line!(self, "%chunk = phi i32 [ %tid, %{before} ], [ %chunk.next, %fill ]");
        let from = define!(self, "getelementptr i32, ptr addrspace(1) %in, i32 %chunk");
        let to = define!(self, "getelementptr i32, ptr addrspace(3) @table, i32 %chunk");
        let word = define!(self, "load i32, ptr addrspace(1) {from}");
        line!(self, "store i32 {word}, ptr addrspace(3) {to}");
        line!(self, "%chunk.next = add i32 %chunk, {size}");
        let has_more = define!(self, "icmp ult i32 %chunk.next, {chunks}");
        line!(self, "br i1 {has_more}, label %fill, label %filled");
        self.start_part("filled");
        self.declarations.insert("declare void @llvm.amdgcn.s.barrier()\n".into());
        line!(self, "fence syncscope(\"workgroup\") release");
        line!(self, "call void @llvm.amdgcn.s.barrier()");
        line!(self, "fence syncscope(\"workgroup\") acquire");
    }

    /// The pointer type and the start of a region.
    fn base(&self, region: Region) -> (String, String) {
        match region {
            Region::Table if !self.is_host() => (self.pointer(3), "@table".into()),
            Region::Input | Region::Table => (self.pointer(1), "%in".into()),
            Region::Output => (self.pointer(1), "%row".into()),
            Region::Local => (self.pointer(3), "%slice".into()),
            Region::Private(array) => (self.pointer(5), format!("%array{array}")),
        }
    }

    /// The typed pointer and the alignment, as a load or store ends.
    fn address(&mut self, address: &Address, index: &Value) -> String {
        let (mut pointer, mut base) = self.base(address.region);
        if let Some(alternative) = address.alternative {
            let [first, second] = [address.region, alternative].map(|region| match self.base(region) {
                (_, base) if self.is_host() => base,
                (pointer, base) => define!(self, "addrspacecast {pointer} {base} to ptr"),
            });
            let is_negative = define!(self, "icmp slt i32 {}, 0", index.text);
            (pointer, base) = ("ptr".into(), define!(self, "select i1 {is_negative}, ptr {second}, ptr {first}"));
        }
        if address.count > 1 {
            let mut position = format!("i32 {}", define!(self, "and i32 {}, {}", index.text, address.count - 1));
            // Front ends extend an index to the pointer's width themselves, or leave it to the back end.
            if address.offset.is_multiple_of(8) && !pointer.contains(['3', '5']) {
                position = format!("i64 {}", define!(self, "zext {position} to i64"));
            }
            base = define!(self, "getelementptr inbounds [{} x i8], {pointer} {base}, {position}", address.stride);
        }
        if address.offset > 0 {
            base = define!(self, "getelementptr inbounds i8, {pointer} {base}, i32 {}", address.offset);
        }
        format!("{pointer} {base}, align {}", address.stride)
    }

    pub(super) fn load(&mut self, address: &Address, index: &Value, ty: Ty) -> String {
        let place = self.address(address, index);
        define!(self, "load {}{}, {place}", if address.is_volatile { "volatile " } else { "" }, self.held(ty))
    }

    pub(super) fn store(&mut self, address: &Address, index: &Value, value: &Value) {
        let (place, value) = (self.address(address, index), self.with_one_nan(value));
        line!(self, "store {}{}, {place}", if address.is_volatile { "volatile " } else { "" }, self.typed(&value));
    }

    pub(super) fn tally(&mut self, counter: u32, value: &Value) {
        let (global, scope) = (self.pointer(1), if self.is_host() { "" } else { " syncscope(\"agent\")" });
        let place = define!(self, "getelementptr i32, {global} %out, i32 {counter}");
        define!(self, "atomicrmw {} {global} {place}, i32 {}{scope} monotonic", TALLIES[counter as usize], value.text);
    }

    /// Stores the kernel's results and a digest of its own regions. Those that share a slot are mixed.
    pub(super) fn store_results(&mut self) {
        let mut values: Vec<Value> =
            self.function.results.iter().map(|&result| self.operand(&Operand::Variable(result))).collect();
        let local = self.program.uses(Region::Local).then_some(Region::Local);
        for region in self.used_arrays().map(Region::Private).chain(local).collect::<Vec<_>>() {
            let ty = if let Region::Private(array) = region { self.function.arrays[array] } else { Ty::int(64) };
            // Four elements in all, at an index that differs between lanes.
            let (stride, index) = (ty.bits() / 8, Value { text: "%tid".into(), ty: Ty::I32 });
            let count = (REGION_BYTES / stride / 4).max(1);
            for offset in (0..REGION_BYTES).step_by((stride * count) as usize) {
                let address = Address { region, alternative: None, offset, stride, count, is_volatile: false };
                values.push(Value { text: self.load(&address, &index, ty), ty });
            }
        }
        let mut slots: Vec<String> = Vec::new();
        for (index, value) in values.iter().enumerate() {
            let digest = self.digest(value);
            match slots.get(index % RESULT_SLOTS as usize).cloned() {
                Some(earlier) => slots[index % RESULT_SLOTS as usize] = self.mix(&earlier, &digest),
                None => slots.push(digest),
            }
        }
        for (slot, digest) in (0..).zip(slots) {
            let place =
                define!(self, "getelementptr inbounds i8, {} %row, i32 {}", self.pointer(1), REGION_BYTES + 4 * slot);
            line!(self, "store i32 {digest}, {} {place}", self.pointer(1));
        }
    }

    fn mix(&mut self, earlier: &str, next: &str) -> String {
        let scaled = define!(self, "mul i32 {earlier}, 31");
        define!(self, "add i32 {scaled}, {next}")
    }

    /// An `i32` that depends on every bit of `value`.
    fn digest(&mut self, value: &Value) -> String {
        let whole = Ty::int(value.ty.bits());
        let bits = self.operation(&Operation::Bitcast, std::slice::from_ref(value), whole);
        let mut digest = self.convert(&Value { text: bits.clone(), ty: whole }, Ty::I32, false);
        for shift in (32..whole.bits()).step_by(32) {
            let high = Value { text: define!(self, "lshr {whole} {bits}, {shift}"), ty: whole };
            let word = self.convert(&high, Ty::I32, false);
            digest = self.mix(&digest, &word);
        }
        digest
    }
}
