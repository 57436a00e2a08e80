//! Puts faults, warnings and traces into words.

use std::fmt::Write as _;
use std::io::Write;

use rustc_hash::FxHashMap;
use wavelift_isa::{Bank, Reg};

use crate::check::{Footprint, register_name};
use crate::fault::{Failure, Fault, Warning};
use crate::machine::Machine;
use crate::program::Program;
use crate::row::lanes_of;
use crate::trap::{Cause, Result, Trap};
use crate::wave::Wave;

pub struct Reporter<'a> {
    program: &'a Program<'a>,
    /// The program's, with the registers that waves really have.
    machine: Machine,
    pub workgroup: [u32; 3],
    trace_error: Option<std::io::Error>,
}

impl<'a> Reporter<'a> {
    pub fn new(program: &'a Program, machine: Machine) -> Self {
        Self { program, machine, workgroup: [0; 3], trace_error: None }
    }

    fn place(&self, address: u64) -> String {
        self.program.code.place(address).unwrap_or_else(|| format!("{address:#x}"))
    }

    /// The place and text of the instruction at `address`.
    fn instruction(&self, address: u64) -> String {
        let (isa, place) = (self.machine.isa(), self.place(address));
        let Some(code) = self.program.code.text_at(address).and_then(|text| text.code_at(address)) else {
            return place;
        };
        match (isa.decode(code), code.first_chunk()) {
            (Ok(decoded), _) => format!("{place}: {}", isa.display(&decoded.insts())),
            (Err(_), Some(&word)) => format!("{place}: .long {:#010x}", u32::from_le_bytes(word)),
            (Err(_), None) => place,
        }
    }

    pub fn failure(&mut self, wave: &Wave, address: u64, trap: Trap) -> Failure {
        if let Some(error) = self.trace_error.take() {
            return Failure::Trace(error);
        }
        Failure::Fault(Box::new(self.fault(wave, address, trap)))
    }

    pub fn warning(&self, wave: &Wave, address: u64, trap: Trap) -> Option<Warning> {
        Some(Warning { check: trap.0.check?, address, details: self.fault(wave, address, trap) })
    }

    fn fault(&self, wave: &Wave, address: u64, trap: Trap) -> Fault {
        let Cause { message, check, lane, conflict } = *trap.0;
        // A recursion passes the same few places many times.
        let mut sources = FxHashMap::default();
        let mut with_source = |address: u64, text: String| match sources
            .entry(address)
            .or_insert_with(|| self.program.code.source_line(address))
        {
            Some(source) => format!("{source}, {text}"),
            None => text,
        };
        // Calls are four bytes long.
        let calls = wave.calls.chunk_by(|a, b| a == b).rev().map(|run| (run[0] - 4, run.len()));
        let calls = calls.map(|(call, count)| (with_source(call, self.place(call)), count)).collect();
        Fault {
            cause: message,
            check,
            kernel: self.program.name.to_owned(),
            workgroup: self.workgroup,
            wave: wave.index,
            lane,
            instruction: with_source(address, self.instruction(address)),
            conflict: conflict.map(|address| with_source(address, self.instruction(address))),
            calls,
        }
    }

    /// Writes an instruction that ran under `exec`, and the registers that it wrote.
    pub fn trace(&mut self, out: &mut dyn Write, wave: &Wave, footprint: &Footprint, exec: u64) -> Result {
        let [x, y, z] = self.workgroup;
        let mut line = format!("({x},{y},{z}) w{} {}", wave.index, self.instruction(footprint.address));
        for (index, reg) in footprint.writes.iter().enumerate() {
            let _ = write!(
                line,
                "{}{}={}",
                if index == 0 { "  ; " } else { " " },
                register_name(reg),
                self.value(wave, reg, exec)
            );
        }
        // Symbol names come from the file, and must not drive the terminal.
        let line: String = line.chars().map(|letter| if letter.is_control() { '?' } else { letter }).collect();
        writeln!(out, "{line}").map_err(|error| {
            self.trace_error = Some(error);
            Trap::new("the trace failed")
        })
    }

    /// In hexadecimal. A vector register has a value for each lane up to the last active one, unless all are the same.
    fn value(&self, wave: &Wave, reg: Reg, exec: u64) -> String {
        let row = match reg.bank() {
            Bank::Scalar => return format!("{:#x}", wave.get(reg)),
            Bank::Vector => usize::from(reg.index()),
            Bank::Accumulator => usize::from(self.machine.vgprs + reg.index()),
        };
        let (Some(row), Some(first)) = (wave.vector.get(row), lanes_of(exec).next()) else { return "[]".to_owned() };
        if lanes_of(exec).all(|lane| row[lane] == row[first]) {
            return format!("{:#x}", row[first]);
        }
        let lane = |lane: usize| if exec >> lane & 1 == 1 { format!("{:x}", row[lane]) } else { "-".to_owned() };
        format!("[{}]", (0..=exec.ilog2() as usize).map(lane).collect::<Vec<_>>().join(" "))
    }
}
