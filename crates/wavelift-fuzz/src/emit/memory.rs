//! Addresses, loads and stores, and the code that starts a function and ends a kernel.

use wavelift_isa::Op;

use super::{Value, Writer, define, line};
use crate::program::{
    Address, Atomic, Buffer, Detour, INPUT_BYTES, Operand, Operation, REGION_BYTES, RESULT_SLOTS, ROW_BYTES, Region,
    TALLIES, Transfer, Ty,
};

impl Writer<'_> {
    /// The type of pointers into a GPU address space.
    pub(super) fn pointer(&self, space: u32) -> String {
        if self.is_host() || space == 0 { "ptr".into() } else { format!("ptr addrspace({space})") }
    }

    /// Defines `%tid`, `%group`, `%item` and the base of each region, and zeroes the regions that belong to this function.
    pub(super) fn prologue(&mut self) {
        let (global, local, private) = (self.pointer(1), self.pointer(3), self.pointer(5));
        let arrays: Vec<usize> = self.used_arrays().collect();
        self.pad_frame(0);
        for &array in &arrays {
            let (element, space) =
                (self.held(self.function.arrays[array]), if self.is_host() { "" } else { ", addrspace(5)" });
            line!(
                self,
                "%array{array} = alloca [{} x {element}], align 32{space}",
                8 * self.array_bytes(array) / element.bits()
            );
        }
        self.pad_frame(1);
        for (name, intrinsic) in [("tid", "workitem.id.x"), ("group", "workgroup.id.x")] {
            if self.is_host() {
                line!(self, "%{name} = load i32, ptr @{name}");
            } else {
                self.declarations.insert(format!("declare i32 @llvm.amdgcn.{intrinsic}()\n"));
                line!(self, "%{name} = call i32 @llvm.amdgcn.{intrinsic}()");
            }
        }
        let first = define!(self, "mul i32 %group, {}", self.program.workgroup_size);
        line!(self, "%item = add i32 {first}, %tid");
        let row = define!(self, "getelementptr [{ROW_BYTES} x i8], {global} %out, i32 %item");
        line!(self, "%row = getelementptr i8, {global} {row}, i32 {ROW_BYTES}");
        let scoped = self.scoped_arrays;
        arrays
            .iter()
            .filter(|&array| scoped >> array & 1 == 0)
            .for_each(|array| self.clear(&private, &format!("%array{array}")));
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

    fn pad_frame(&mut self, index: usize) {
        let bytes = self.function.padding[index];
        if bytes > 0 && !self.is_host() {
            line!(self, "%padding{index} = alloca [{bytes} x i8], align 4, addrspace(5)");
            line!(self, "store volatile i32 -1, ptr addrspace(5) %padding{index}");
        }
    }

    fn used_arrays(&self) -> impl Iterator<Item = usize> {
        (0..self.function.arrays.len()).filter(|&array| self.function.uses(Region::Private(array)))
    }

    pub(super) fn clear(&mut self, pointer: &str, base: &str) {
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

    /// [`place`](Self::place), for an access that is not through a buffer.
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
        if let Some(detour) = address.detour {
            let base = self.by_detour(address, detour, index, &pointer, base);
            return format!("{pointer} {base}, align {}", address.stride);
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

    fn by_detour(&mut self, address: &Address, detour: Detour, index: &Value, pointer: &str, base: String) -> String {
        let position = define!(self, "and i32 {}, {}", index.text, address.count - 1);
        let bias =
            if detour.is_opaque { define!(self, "xor i32 %zero, {}", detour.bias) } else { detour.bias.to_string() };
        let mut biased = format!("i32 {}", define!(self, "add {} i32 {position}, {bias}", detour.flags));
        if let Some(extension) = detour.extension {
            biased = format!("i64 {}", define!(self, "{extension} {biased} to i64"));
        }
        let back = i64::from(address.offset) - i64::from(detour.bias) * i64::from(address.stride);
        let mut steps = [(address.stride, biased), (1, format!("i64 {back}"))];
        steps.rotate_left(detour.is_constant_first.into());
        let step = |base, (size, count)| define!(self, "getelementptr [{size} x i8], {pointer} {base}, {count}");
        steps.into_iter().fold(base, step)
    }

    /// The start of a buffer, and the offset of an access from there.
    fn buffer_offset(&mut self, address: &Address, buffer: Buffer, index: &Value) -> (&'static str, String) {
        let position = define!(self, "and i32 {}, {}", index.text, address.count - 1);
        let scaled = define!(self, "mul nuw i32 {position}, {}", address.stride);
        let (base, start, offset) = match address.region {
            Region::Output if buffer.is_own => ("%row", scaled, address.offset),
            Region::Output => {
                let row = define!(self, "mul i32 %item, {ROW_BYTES}");
                ("%out", define!(self, "add i32 {row}, {scaled}"), address.offset + ROW_BYTES)
            }
            _ => ("%in", scaled, address.offset),
        };
        (base, define!(self, "add i32 {start}, {offset}"))
    }

    fn resource(&mut self, base: &str, buffer: Buffer) -> String {
        // Dwords of unsigned integers. RDNA also needs to be told to check the offset alone. CDNA 5 has no formats.
        let flags = match () {
            () if self.has(Op::TENSOR_LOAD_TO_LDS) => 0,
            () if self.has(Op::V_PERMLANE16_B32) => 0x3101_4000,
            () => 0x2_7000,
        };
        define!(
            self,
            "call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) {base}, i16 0, i64 {}, i32 {flags})",
            buffer.bytes
        )
    }

    /// The typed pointer and the alignment. The host sends an access beyond a buffer's end to `outside`.
    fn place(&mut self, address: &Address, index: &Value, outside: &str) -> String {
        let Some(buffer) = address.buffer else { return self.address(address, index) };
        let (base, offset) = self.buffer_offset(address, buffer, index);
        let pointer = if self.is_host() {
            let inside = define!(self, "getelementptr i8, ptr {base}, i32 {offset}");
            let fits = define!(self, "icmp ult i32 {offset}, {}", buffer.bytes);
            format!("ptr {}", define!(self, "select i1 {fits}, ptr {inside}, ptr {outside}"))
        } else {
            let resource = self.resource(base, buffer);
            let start = define!(self, "addrspacecast ptr addrspace(8) {resource} to ptr addrspace(7)");
            format!("ptr addrspace(7) {}", define!(self, "getelementptr i8, ptr addrspace(7) {start}, i32 {offset}"))
        };
        format!("{pointer}, align {}", address.stride)
    }

    /// If an intrinsic makes this access of `ty`: the type that it moves, and its arguments after the data.
    fn buffer_arguments(&mut self, address: &Address, index: &Value, ty: Ty) -> Option<(Ty, String)> {
        let buffer = address.buffer.filter(|buffer| !buffer.is_fat_pointer && !self.is_host())?;
        let moved = match ty.bits() {
            8 | 16 => Ty::int(ty.bits()),
            32 | 64 | 96 | 128 => Ty { lanes: ty.bits() / 32, ..Ty::I32 },
            _ => return None,
        };
        let (base, offset) = self.buffer_offset(address, buffer, index);
        Some((moved, format!("ptr addrspace(8) {}, i32 {offset}, i32 0, i32 0", self.resource(base, buffer))))
    }

    pub(super) fn load(&mut self, address: &Address, index: &Value, ty: Ty) -> String {
        if let Some((moved, arguments)) = self.buffer_arguments(address, index, ty) {
            let aliases = self.aliases(address, ty.bits() / 8, true);
            let data = define!(self, "call {moved} @llvm.amdgcn.raw.ptr.buffer.load({arguments}){aliases}");
            return define!(self, "bitcast {moved} {data} to {ty}");
        }
        let place = self.place(address, index, "@zeros") + &self.aliases(address, ty.bits() / 8, false);
        define!(self, "load {}{}, {place}", if address.is_volatile { "volatile " } else { "" }, self.held(ty))
    }

    pub(super) fn store(&mut self, address: &Address, index: &Value, value: &Value) {
        let value = self.with_one_nan(value);
        if let Some((moved, arguments)) = self.buffer_arguments(address, index, value.ty) {
            let data = define!(self, "bitcast {} to {moved}", self.typed(&value));
            let aliases = self.aliases(address, value.ty.bits() / 8, true);
            return line!(self, "call void @llvm.amdgcn.raw.ptr.buffer.store({moved} {data}, {arguments}){aliases}");
        }
        let place = self.place(address, index, "@sink") + &self.aliases(address, value.ty.bits() / 8, false);
        line!(self, "store {}{}, {place}", if address.is_volatile { "volatile " } else { "" }, self.typed(&value));
    }

    pub(super) fn transfer(&mut self, transfer: &Transfer, operands: &[Value]) {
        let mut argument = |address, index| {
            let place = self.address(address, index);
            let (pointer, align) = place.split_once(", ").expect("a place ends in its alignment");
            pointer.replace(" %", &format!(" {align} %"))
        };
        let (to, mut from) = (argument(&transfer.to, &operands[0]), argument(&transfer.from, &operands[1]));
        if transfer.name == "memset" {
            from = format!("i8 {}", define!(self, "trunc i32 {} to i8", operands[1].text));
        }
        let length = match transfer.has_variable_length {
            true => define!(self, "urem i32 {}, {}", operands[2].text, transfer.bytes + 1),
            false => transfer.bytes.to_string(),
        };
        line!(self, "call void @llvm.{}({to}, {from}, i32 {length}, i1 {})", transfer.name, transfer.to.is_volatile);
    }

    fn scope(&self, name: &str) -> String {
        if self.is_host() { String::new() } else { format!("syncscope(\"{name}\")") }
    }

    pub(super) fn atomic(&mut self, address: &Address, atomic: Atomic, index: &Value, value: &Value) -> String {
        let (place, Value { text, ty }) = (self.place(address, index, "@sink"), value);
        let (pointer, align) = place.split_once(", ").expect("a place ends in its alignment");
        let order = format!("{} {}", self.scope(atomic.scope), atomic.ordering);
        if atomic.name != "cmpxchg" {
            return define!(self, "atomicrmw {} {pointer}, {ty} {text} {order}, {align}", atomic.name);
        }
        // Regions start as zeros, so both outcomes are common.
        let both = define!(self, "cmpxchg {pointer}, {ty} 0, {ty} {text} {order} monotonic, {align}");
        let [old, succeeded] = [0, 1].map(|at| define!(self, "extractvalue {{ {ty}, i1 }} {both}, {at}"));
        define!(self, "select i1 {succeeded}, {ty} {text}, {ty} {old}")
    }

    pub(super) fn tally(&mut self, counter: u32, value: &Value) {
        let ((name, scalar), mut value) = (TALLIES[counter as usize], value.clone());
        let ty = Ty { scalar, lanes: 1 };
        if ty.is_float() {
            // Sums of such small integers are exact, and so the same in any order.
            value.text = define!(self, "ashr i32 {}, 29", value.text);
        }
        let (operand, global) = (self.convert(&value, ty, true), self.pointer(1));
        let place = define!(self, "getelementptr i64, {global} %out, i32 {counter}");
        // Without this promise, most processors must loop around a compare-and-swap.
        let promise = if counter.is_multiple_of(2) { ", !amdgpu.no.fine.grained.memory !{}" } else { "" };
        define!(self, "atomicrmw {name} {global} {place}, {ty} {operand} {} monotonic{promise}", self.scope("agent"));
    }

    /// Stores the kernel's results and a digest of its own regions. Those that share a slot are mixed.
    pub(super) fn store_results(&mut self) {
        let mut values: Vec<Value> =
            self.function.results.iter().map(|&result| self.operand(&Operand::Variable(result))).collect();
        let local = self.program.uses(Region::Local).then_some(Region::Local);
        for region in self
            .used_arrays()
            .filter(|array| self.scoped_arrays >> array & 1 == 0)
            .map(Region::Private)
            .chain(local)
            .collect::<Vec<_>>()
        {
            let ty = if let Region::Private(array) = region { self.function.arrays[array] } else { Ty::int(64) };
            // Four elements in all, at an index that differs between lanes.
            let (stride, index) = (ty.bits() / 8, Value { text: "%tid".into(), ty: Ty::I32 });
            let count = (REGION_BYTES / stride / 4).max(1);
            for offset in (0..REGION_BYTES).step_by((stride * count) as usize) {
                let (alternative, buffer, detour) = (None, None, None);
                let address =
                    Address { region, alternative, offset, stride, count, is_volatile: false, buffer, detour };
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

    pub(super) fn mix(&mut self, earlier: &str, next: &str) -> String {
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
