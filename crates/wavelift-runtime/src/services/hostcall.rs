//! The host's side of ockl's `__ockl_hostcall_internal`.
//!
//! A wave pops a packet from a stack of free ones, fills it and sets its ready flag. It pushes the packet on a second
//! stack, rings a doorbell, and polls the flag until the host has cleared it. Then it frees the packet.
//!
//! The host here acts on that poll, and has no use for the second stack or the doorbell. Only the poll tells whose
//! packet it is, which the order of printing and the report of a fault need.

use wavelift_machine::{Caller, Fault, GlobalMemory, Host, MAILBOX, MemoryError};

use super::Services;
use super::console::{Console, Origin};
use super::messages::Messages;
use crate::error::Error;
use crate::plan::Plan;

/// After `buffer_t` come the doorbell, an `amd_signal_t` whose zeros mean that it raises no interrupt, and the headers.
const DOORBELL: u64 = MAILBOX + 64;
const HEADERS: u64 = MAILBOX + 128;
/// A header has the next packet, the active lanes, and then the service and the ready flag as dwords.
const HEADER_BYTES: u64 = 24;
const READY_FLAG_OFFSET: u64 = 20;
/// A payload has a slot for each of 64 lanes. The answer replaces the start of the slot.
pub type Slot = [u64; 8];
const SLOT_BYTES: u64 = size_of::<Slot>() as u64;
const PAYLOAD_BYTES: u64 = 64 * SLOT_BYTES;

const FUNCTION_CALL: u32 = 1;
const PRINTF: u32 = 2;
const DEVICE_MEMORY: u32 = 3;
const SANITIZER: u32 = 4;

fn payloads(packets: u64) -> u64 {
    (HEADERS + packets * HEADER_BYTES).next_multiple_of(SLOT_BYTES)
}

/// Makes a buffer with more packets than `waves`, and says how many. The library never checks that one is free.
pub fn make_buffer(waves: u64, memory: &mut GlobalMemory) -> Result<u64, Error> {
    let packets = (waves + 1).next_power_of_two();
    let bytes = payloads(packets) + packets * PAYLOAD_BYTES - MAILBOX;
    memory.allocate_at("the hostcall buffer".to_owned(), MAILBOX, bytes)?;
    // Packet 0 stands for none, and ends the stack.
    let (first_free, first_ready, index_mask) = (1, 0, packets - 1);
    let mut words = vec![HEADERS, payloads(packets), DOORBELL, first_free, first_ready, index_mask];
    words.resize((HEADERS - MAILBOX) as usize / 8, 0);
    words.extend((0..packets).flat_map(|index| [(index + 1) % packets, 0, 0]));
    memory.write(MAILBOX, &words.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<_>>())?;
    Ok(packets)
}

/// Answers the calls of one dispatch.
pub struct HostCalls<'a> {
    services: &'a Services,
    plan: &'a Plan<'a>,
    memory: &'a GlobalMemory,
    messages: Messages,
    pub console: Console<'a>,
}

impl<'a> HostCalls<'a> {
    pub fn new(services: &'a Services, plan: &'a Plan, memory: &'a GlobalMemory) -> Self {
        let console = Console::new(&services.printer, !plan.launch.cooperative);
        Self { services, plan, memory, messages: Messages::default(), console }
    }

    /// Prints the rest. An assertion is a message and then a trap, so such a `fault` gets the message.
    pub fn finish(&self, fault: Option<&mut Fault>) {
        let Some(fault) = fault else { return self.console.finish(u64::MAX) };
        let workgroup = self.plan.geometry.workgroup_index(fault.workgroup);
        self.console.finish(workgroup);
        let complaint = self.console.complaint(workgroup, fault.wave).filter(|_| fault.is_trap());
        if let Some(text) = complaint {
            // The text is the kernel's, and must not drive the terminal.
            let text = String::from_utf8_lossy(&text).trim_end().replace(char::is_control, " ");
            fault.cause = format!("{} after it reported: {text}", fault.cause);
        }
    }

    fn read<const WORDS: usize>(&self, address: u64) -> Result<[u64; WORDS], MemoryError> {
        let mut words = [[0; 8]; WORDS];
        self.memory.read(address, words.as_flattened_mut())?;
        Ok(words.map(u64::from_le_bytes))
    }

    /// Says whether the packet was ready.
    fn serve(&self, packet: u64, caller: Caller) -> Result<bool, Box<dyn std::error::Error>> {
        let header = HEADERS + packet * HEADER_BYTES;
        let [lanes, service_and_flag] = self.read(header + 8)?;
        if service_and_flag >> 32 & 1 == 0 {
            return Ok(false);
        }
        let mut texts = Vec::new();
        for lane in (0..64).filter(|lane| lanes >> lane & 1 == 1) {
            let address = payloads(self.services.packets) + packet * PAYLOAD_BYTES + lane * SLOT_BYTES;
            let slot: Slot = self.read(address)?;
            let answer = match (service_and_flag as u32, slot) {
                (PRINTF, _) => self.messages.receive(&slot, &mut texts)?,
                (DEVICE_MEMORY, [0, bytes, ..]) => self.services.heap().allocate(bytes, self.memory),
                (DEVICE_MEMORY, [block, ..]) => self.services.heap().free(block).map(|()| 0)?,
                (FUNCTION_CALL, _) => return Err("calling a function of the host is not supported".into()),
                (SANITIZER, [address, ..]) => {
                    return Err(format!("the kernel's AddressSanitizer reports an access at {address:#x}").into());
                }
                (unknown, _) => return Err(format!("the hostcall asks for service {unknown}, which is unknown").into()),
            };
            self.memory.write(address, &answer.to_le_bytes())?;
        }
        if !texts.is_empty() {
            let workgroup = self.plan.geometry.workgroup_index(caller.workgroup);
            self.console.write(Origin { workgroup, barriers: caller.barriers, wave: caller.wave }, texts);
        }
        self.memory.write(header + READY_FLAG_OFFSET, &[0; 4])?;
        Ok(true)
    }
}

impl Host for HostCalls<'_> {
    fn notice_poll(&self, address: u64, caller: Caller) -> Result<bool, String> {
        let offset = address.wrapping_sub(HEADERS);
        let packet = offset / HEADER_BYTES;
        if packet >= self.services.packets || offset % HEADER_BYTES != READY_FLAG_OFFSET {
            return Ok(false);
        }
        self.serve(packet, caller).map_err(|error| error.to_string())
    }
}
