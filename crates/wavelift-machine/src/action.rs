//! What executing an instruction does, decided once when it is decoded.

use wavelift_isa::Inst;

use crate::trap::{Result, Trap};
use crate::wave::Wave;
use crate::workgroup::Workgroup;

pub type Action = Box<dyn Fn(&mut Wave, &mut Workgroup) -> Result + Send>;

pub fn action(run: impl Fn(&mut Wave, &mut Workgroup) -> Result + Send + 'static) -> Result<Action> {
    Ok(Box::new(run))
}

/// An action that touches only the wave and cannot fault.
pub fn on_wave(run: impl Fn(&mut Wave) + Send + 'static) -> Result<Action> {
    action(move |wave, _| {
        run(wave);
        Ok(())
    })
}

pub fn nothing() -> Result<Action> {
    on_wave(|_| {})
}

/// Refuses an instruction, saying what it would need.
pub fn unsupported<T>(needs: &str) -> Result<T> {
    Err(Trap::new(format!("unsupported instruction: the emulator has no {needs}")))
}

/// For an operation that the instruction table has and the emulator lacks.
pub fn unknown<T>(inst: &Inst) -> Result<T> {
    unsupported(&format!("semantics for {}", inst.op.name()))
}
