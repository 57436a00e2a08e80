//! A compiler that lasts, for programs that compile many modules against the same libraries.

use std::fmt;

use wavelift_ir::Module;

use crate::{Error, Format, Input, Options, Output};

/// Keeps libraries parsed between compiles. It never changes, so threads may share one.
///
/// ```
/// use wavelift::{Compiler, Input, Options};
///
/// let compiler = Compiler::new(&[Input::library("seven.ll", "define i32 @seven() { ret i32 7 }")]);
/// let ir = "declare i32 @seven()
/// define amdgpu_kernel void @fill(ptr addrspace(1) %out) {
///     %value = call i32 @seven()
///     store i32 %value, ptr addrspace(1) %out
///     ret void
/// }";
/// let mut options = Options::default();
/// for target in ["gfx942", "gfx1100"] {
///     options.target = Some(target.parse()?);
///     assert_eq!(compiler.compile(&[Input::new("fill.ll", ir)], &options)?.kernels[0].name, "fill");
/// }
/// # Ok::<(), wavelift::Error>(())
/// ```
#[derive(Default)]
pub struct Compiler {
    libraries: Vec<Library>,
}

struct Library {
    name: String,
    /// Messages quote from these.
    contents: Vec<u8>,
    /// `None` if the library has a fault. Each compile then reads it, and fails only if it needs the faulty part.
    module: Option<Module>,
}

impl Compiler {
    /// Copies and parses `libraries`, each of which is taken as by [`Input::library`]. A fault in one is an error of
    /// each compile that it matters to.
    pub fn new(libraries: &[Input<'_>]) -> Self {
        let keep = |input: &Input<'_>| Library {
            name: input.name.to_owned(),
            contents: input.contents.to_vec(),
            module: wavelift_ir::read(input.contents, input.name).ok(),
        };
        Self { libraries: wavelift_target::with_ieee_arithmetic(|| libraries.iter().map(keep).collect()) }
    }

    /// What [`compile`](crate::compile) gives for `inputs` and then the libraries. LIR and MIR take no libraries.
    ///
    /// # Errors
    ///
    /// As for [`compile`](crate::compile).
    pub fn compile(&self, inputs: &[Input<'_>], options: &Options) -> Result<Output, Error> {
        if self.libraries.is_empty() || inputs.iter().any(|input| input.format() != Format::Ir) {
            return crate::compile(inputs, options);
        }
        let libraries = self.libraries.iter().map(|library| Input {
            module: library.module.as_ref(),
            ..Input::library(&library.name, &library.contents)
        });
        crate::compile(&Vec::from_iter(inputs.iter().copied().chain(libraries)), options)
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.libraries.iter().map(|library| &library.name).collect();
        f.debug_struct("Compiler").field("libraries", &names).finish()
    }
}
