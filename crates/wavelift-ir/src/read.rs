//! The way from the bytes of an input to a verified module.

use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::upgrade::Upgrader;
use crate::verify::{Verifier, verify_on};
use crate::{Error, Global, Module, Sharing, bitcode, limits, text};

/// Reads and verifies a module of IR text or bitcode. `file` names the input in messages.
///
/// ```
/// let module = wavelift_ir::read(b"define amdgpu_kernel void @k() { ret void }", "k.ll")?;
/// assert!(module.functions().all(|(_, function)| function.is_kernel()));
/// # Ok::<(), wavelift_ir::Error>(())
/// ```
pub fn read(input: &[u8], file: &str) -> Result<Module, Error> {
    read_shared(input, file, Sharing::among(1))
}

/// [`read`] on several threads.
pub fn read_shared(input: &[u8], file: &str, sharing: Sharing) -> Result<Module, Error> {
    let sharing = Sharing { threads: sharing.threads.min(input.len() / sharing.least_bytes.max(1)), ..sharing };
    let mut module = match Unverified::open(input, file, sharing)? {
        Unverified::Text(module) => module,
        Unverified::Bitcode(mut reader) => {
            for global in reader.module.globals.keys() {
                reader.load(global).map_err(|cause| Error::at_global(&reader.module, global, cause))?;
            }
            reader.module
        }
    };
    let mut upgrader = Upgrader::new(&mut module);
    for global in module.globals.keys() {
        upgrader.definition(&mut module, global);
    }
    verify_on(&module, sharing.threads).map_err(|error| error.with_source(input))?;
    Ok(module)
}

#[allow(clippy::large_enum_variant, reason = "there is one for each input")]
enum Unverified<'a> {
    Text(Module),
    Bitcode(bitcode::Reader<'a>),
}

impl<'a> Unverified<'a> {
    fn open(input: &'a [u8], file: &str, sharing: Sharing) -> Result<Self, Error> {
        if input.len() > limits::INPUT_BYTES {
            let limit = limits::INPUT_BYTES >> 20;
            return Err(Error::in_file(file, format_args!("inputs above {limit} MiB are not supported")));
        }
        let mut opened = if bitcode::is_bitcode(input) {
            Self::Bitcode(bitcode::Reader::open(input, file).map_err(|cause| Error::in_file(file, cause))?)
        } else {
            Self::Text(text::parse(input, file, sharing)?)
        };
        check_names_differ(opened.module_mut()).map_err(|error| error.with_source(input))?;
        Ok(opened)
    }

    fn module_mut(&mut self) -> &mut Module {
        match self {
            Self::Text(module) => module,
            Self::Bitcode(reader) => &mut reader.module,
        }
    }
}

/// Bitcode can repeat a name, and in either form an unnamed symbol may be given one that another has.
fn check_names_differ(module: &Module) -> Result<(), Error> {
    let mut names = FxHashSet::with_capacity_and_hasher(module.symbols.len(), FxBuildHasher);
    match module.symbols.iter().find(|&&global| !names.insert(&*module[global].name)) {
        Some(&global) => Err(Error::at_global(module, global, "another symbol has the same name")),
        None => Ok(()),
    }
}

/// A module that [`link`](crate::link) takes definitions from as they are needed.
pub struct Library<'a>(Source<'a>);

enum Source<'a> {
    Input(Box<Lazy<'a>>),
    Read(&'a Module),
}

/// A definition is verified only when it is needed, and one in bitcode is not even read before.
struct Lazy<'a> {
    input: &'a [u8],
    contents: Unverified<'a>,
    upgrader: Upgrader,
    verifier: Verifier,
}

impl<'a> Library<'a> {
    /// Reads the symbols of a module of IR text or bitcode. `file` names the input in messages.
    pub fn open(input: &'a [u8], file: &str) -> Result<Self, Error> {
        let mut contents = Unverified::open(input, file, Sharing::among(1))?;
        let upgrader = Upgrader::new(contents.module_mut());
        Ok(Self(Source::Input(Box::new(Lazy { input, contents, upgrader, verifier: Verifier::default() }))))
    }

    /// A module that [`read`] gave. Linking leaves it as it is.
    pub fn of(module: &'a Module) -> Self {
        Self(Source::Read(module))
    }

    /// The code object version that its code was written for, unless it states none or adapts to any.
    pub fn code_object_version(&self) -> Option<u64> {
        self.module().code_object_version().filter(|_| !self.module().adapts_to_any_version())
    }

    pub(crate) fn module(&self) -> &Module {
        match &self.0 {
            Source::Read(module) => module,
            Source::Input(lazy) => match &lazy.contents {
                Unverified::Text(module) => module,
                Unverified::Bitcode(reader) => &reader.module,
            },
        }
    }

    pub(crate) fn defines(&self, global: Global) -> bool {
        let is_unloaded =
            |lazy: &Lazy<'_>| matches!(&lazy.contents, Unverified::Bitcode(it) if it.has_unloaded_definition(global));
        !self.module()[global].is_declaration() || matches!(&self.0, Source::Input(lazy) if is_unloaded(lazy))
    }

    /// Makes the definition of `global` present and verified.
    pub(crate) fn load(&mut self, global: Global) -> Result<(), Error> {
        let Source::Input(lazy) = &mut self.0 else { return Ok(()) };
        let Lazy { input, contents, upgrader, verifier } = &mut **lazy;
        if let Unverified::Bitcode(reader) = contents {
            reader.load(global).map_err(|cause| Error::at_global(&reader.module, global, cause))?;
        }
        let module = contents.module_mut();
        upgrader.definition(module, global);
        verifier.global(module, global).map_err(|error| error.with_source(input))
    }
}
