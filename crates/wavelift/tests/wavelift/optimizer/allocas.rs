//! Random overlapping accesses to allocas, against a model of their bytes.

use std::fmt::Write;

use wavelift::Format;
use wavelift::emulator::Check;

use super::{run_allowing, seeds};
use crate::support::{compile, options};

const SIZE: usize = 32;
const SHAPES: [&str; 5] = [
    "[32 x i8]",
    "[4 x double]",
    "{ i8, i32, ptr, <4 x float> }",
    "[2 x { i16, i64 }]",
    "{ [3 x half], [3 x ptr addrspace(1)] }",
];
/// Each type with a character for each of its bytes: `x` if a store writes it, else a dot.
const TYPES: [(&str, &str); 17] = [
    ("i8", "x"),
    ("i16", "xx"),
    ("half", "xx"),
    ("i24", "xxx"),
    ("i32", "xxxx"),
    ("float", "xxxx"),
    ("<4 x i8>", "xxxx"),
    ("ptr addrspace(3)", "xxxx"),
    ("<3 x i16>", "xxxxxx"),
    ("i64", "xxxxxxxx"),
    ("double", "xxxxxxxx"),
    ("ptr", "xxxxxxxx"),
    ("ptr addrspace(1)", "xxxxxxxx"),
    ("{ i8, i32 }", "x...xxxx"),
    ("[3 x float]", "xxxxxxxxxxxx"),
    ("<4 x float>", "xxxxxxxxxxxxxxxx"),
    ("i128", "xxxxxxxxxxxxxxxx"),
];

/// A kernel, and what two allocas, the input and the output hold, where that is defined.
struct Program {
    text: String,
    memory: [Vec<Option<u8>>; 4],
    names: std::ops::RangeFrom<u32>,
    /// Whether it gives `memset` an undefined byte, which is multiplied to fill a dword.
    fills_with_undefined: bool,
}

const INPUT: usize = 2;
const OUTPUT: usize = 3;

impl Program {
    fn pointer(&mut self, (object, offset): (usize, usize)) -> String {
        let name = format!("%v{}", self.names.next().unwrap());
        writeln!(self.text, "{name} = getelementptr i8, ptr %{}, i32 {offset}", ["a", "b", "in", "out"][object])
            .unwrap();
        name
    }

    fn transfer(&mut self, rng: &mut fastrand::Rng, from: usize, to: usize, is_taken: bool) {
        let ((ty, layout), way) = (TYPES[rng.usize(..TYPES.len())], rng.u8(..6));
        let length = if way < 2 { rng.usize(..=SIZE) } else { layout.len() };
        let step = 1 << rng.u32(..4);
        let mut place = |object| match object {
            OUTPUT => (object, self.memory[OUTPUT].len()),
            _ => (object, rng.usize(..=SIZE - length) / step * step),
        };
        let (from, to) = (place(from), place(to));
        let mut bytes = self.memory[from.0][from.1..][..length].to_vec();
        let (source, target) = (self.pointer(from), self.pointer(to));
        let line = match way {
            0 => format!("call void @llvm.memmove.p0.p0.i32(ptr {target}, ptr {source}, i32 {length}, i1 false)"),
            1 if length > 0 => {
                self.fills_with_undefined |= is_taken && bytes[0].is_none();
                bytes = vec![bytes[0]; length];
                format!(
                    "{source}.x = load i8, ptr {source}\ncall void @llvm.memset.p0.i32(ptr {target}, i8 {source}.x, i32 {length}, i1 false)"
                )
            }
            1 => String::new(),
            _ => {
                bytes.iter_mut().zip(layout.chars()).for_each(|(byte, kind)| *byte = byte.filter(|_| kind == 'x'));
                format!("{source}.x = load {ty}, ptr {source}, align 1\nstore {ty} {source}.x, ptr {target}, align 1")
            }
        };
        writeln!(self.text, "{line}").unwrap();
        if to.0 == OUTPUT {
            self.memory[OUTPUT].extend(bytes.iter().map(|byte| if is_taken { *byte } else { Some(0) }));
        } else if is_taken {
            self.memory[to.0][to.1..][..length].copy_from_slice(&bytes);
        }
    }

    fn generate(rng: &mut fastrand::Rng, input: &[u8]) -> Self {
        let memory = [vec![None; SIZE], vec![None; SIZE], input.iter().copied().map(Some).collect(), Vec::new()];
        let mut program = Self {
            text: "define amdgpu_kernel void @k(ptr %in, ptr %out) {\n".into(),
            memory,
            names: 0..,
            fills_with_undefined: false,
        };
        for name in ["a", "b"] {
            let shape = SHAPES[rng.usize(..SHAPES.len())];
            writeln!(
                program.text,
                "%{name}5 = alloca {shape}, addrspace(5)\n%{name} = addrspacecast ptr addrspace(5) %{name}5 to ptr"
            )
            .unwrap();
        }
        for (step, &byte) in input[..14].iter().enumerate() {
            let (from, to) = match step {
                0..5 => (INPUT, rng.usize(..2)),
                5..9 => (rng.usize(..3), rng.usize(..2)),
                _ => (rng.usize(..2), OUTPUT),
            };
            if rng.u8(..4) > 0 {
                program.transfer(rng, from, to, true);
                continue;
            }
            let flag = program.pointer((INPUT, step));
            writeln!(program.text, "%f{step} = load i8, ptr {flag}\n%c{step} = icmp ult i8 %f{step}, 128").unwrap();
            writeln!(program.text, "br i1 %c{step}, label %then{step}, label %join{step}\nthen{step}:").unwrap();
            program.transfer(rng, from, to, byte < 128);
            writeln!(program.text, "br label %join{step}\njoin{step}:").unwrap();
        }
        program.text += "ret void\n}\n";
        program
    }
}

#[test]
fn every_defined_byte_survives_and_no_alloca_does() {
    let mut compared = 0;
    for seed in seeds(80) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let input: Vec<u8> = (0..SIZE).map(|_| rng.u8(..)).collect();
        let Program { text, memory: [.., expected], fills_with_undefined, .. } = Program::generate(&mut rng, &input);
        let allowed = fills_with_undefined.then_some(Check::UnwrittenResult);
        let found = run_allowing(allowed, &text, true, 1, &input, expected.len() + 1);
        let found: Vec<_> = expected.iter().zip(found).map(|(expected, byte)| expected.map(|_| byte)).collect();
        assert_eq!(found, expected, "seed {seed}\n{text}");
        compared += expected.iter().flatten().count();

        let mut options = options("gfx1100", Format::Ir);
        options.optimize = true;
        let optimized = String::from_utf8(compile(&text, &options).unwrap().bytes).unwrap();
        assert!(!optimized.contains("alloca"), "seed {seed}\n{optimized}");
    }
    assert!(compared > 1000, "{compared}");
}
