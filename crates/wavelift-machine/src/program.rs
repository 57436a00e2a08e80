//! What a runtime gives the machine to execute.

use std::ops::Range;

use wavelift_isa::Isa;

use crate::check_table::Checks;
use crate::host::Host;
use crate::machine::Machine;
use crate::place::{Place, Source};

/// Executable bytes, and their place in the address space.
pub struct Text {
    /// The address of the first byte.
    pub address: u64,
    /// The instructions.
    pub bytes: Vec<u8>,
}

impl Text {
    /// The code from `address` on, if that is in this text.
    pub fn code_at(&self, address: u64) -> Option<&[u8]> {
        self.bytes.get(address.checked_sub(self.address)? as usize..).filter(|rest| !rest.is_empty())
    }
}

/// All the code that a wave may jump to, with the names that reports and traces give its addresses.
pub trait LoadedCode: Sync {
    /// The text that holds `address`.
    fn text_at(&self, address: u64) -> Option<&Text>;
    /// The address in the code object, the function's symbol and the offset. A trace asks for each instruction.
    fn place(&self, address: u64) -> Option<Place>;
    /// The line of an instruction, then those of the calls that were inlined. Only reports ask, so it may be slow.
    fn sources(&self, address: u64) -> Vec<Source>;
    /// The name that the source gave a symbol.
    fn demangle(&self, symbol: &str) -> String;
}

impl Place {
    /// The place and text of the instruction at `address`, without what only the source knows.
    pub fn of_instruction(code: &dyn LoadedCode, isa: Isa, address: u64) -> Self {
        let bytes = code.text_at(address).and_then(|text| text.code_at(address));
        let instruction = bytes.and_then(|bytes| match isa.decode(bytes) {
            Ok(decoded) => Some(isa.display(&decoded.insts()).to_string()),
            Err(_) => Some(format!(".long {:#010x}", u32::from_le_bytes(*bytes.first_chunk()?))),
        });
        Self { instruction, ..code.place(address).unwrap_or(Self { address, ..Self::default() }) }
    }
}

/// What all workgroups of a kernel have in common, and what to observe of them.
pub struct Program<'a> {
    /// What reports call the kernel.
    pub name: &'a str,
    /// The processor, and the registers that each wave is allocated.
    pub machine: Machine,
    /// The address of its first instruction.
    pub entry: u64,
    /// Its code, and that of whatever it calls.
    pub code: &'a dyn LoadedCode,
    /// What answers its waves' calls, if they may make any.
    pub host: Option<&'a dyn Host>,
    /// What the clocks show when a workgroup starts.
    pub clock_start: u64,
    /// Each workgroup's bytes of LDS.
    pub lds_bytes: u32,
    /// Its named barriers.
    pub named_barriers: u32,
    /// How many user and system SGPRs a wave is started with.
    pub initial_sgprs: u32,
    /// Which broken rules are faults, and which are warnings.
    pub checks: &'a Checks,
    /// A workgroup that executes more instructions than this faults.
    pub instruction_limit: u64,
    /// Whether to look for races in global memory too. Only those among the waves of one interpreter are found.
    pub finds_races: bool,
    /// Whether to record what the cycle model needs.
    pub models_cycles: bool,
    /// Where the kernel arguments and the dispatch packet are, which every wave reads.
    pub launch_data: Range<u64>,
}
