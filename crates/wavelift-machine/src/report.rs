//! Puts faults, warnings and traces into words.

use std::fmt::Write as _;
use std::io::Write;

use rustc_hash::FxHashMap;
use wavelift_isa::{Bank, Reg};

use crate::check::{Footprint, register_name};
use crate::fault::{Failure, Fault, Warning};
use crate::machine::Machine;
use crate::place::{Call, Place};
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

    fn place(&self, address: u64) -> Place {
        self.program.code.place(address).unwrap_or(Place { address, ..Place::default() })
    }

    fn instruction(&self, address: u64) -> Place {
        Place::of_instruction(self.program.code, self.machine.isa(), address)
    }

    /// Adds what only the source knows to the place of `address`.
    fn in_source(&self, address: u64, place: Place) -> Place {
        let mut sources = self.program.code.sources(address).into_iter();
        let function = place.function.as_deref().map(|symbol| self.program.code.demangle(symbol));
        Place { function, source: sources.next(), inlined_at: sources.collect(), ..place }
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
        let Cause { message, check, lane, conflict, allocation, is_past } = *trap.0;
        // A recursion passes the same few places many times.
        let mut places = FxHashMap::default();
        let calls = if is_past { &[][..] } else { &wave.calls }.chunk_by(|a, b| a == b).rev().map(|run| {
            // Calls are four bytes long.
            let call = run[0] - 4;
            let place = places.entry(call).or_insert_with(|| self.in_source(call, self.place(call)));
            Call { place: place.clone(), count: run.len() }
        });
        Fault {
            cause: message,
            check,
            kernel: self.program.code.demangle(self.program.name),
            symbol: self.program.name.to_owned(),
            workgroup: self.workgroup,
            wave: wave.index,
            lane,
            place: self.in_source(address, self.instruction(address)),
            conflict: conflict.map(|address| self.in_source(address, self.instruction(address))),
            calls: calls.collect(),
            allocation,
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
        // One write keeps the line whole among what the kernel prints.
        out.write_all((line + "\n").as_bytes()).map_err(|error| {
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
