//! The way from the bytes of an input to a verified module.

use crate::upgrade::Upgrader;
use crate::{Error, Module, limits, text, verify};

/// Reads and verifies a module of IR text. `file` names the input in messages.
///
/// ```
/// let module = wavelift_ir::read(b"define amdgpu_kernel void @k() { ret void }", "k.ll")?;
/// assert!(module.functions().all(|(_, function)| function.is_kernel()));
/// # Ok::<(), wavelift_ir::Error>(())
/// ```
pub fn read(input: &[u8], file: &str) -> Result<Module, Error> {
    if input.len() > limits::INPUT_BYTES {
        return Err(Error::in_file(
            file,
            format_args!("inputs above {} MiB are not supported", limits::INPUT_BYTES >> 20),
        ));
    }
    let mut module = text::parse(input, file)?;
    let upgrader = Upgrader::new(&mut module);
    for global in module.globals.keys() {
        upgrader.definition(&mut module, global);
    }
    verify(&module).map_err(|error| error.with_source(input))?;
    Ok(module)
}
