//! Builds kernels around fragments of IR, and makes their inputs.

use half::{bf16, f16};
use wavelift::{Input, Options};
use wavelift_runtime::{Argument, Checks, Device, Launch};

pub const CDNA: [&str; 3] = ["gfx90a", "gfx942", "gfx950"];
pub const RDNA: [&str; 3] = ["gfx1030", "gfx1100", "gfx1201"];
/// A third of the fragments run on one of these too.
const OLDER: [&str; 4] = ["gfx900", "gfx906", "gfx908", "gfx1010"];

/// The bytes that each operand and result has in memory.
const SLOT: usize = 16;

/// The processors to run `text` on.
pub fn targets_for(text: &str) -> Vec<&'static str> {
    if std::env::var_os("WAVELIFT_ALL_TARGETS").is_some() {
        return [&CDNA[..], &RDNA, &OLDER].concat();
    }
    let sum: usize = text.bytes().map(usize::from).sum();
    [CDNA[sum % 3], RDNA[sum / 3 % 3]].into_iter().chain(OLDER.get(sum / 9 % 12).copied()).collect()
}

pub fn compile(ir: &str, target: &str) -> Result<wavelift::Output, wavelift::Error> {
    let mut options = Options::default();
    options.target = Some(target.parse().unwrap());
    options.verify = true;
    wavelift::compile(&[Input::new("test.ll", ir)], &options)
}

/// A loaded module whose kernels take an input and an output buffer.
pub struct Program(Device, String);

impl Program {
    pub fn new(ir: &str, target: &str) -> Self {
        let context = format!("on {target}:\n{ir}");
        let output = compile(ir, target).unwrap_or_else(|error| panic!("{error}\n{context}"));
        let mut device = Device::new(target.parse().unwrap()).unwrap();
        device.load(&output.bytes).unwrap();
        Self(device, context)
    }

    /// The output buffer after a launch, which starts as `output`.
    pub fn run(&mut self, kernel: &str, [grid, workgroup]: [usize; 2], input: &[u8], output: &[u8]) -> Vec<u8> {
        let buffers = [input, output].map(|bytes| self.0.allocate("buffer", bytes, bytes.len() as u64).unwrap());
        let mut launch = Launch::new(kernel, &[grid as u32], &[workgroup as u32]);
        launch.checks = Checks::strict();
        launch.arguments = buffers.map(Argument::Buffer).into();
        self.0.run(&launch, None).unwrap_or_else(|error| panic!("{error}\n{}", self.1));
        self.0.read(buffers[1]).unwrap()
    }
}

/// A scalar type, or a vector's element type.
#[derive(Clone, Copy, PartialEq)]
pub enum Scalar {
    Int(u32),
    Half,
    BFloat,
    Float,
    Double,
}

pub const FLOATS: [&str; 4] = ["half", "bfloat", "float", "double"];

impl Scalar {
    /// The element type and length of a type as IR spells it.
    pub fn parse(ty: &str) -> (Self, u32) {
        let (lanes, element) = ty.trim_matches(['<', '>']).split_once(" x ").unwrap_or(("1", ty));
        let scalar = match element {
            "half" => Self::Half,
            "bfloat" => Self::BFloat,
            "float" => Self::Float,
            "double" => Self::Double,
            _ => Self::Int(element[1..].parse().unwrap()),
        };
        (scalar, lanes.parse().unwrap())
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) => bits,
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double => 64,
        }
    }

    pub fn decode(self, bits: u128) -> f64 {
        match self {
            Self::Half => f16::from_bits(bits as u16).to_f64(),
            Self::BFloat => bf16::from_bits(bits as u16).to_f64(),
            Self::Float => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits as u64),
        }
    }

    /// The nearest number of this format. The narrow ones round to odd first, so that they round only once.
    pub fn encode(self, value: f64) -> u128 {
        let nearest = value as f32;
        let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
        let odd = f32::from_bits(toward_zero | u32::from(f64::from(nearest) != value));
        match self {
            Self::Half => f16::from_f32(odd).to_bits().into(),
            Self::BFloat => bf16::from_f32(odd).to_bits().into(),
            Self::Float => nearest.to_bits().into(),
            _ => value.to_bits().into(),
        }
    }

    /// A value that is often at or next to a boundary.
    fn sample(self, random: &mut fastrand::Rng) -> u128 {
        let (bits, any) = (self.bits(), random.u128(..));
        let value = match (self, random.u8(..8)) {
            (Self::Int(_), 0) => (1_u128 << (bits - 1)).wrapping_sub(any % 2),
            (Self::Int(_), 1) => (any % 7).wrapping_sub(3),
            (Self::Int(_), 2) => any % u128::from(bits),
            (Self::Int(_), 3) => (1_u128 << random.u32(..bits)).wrapping_add(any % 3).wrapping_sub(1),
            (Self::Int(_), 4 | 5) => (any as i128 >> (127 - random.u32(..bits))) as u128,
            (Self::Int(_), _) => any,
            (_, 0) => self.encode([0.0, 1.0, 0.5, 2.5, f64::INFINITY, f64::NAN][random.usize(..6)]) | any << (bits - 1),
            (_, 1) => (any % (1 << (bits * 3 / 4))) | any >> 127 << (bits - 1),
            (_, 2) => self.encode(f64::from(random.i32(-64..64)) / 4.0).wrapping_add(any % 2),
            (_, 3 | 4) => self.encode((random.f64() - 0.5) * 2_f64.powi(random.i32(-4..8))),
            (_, 5) => self.encode((random.f64() - 0.5) * 2_f64.powi(random.i32(0..130))),
            _ if self.decode(any).is_nan() => self.encode(f64::NAN),
            _ => any,
        };
        low(value, bits)
    }
}

pub fn low(value: u128, bits: u32) -> u128 {
    value & (u128::MAX >> (128 - bits))
}

pub fn signed(value: u128, bits: u32) -> i128 {
    ((value << (128 - bits)) as i128) >> (128 - bits)
}

/// The element at `lane` of a vector.
pub fn lane_of(vector: u128, bits: u32, lane: u32) -> u128 {
    low(vector >> (bits * lane), bits)
}

/// A fragment that computes `%r` from up to three operands `%a`, `%b` and `%c`, none wider than 128 bits.
pub struct Check {
    operands: Vec<String>,
    result: String,
    body: String,
    ulps: u64,
    attributes: &'static str,
    targets: Vec<&'static str>,
}

impl Check {
    pub fn new(operands: &[&str], result: &str, body: impl Into<String>) -> Self {
        let (operands, body): (Vec<String>, String) = (operands.iter().map(|&ty| ty.into()).collect(), body.into());
        Self { targets: targets_for(&body), operands, result: result.into(), body, ulps: 0, attributes: "nounwind" }
    }

    /// A call of `llvm.<name>` on all the operands and then on `constants`.
    pub fn call(name: &str, operands: &[&str], constants: &str, result: &str) -> Self {
        let args: Vec<String> =
            operands.iter().zip(["a", "b", "c"]).map(|(ty, name)| format!("{ty} %{name}")).collect();
        Self::new(operands, result, format!("%r = call {result} @llvm.{name}({}{constants})", args.join(", ")))
    }

    pub fn within(self, ulps: u64) -> Self {
        Self { ulps, ..self }
    }

    pub fn flushing_denormals(self) -> Self {
        Self { attributes: r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#, ..self }
    }

    pub fn on(self, targets: &[&'static str]) -> Self {
        Self { targets: targets.into(), ..self }
    }

    /// Compares each element of the result with `model` of the operands' elements. `None` stands for poison, which in
    /// one element excuses all.
    pub fn each(&self, model: impl Fn([u128; 3]) -> Option<u128>) {
        let (result, lanes) = Scalar::parse(&self.result);
        let widths: Vec<u32> = self.operands.iter().map(|ty| Scalar::parse(ty).0.bits()).collect();
        self.whole(|operands| {
            (0..lanes).try_fold(0, |vector, lane| {
                let elements = [0, 1, 2].map(|at| widths.get(at).map_or(0, |&bits| lane_of(operands[at], bits, lane)));
                Some(vector | low(model(elements)?, result.bits()) << (result.bits() * lane))
            })
        });
    }

    /// [`Check::each`], for operands and a result that are all floating-point.
    pub fn each_float(&self, model: impl Fn([f64; 3]) -> Option<f64>) {
        let (source, result) = (Scalar::parse(&self.operands[0]).0, Scalar::parse(&self.result).0);
        self.each(|operands| Some(result.encode(model(operands.map(|bits| source.decode(bits)))?)));
    }

    /// Compares the result with `model` of the operands, once with operands that differ between lanes and once with
    /// uniform ones.
    pub fn whole(&self, model: impl Fn([u128; 3]) -> Option<u128>) {
        let mut random = fastrand::Rng::with_seed(self.body.len() as u64);
        let types = [0, 1, 2].map(|at| self.operands.get(at).map_or((Scalar::Int(1), 0), |ty| Scalar::parse(ty)));
        let mut sample = |(scalar, lanes): (Scalar, u32)| {
            (0..lanes).fold(0, |vector, lane| vector | scalar.sample(&mut random) << (scalar.bits() * lane))
        };
        let candidates = (0..20_000).map(|_| types.map(&mut sample));
        let cases: Vec<_> = candidates.filter_map(|operands| Some((operands, model(operands)?))).take(256).collect();
        assert!(cases.len() >= 16, "too few inputs have a defined result:\n{}", self.body);
        let input: Vec<u8> =
            cases.iter().flat_map(|(operands, _)| operands).flat_map(|bits| bits.to_le_bytes()).collect();
        let ir = self.kernel("varying", "workitem") + &self.kernel("uniform", "workgroup") + "!0 = !{float 2.5}\n";
        for target in &self.targets {
            let mut program = Program::new(&ir, target);
            for (kernel, shape) in [("varying", [cases.len(); 2]), ("uniform", [16, 1])] {
                let output = program.run(kernel, shape, &input, &vec![0; SLOT * shape[0]]);
                for (bytes, (operands, expected)) in output.chunks(SLOT).zip(&cases) {
                    let found = u128::from_le_bytes(bytes.try_into().unwrap());
                    assert!(
                        self.agrees(found, *expected),
                        "{kernel} {operands:x?} gave {found:#x}, not {expected:#x}, on {target}:\n{}",
                        self.body
                    );
                }
            }
        }
    }

    fn agrees(&self, found: u128, expected: u128) -> bool {
        if found == expected {
            return true;
        }
        let (scalar, lanes) = Scalar::parse(&self.result);
        (0..lanes).all(|lane| {
            let both = [found, expected].map(|vector| lane_of(vector, scalar.bits(), lane));
            if matches!(scalar, Scalar::Int(_)) {
                return both[0] == both[1];
            }
            match both.map(|bits| scalar.decode(bits).is_nan()) {
                [false, false] => both[0].abs_diff(both[1]) <= self.ulps.into(),
                [first, second] => first == second,
            }
        })
    }

    fn kernel(&self, name: &str, index: &str) -> String {
        let load = |(at, (ty, name)): (usize, (&String, &str))| {
            format!(
                "%{name}.at = getelementptr [3 x i128], ptr addrspace(1) %in, i32 %id, i32 {at}
                %{name} = load {ty}, ptr addrspace(1) %{name}.at, align 16\n"
            )
        };
        let loads: String = self.operands.iter().zip(["a", "b", "c"]).enumerate().map(load).collect();
        let Self { attributes, body, result, .. } = self;
        format!(
            "define amdgpu_kernel void @{name}(ptr addrspace(1) %in, ptr addrspace(1) %out) {attributes} {{
            entry:
                %id = call i32 @llvm.amdgcn.{index}.id.x()
                {loads}{body}
                %r.at = getelementptr i128, ptr addrspace(1) %out, i32 %id
                store {result} %r, ptr addrspace(1) %r.at, align 16
                ret void
            }}\n"
        )
    }
}
