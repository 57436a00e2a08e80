//! The kernel that calls an intrinsic with each of its constants, and how two runs of it are compared.

use std::fmt::Write;
use std::sync::LazyLock;

use wavelift_target::{Features, Processor};

use super::recipe::{Instance, Param, spelled, split};
use crate::lowering::harness::Scalar;

/// Two waves of 32, or one of 64.
pub const LANES: u32 = 64;
/// The input has a part for each kind of element.
const PART_BYTES: usize = 16384;
const PARTS: [&str; 6] = ["f16", "bf16", "f32", "f64", "tame", "int"];
/// The output starts with memory for the intrinsic to work on, and then a copy of LDS. Each lane has 32 bytes of both.
const MEMORY_BYTES: usize = 32 * LANES as usize;

/// What a recipe can name. The buffer ends before the last lanes' memory does.
const PLACES: [(&str, &str); 12] = [
    ("%offset", "shl i32 %lane, 5"),
    ("%at", "getelementptr i8, ptr addrspace(1) %out, i32 %offset"),
    ("%near", "getelementptr i8, ptr addrspace(1) %at, i32 8"),
    ("%far", "getelementptr i8, ptr addrspace(1) %at, i32 16"),
    ("%each", "getelementptr i32, ptr addrspace(1) %at, <2 x i32> <i32 5, i32 2>"),
    ("%flat", "addrspacecast ptr addrspace(1) %at to ptr"),
    ("%lds", "getelementptr i8, ptr addrspace(3) @lds, i32 0"),
    ("%lds.at", "getelementptr i8, ptr addrspace(3) @lds, i32 %offset"),
    ("%address", "ptrtoint ptr addrspace(1) %out to i64"),
    ("%wide", "zext i64 %address to i128"),
    ("%bits", "or i128 %wide, DESCRIPTOR"),
    ("%words", "bitcast i128 %bits to <4 x i32>"),
];

/// Floats are moderate. Tame bytes are finite in every narrow format; other integers are of any size.
pub static INPUT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut random = fastrand::Rng::with_seed(5);
    let mut element = |part| match part {
        "tame" => vec![random.u8(0x20..0x48) | random.u8(..) & 0x80],
        "int" => (random.i32(..) >> [0, 0, 12, 26][random.usize(..4)]).to_le_bytes().to_vec(),
        _ => {
            let (scalar, value) =
                (Scalar::parse(&spelled(part)).0, (random.f64() - 0.5) * 2_f64.powi(random.i32(0..6)));
            scalar.encode(value).to_le_bytes()[..scalar.bits() as usize / 8].to_vec()
        }
    };
    let part = |part| std::iter::repeat_with(|| element(part)).flatten().take(PART_BYTES).collect::<Vec<_>>();
    PARTS.map(part).concat()
});

pub fn module(kernels: &[Kernel], features: &str) -> String {
    let mut text = format!("@lds = internal addrspace(3) global [{MEMORY_BYTES} x i8] poison, align 32\n");
    for (index, Kernel { body, instance, .. }) in kernels.iter().enumerate() {
        let mode = instance.row.option("flush").map_or("ieee", |_| "preserve-sign");
        writeln!(
            text,
            "define amdgpu_kernel void @k{index}(ptr addrspace(1) %in, ptr addrspace(1) %out)
               \"target-features\"=\"{features}\" \"denormal-fp-math-f32\"=\"{mode}\" {{\n{body}ret void\n}}"
        )
        .unwrap();
    }
    text
}

/// Where every lane stores one result.
struct Slot {
    start: usize,
    stride: usize,
    ty: String,
    arguments: String,
}

pub struct Kernel<'a> {
    instance: &'a Instance,
    body: String,
    slots: Vec<Slot>,
    output_bytes: usize,
}

impl<'a> Kernel<'a> {
    /// Calls with the first of each constant, with each other value in turn, and with the last of each. Unless the
    /// intrinsic works on memory or a whole wave, another call has uniform operands.
    pub fn new(instance: &'a Instance, processor: &Processor) -> Self {
        let body = "%lane = call i32 @llvm.amdgcn.workitem.id.x()\n".to_owned();
        let mut kernel = Self { instance, body, slots: Vec::new(), output_bytes: 2 * MEMORY_BYTES };
        let params = || instance.params.iter().enumerate();
        let uses = |name| params().any(|(_, param)| param.rule.starts_with(name));
        if uses("%") {
            kernel.define_places(processor);
        }
        if uses("%lds") {
            kernel.body +=
                "%fill = load <8 x i32>, ptr addrspace(1) %at\nstore <8 x i32> %fill, ptr addrspace(3) %lds.at\n";
            kernel.settle();
        }
        let choices: Vec<Vec<String>> = params().map(|(at, param)| kernel.values(at, param, "%lane")).collect();
        let first: Vec<String> = choices.iter().map(|values| values[0].clone()).collect();
        let mut calls = vec![first.clone()];
        for (at, values) in choices.iter().enumerate() {
            calls.extend(
                values[1..].iter().map(|value| [&first[..at], std::slice::from_ref(value), &first[at + 1..]].concat()),
            );
        }
        calls.push(choices.iter().map(|values| values[values.len() - 1].clone()).collect());
        if !uses("%") && instance.row.option("matrix").is_none() {
            calls.push(params().map(|(at, param)| kernel.values(at, param, "3").swap_remove(0)).collect());
        }
        calls.dedup();
        calls.iter().for_each(|values| kernel.call(values));
        if uses("%lds") {
            kernel.settle();
            kernel.line(format!("%copy = getelementptr i8, ptr addrspace(1) %at, i32 {MEMORY_BYTES}"));
            kernel.body +=
                "%left = load <8 x i32>, ptr addrspace(3) %lds.at\nstore <8 x i32> %left, ptr addrspace(1) %copy\n";
        }
        kernel
    }

    fn line(&mut self, text: String) {
        self.body += &(text + "\n");
    }

    fn define(&mut self, text: String) -> String {
        let name = format!("%v{}", self.body.len());
        self.line(format!("{name} = {text}"));
        name
    }

    fn settle(&mut self) {
        self.body += "fence release\ncall void @llvm.amdgcn.s.barrier()\nfence acquire\n";
    }

    fn define_places(&mut self, processor: &Processor) {
        let is_structured = self.instance.row.name.contains("struct.");
        // Stride, records and flags. The highest flags select RDNA's check of the index, or of the offset.
        let (stride, records, flags): (u128, u128, u128) =
            if is_structured { (32, 60, 0x1102_7000) } else { (0, 60 * 32, 0x3102_7000) };
        // The wide resource counts bytes, and has no such flags.
        let is_wide = processor.has(Features::WIDE_BUFFER_RESOURCE);
        let (records, flags) = if is_wide { (60 * 32, 0) } else { (records, flags) };
        let descriptor =
            if is_wide { records << 57 | stride << 108 } else { stride << 48 | records << 64 | flags << 96 };
        for (name, text) in PLACES {
            self.line(format!("{name} = {}", text.replace("DESCRIPTOR", &descriptor.to_string())));
        }
        self.line(format!(
            "%resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %out, i16 {stride}, \
             i64 {records}, i32 {flags})"
        ));
    }

    /// The constants of parameter `at`, or its value in `lane`.
    fn values(&mut self, at: usize, param: &Param, lane: &str) -> Vec<String> {
        if let Some(constants) = param.constants() {
            return constants.into_iter().map(String::from).collect();
        }
        let (ty, element) = (spelled(&param.ty), split(&param.ty).1);
        let (lane, rule) = param.rule.strip_prefix('u').map_or((lane, param.rule), |rest| ("5", rest));
        if rule == "%buffer" {
            return vec![if element == "p8" { "%resource" } else { "%words" }.into()];
        } else if rule.starts_with('%') {
            return vec![rule.into()];
        }
        let other = if self.instance.row.option("matrix").is_some() { "tame" } else { "int" };
        let part = PARTS.iter().position(|&part| part == element).or(PARTS.iter().position(|&part| part == other));
        let row = self.define(format!("getelementptr [144 x i8], ptr addrspace(1) %in, i32 {lane}"));
        let place = self
            .define(format!("getelementptr i8, ptr addrspace(1) {row}, i32 {}", part.unwrap() * PART_BYTES + at * 688));
        let value = if element == "i1" {
            let bytes = spelled(&param.ty.replace("i1", "i8"));
            let loaded = self.define(format!("load {bytes}, ptr addrspace(1) {place}, align 16"));
            self.define(format!("trunc {bytes} {loaded} to {ty}"))
        } else {
            self.define(format!("load {ty}, ptr addrspace(1) {place}, align 16"))
        };
        vec![match rule.strip_prefix('&') {
            Some(mask) => self.define(format!("and {ty} {value}, {mask}")),
            None if rule == "+" => self.define(format!("call {ty} @llvm.fabs({ty} {value})")),
            None => value,
        }]
    }

    fn call(&mut self, values: &[String]) {
        let instance = self.instance;
        if instance.results.is_empty() {
            return self.line(instance.call(values));
        }
        let whole = self.define(instance.call(values));
        for (index, ty) in instance.results.iter().enumerate().filter(|_| instance.row.option("hint").is_none()) {
            let (mut ty, mut value) = (ty.clone(), whole.clone());
            if instance.results.len() > 1 {
                value = self.define(format!("extractvalue {} {whole}, {index}", instance.result_type()));
            }
            if ty.starts_with('p') {
                // A pointer shows by what it points to.
                (value, ty) = (self.define(format!("load i32, {} {value}", spelled(&ty))), "i32".into());
            } else if split(&ty).1 == "i1" {
                let bytes = ty.replace("i1", "i8");
                (value, ty) = (self.define(format!("zext {} {value} to {}", spelled(&ty), spelled(&bytes))), bytes);
            }
            let (scalar, count) = Scalar::parse(&spelled(&ty));
            let (start, stride) = (self.output_bytes, (scalar.bits() * count / 8) as usize);
            let row = self.define(format!("getelementptr [{stride} x i8], ptr addrspace(1) %out, i32 %lane"));
            let place = self.define(format!("getelementptr i8, ptr addrspace(1) {row}, i32 {start}"));
            self.line(format!(
                "store {} {value}, ptr addrspace(1) {place}, align {}",
                spelled(&ty),
                1 << stride.trailing_zeros().min(4)
            ));
            self.slots.push(Slot { start, stride, ty: spelled(&ty), arguments: values.join(", ") });
            self.output_bytes += stride * LANES as usize;
        }
    }

    /// Bytes that are finite as any kind of float.
    pub fn initial_output(&self) -> Vec<u8> {
        INPUT[4 * PART_BYTES..][..PART_BYTES].iter().copied().cycle().take(self.output_bytes).collect()
    }

    /// Whether the intrinsic shows only in the instructions that run.
    pub fn watches(&self) -> bool {
        self.instance.row.option("runs").is_some()
    }

    /// The instructions in a trace that are named after the intrinsic. Those with register operands lose them.
    pub fn watched(&self, trace: &str) -> Vec<String> {
        let row = self.instance.row;
        let stem = row.option("runs").filter(|stem| !stem.is_empty()).unwrap_or(row.name.trim_start_matches("amdgcn."));
        let has_registers =
            !self.instance.results.is_empty() || self.instance.params.iter().any(|param| param.constants().is_none());
        let stem = format!(" {}", stem.replace('.', "_"));
        let instructions = trace.lines().filter_map(|line| line[line.find(&stem)?..].split(';').next());
        let words =
            |text: &str| text.split_whitespace().take(if has_registers { 1 } else { 9 }).collect::<Vec<_>>().join(" ");
        instructions.map(words).collect()
    }

    pub fn compare(&self, ours: &(Vec<u8>, Vec<String>), theirs: &(Vec<u8>, Vec<String>)) -> Result<(), String> {
        if self.watches() {
            let is_same = !theirs.1.is_empty() && ours.1 == theirs.1;
            return if is_same { Ok(()) } else { Err(format!("it runs {:?}, not {:?}", ours.1, theirs.1)) };
        }
        let (ours, theirs) = (&ours.0, &theirs.0);
        if (*theirs == self.initial_output()) != self.instance.row.option("hint").is_some() {
            return Err("only a hint may have no effect".into());
        }
        if let Some(at) = (0..2 * MEMORY_BYTES).find(|&at| ours[at] != theirs[at]) {
            return Err(format!("byte {at} of memory is {:#x}, not {:#x}", ours[at], theirs[at]));
        }
        let ulps: u128 = self.instance.row.option("ulps").map_or(0, |ulps| ulps.parse().unwrap());
        let mask = self.instance.row.option("mask").map_or(u128::MAX, |mask| mask.parse().unwrap());
        for Slot { start, stride, ty, arguments } in &self.slots {
            let scalar = Scalar::parse(ty).0;
            let size = scalar.bits() as usize / 8;
            for at in (0..stride * LANES as usize).step_by(size) {
                let number = |bytes: &Vec<u8>| {
                    bytes[start + at..][..size].iter().rfold(0, |all, &byte| all << 8 | u128::from(byte))
                };
                let (found, expected) = (number(ours) & mask, number(theirs) & mask);
                let is_close = || {
                    let both_nan = scalar.decode(found).is_nan() && scalar.decode(expected).is_nan();
                    !matches!(scalar, Scalar::Int(_)) && (both_nan || found.abs_diff(expected) <= ulps)
                };
                if found != expected && !is_close() {
                    let (lane, element) = (at / stride, at % stride / size);
                    return Err(format!(
                        "with {arguments}, element {element} of lane {lane} is {found:#x}, not {expected:#x}"
                    ));
                }
            }
        }
        Ok(())
    }
}
