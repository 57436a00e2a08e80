//! Wraps a few lines of assembly into a code object, and runs it.

use wavelift_runtime::{Argument, Checks, Device, Error, Fault, Launch, Stats, Warning};
use wavelift_target::Subtarget;
use wavelift_target::architecture::WaitCounters;

pub const PROCESSORS: [&str; 6] = ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"];

/// A kernel named `k` with one buffer argument.
///
/// The body finds the buffer in s[20:21], the kernel arguments in s[0:1] and four times the lane's ID in v31. What it
/// leaves in v1 is stored in the lane's dword of the buffer.
#[derive(Clone)]
pub struct Kernel {
    pub subtarget: Subtarget,
    pub version: u8,
    /// What stands at the entry point, before the buffer's address is loaded.
    pub entry: String,
    pub body: String,
    /// What follows `s_endpgm`.
    pub rest: String,
    /// `.amdhsa_` directives, without that prefix.
    pub directives: Vec<(&'static str, u32)>,
    /// The offset, size and kind of each further argument.
    pub arguments: Vec<(u32, u32, &'static str)>,
    pub metadata: &'static str,
    pub buffer: Vec<u32>,
    pub launch: Launch,
}

impl Kernel {
    /// One wave. In `body`, `|` separates lines.
    pub fn new(target: &str, body: &str) -> Self {
        let subtarget = Subtarget::new(target.parse().unwrap());
        let lanes = subtarget.wave.lanes();
        let mut kernel = Self {
            subtarget,
            version: 6,
            entry: String::new(),
            body: body.to_owned(),
            rest: String::new(),
            directives: vec![("user_sgpr_kernarg_segment_ptr", 1), ("next_free_vgpr", 64), ("next_free_sgpr", 32)],
            arguments: Vec::new(),
            metadata: "",
            buffer: vec![0; 1024],
            launch: Launch { checks: Checks::strict(), ..Launch::new("k", &[lanes], &[lanes]) },
        };
        kernel = kernel.with("float_denorm_mode_32", 3).with("user_sgpr_count", 15);
        if subtarget.platform().vgprs.holds_agprs {
            kernel = kernel.with("next_free_vgpr", 96).with("accum_offset", 64);
        }
        kernel
    }

    pub fn with(mut self, directive: &'static str, value: u32) -> Self {
        self.directives.retain(|(name, _)| *name != directive);
        self.directives.push((directive, value));
        self
    }

    pub fn wave64(self) -> Self {
        self.with("wavefront_size32", 0).grid(64, 64)
    }

    pub fn grid(mut self, work_items: u32, workgroup: u32) -> Self {
        (self.launch.grid, self.launch.workgroup) = (vec![work_items], vec![workgroup]);
        self
    }

    pub fn holding(mut self, dwords: impl IntoIterator<Item = u32>) -> Self {
        self.buffer.iter_mut().zip(dwords).for_each(|(slot, dword)| *slot = dword);
        self
    }

    pub fn code_object(&self) -> Vec<u8> {
        let Self { version, entry, body, rest, metadata, .. } = self;
        let (wait, settle) = match self.subtarget.architecture().counters {
            WaitCounters::Split => ("s_wait_kmcnt 0", "s_wait_idle"),
            WaitCounters::Combined => ("s_waitcnt lgkmcnt(0)", "s_waitcnt 0|s_nop 15|s_nop 7"),
        };
        let code = format!(
            "{entry}|s_load_dwordx2 s[20:21], s[0:1], 0|v_lshlrev_b32 v31, 2, v0|{wait}|s_nop 7|{body}|{settle}|\
             global_store_dword v31, v1, s[20:21]|s_endpgm|{rest}"
        );
        let directives: String =
            self.directives.iter().map(|(name, value)| format!(".amdhsa_{name} {value}\n")).collect();
        let arguments = [(0, 8, "global_buffer")].iter().chain(&self.arguments);
        let size = arguments.clone().map(|(offset, size, _)| offset + size).max().unwrap();
        let arguments = arguments
            .map(|(offset, size, kind)| format!("      - {{.offset: {offset}, .size: {size}, .value_kind: {kind}}}\n"));
        let source = format!(
            ".amdhsa_code_object_version {version}\n.text\n.globl k\n.protected k\n.p2align 8\n.type k,@function\nk:\n{}\n\
             .rodata\n.p2align 6\n.amdhsa_kernel k\n{directives}.end_amdhsa_kernel\n\
             .amdgpu_metadata\n---\namdhsa.version: [1, 2]\namdhsa.kernels:\n  - .name: k\n    .symbol: k.kd\n    \
             .kernarg_segment_size: {size}\n    .kernarg_segment_align: 8\n    .group_segment_fixed_size: 0\n    \
             .private_segment_fixed_size: 0\n    .wavefront_size: 64\n    .sgpr_count: 32\n    .vgpr_count: 64\n    \
             .max_flat_workgroup_size: 1024\n    {metadata}\n    .args:\n{}...\n.end_amdgpu_metadata\n",
            code.replace('|', "\n"),
            arguments.collect::<String>(),
        );
        let options =
            wavelift_asm::Options { file_name: "test.s", target: Some(self.subtarget.target_id()), wave: None };
        let object = wavelift_asm::assemble(source.as_bytes(), &options).unwrap_or_else(|error| panic!("{error}"));
        object.to_linked().unwrap()
    }

    pub fn try_on(
        &self,
        mut device: Device,
        trace: Option<&mut dyn std::io::Write>,
    ) -> Result<(Vec<u32>, Stats), Error> {
        self.launch_on(&mut device, trace)
    }

    /// The buffer afterwards and the warnings, at these levels.
    pub fn under(&self, checks: &Checks) -> (Result<Vec<u32>, Error>, Vec<Warning>) {
        let (mut device, mut kernel) = (Device::default(), self.clone());
        kernel.launch.checks = checks.clone();
        (kernel.launch_on(&mut device, None).map(|(buffer, _)| buffer), device.take_warnings())
    }

    fn launch_on(
        &self,
        device: &mut Device,
        trace: Option<&mut dyn std::io::Write>,
    ) -> Result<(Vec<u32>, Stats), Error> {
        device.load(&self.code_object())?;
        let bytes: Vec<u8> = self.buffer.iter().flat_map(|dword| dword.to_le_bytes()).collect();
        let buffer = device.allocate("the buffer", &bytes, 0)?;
        let mut launch = self.launch.clone();
        launch.arguments.insert(0, Argument::Buffer(buffer));
        let stats = device.run(&launch, trace)?;
        Ok((device.read(buffer)?.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect(), stats))
    }

    pub fn try_run(&self) -> Result<(Vec<u32>, Stats), Error> {
        self.try_on(Device::default(), None)
    }

    /// The buffer afterwards.
    #[track_caller]
    pub fn run(&self) -> Vec<u32> {
        self.try_run().unwrap_or_else(|error| panic!("{}: {}: {error}", self.subtarget.processor, self.body)).0
    }

    /// The fault, whose cause must contain `cause`.
    #[track_caller]
    pub fn fault(&self, cause: &str) -> Fault {
        match self.try_run() {
            Err(Error::Fault(fault)) if fault.cause.contains(cause) => *fault,
            other => panic!("{}: {}: wanted {cause:?}, got {:?}", self.subtarget.processor, self.body, other.err()),
        }
    }
}
