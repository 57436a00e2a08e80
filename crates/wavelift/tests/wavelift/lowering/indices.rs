//! Indices are taken apart only as far as their promises allow: random sums near the edges of overflow, as addresses.

use std::fmt::Write;

use fastrand::Rng;

use super::harness::{Program, compile};

const EDGES: [u32; 5] = [0, 1 << 29, 1 << 30, 1 << 31, 3 << 30];

/// The body of a kernel and its input, with every promise that this input keeps.
struct Kernel {
    random: Rng,
    text: String,
    input: Vec<u32>,
}

impl Kernel {
    fn define(&mut self, instruction: &str) -> String {
        let name = format!("%v{}", self.text.len());
        writeln!(self.text, "{name} = {instruction}").unwrap();
        name
    }

    fn variable(&mut self) -> (String, u32) {
        let value = self.random.choice(EDGES).unwrap().wrapping_add_signed(self.random.i32(-6..6));
        let address = self.define(&format!("getelementptr i32, ptr addrspace(1) %in, i32 {}", self.input.len()));
        self.input.push(value);
        (self.define(&format!("load i32, ptr addrspace(1) {address}")), value)
    }

    fn expression(&mut self, depth: u32) -> (String, u32) {
        let Some(depth) = depth.checked_sub(1).filter(|_| self.random.u8(..8) != 0) else { return self.variable() };
        let (left, a) = self.expression(depth);
        let op = self.random.choice(["add", "add", "add", "mul", "shl"]).unwrap();
        let (right, b) = if op == "add" && self.random.bool() {
            self.expression(depth)
        } else {
            let number = self.random.i32(if op == "add" { -2..9 } else { 1..4 });
            (number.to_string(), number as u32)
        };
        let exact = |a: i64, b: i64| match op {
            "add" => a + b,
            "mul" => a * b,
            _ => a << b,
        };
        let (unsigned, signed) = (exact(a.into(), b.into()), exact((a as i32).into(), (b as i32).into()));
        let nuw = if u32::try_from(unsigned).is_ok() && self.random.u8(..4) != 0 { "nuw" } else { "" };
        let nsw = if i32::try_from(signed).is_ok() && self.random.u8(..8) != 0 { "nsw" } else { "" };
        (self.define(&format!("{op} {nuw} {nsw} i32 {left}, {right}")), unsigned as u32)
    }

    /// Stores an element's distance from `%out` in `slot` of it, and returns what that must be.
    fn store_distance(&mut self, slot: usize) -> i64 {
        let (index, value) = self.expression(3);
        let (extension, value) =
            if self.random.bool() { ("sext", i64::from(value as i32)) } else { ("zext", value.into()) };
        let index = self.define(&format!("{extension} i32 {index} to i64"));
        let element = self.define(&format!("getelementptr i32, ptr addrspace(1) %out, i64 {index}"));
        let address = self.define(&format!("ptrtoint ptr addrspace(1) {element} to i64"));
        let distance = self.define(&format!("sub i64 {address}, %base"));
        let place = self.define(&format!("getelementptr i64, ptr addrspace(1) %out, i32 {slot}"));
        writeln!(self.text, "store i64 {distance}, ptr addrspace(1) {place}").unwrap();
        4 * value
    }
}

#[test]
fn an_index_gives_the_same_address_once_its_constants_are_taken_out() {
    for seed in 0..60 {
        let mut kernel = Kernel { random: Rng::with_seed(seed), text: String::new(), input: Vec::new() };
        let expected: Vec<u8> = (0..40).flat_map(|slot| kernel.store_distance(slot).to_le_bytes()).collect();
        let ir = format!(
            "define amdgpu_kernel void @test(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out) {{
                %base = ptrtoint ptr addrspace(1) %out to i64
                {}
                ret void
            }}",
            kernel.text
        );
        let input: Vec<u8> = kernel.input.iter().flat_map(|value| value.to_le_bytes()).collect();
        let output = Program::new(&ir, "gfx942").run("test", [1, 1], &input, &vec![0; expected.len()]);
        assert!(output == expected, "seed {seed}, with {:?}:\n{ir}", kernel.input);
    }
}

#[test]
fn an_index_that_is_shifted_by_more_than_its_width_compiles() {
    let ir = "define ptr @element(ptr %array, i32 %i) {
        %next = add nuw nsw i32 %i, 1
        %index = shl nuw nsw i32 %next, 100
        %element = getelementptr i32, ptr %array, i32 %index
        ret ptr %element
    }";
    assert!(compile(ir, "gfx942").is_ok());
}
