//! Reads the inputs and links them into one module.

mod controls;
mod whole_program;

use wavelift_ir::{Global, Library, Module, Op, Sharing};

use crate::{Error, ErrorKind, Input, Options, overrides};

/// The name of the generated library, in messages.
const CONTROLS: &str = "<device library controls>";

pub(crate) fn read(inputs: &[Input<'_>], options: &Options) -> Result<Module, Error> {
    let in_input = |error| Error::in_ir(ErrorKind::Input, error);
    let (libraries, modules): (Vec<&Input<'_>>, Vec<_>) = inputs.iter().partition(|input| input.is_library);
    if modules.is_empty() {
        return Err(Error::in_options("one input is needed that is not a library"));
    }
    let sharing = Sharing::among(options.threads.get());
    let modules = modules.iter().map(|input| wavelift_ir::read_shared(input.contents, input.name, sharing));
    let module = modules.collect::<Result<_, _>>().and_then(|modules| wavelift_ir::link(modules, Vec::new()));
    let mut module = module.map_err(in_input)?;
    // What is taken from libraries inherits the features, and keeps the rounding that its algorithms were written for.
    overrides::add_features(&mut module, &options.features)?;
    if options.contract {
        overrides::allow_contraction(&mut module);
    }
    wavelift_lower::bind_opencl_printf(&mut module).map_err(in_input)?;
    if !libraries.is_empty() {
        module = add_libraries(module, &libraries, options).map_err(in_input)?;
    }
    controls::correct(&mut module, options).map_err(in_input)?;
    if options.whole_program {
        whole_program::close(&mut module, options).map_err(in_input)?;
    }
    Ok(module)
}

fn add_libraries(module: Module, inputs: &[&Input<'_>], options: &Options) -> Result<Module, wavelift_ir::Error> {
    let (controls, version) = (controls::as_text(&module, options), controls::code_object_version(&module, options));
    let libraries = inputs.iter().map(|input| match input.module {
        Some(module) => Ok(Library::of(module)),
        None => Library::open(input.contents, input.name),
    });
    let libraries: Vec<_> =
        libraries.chain([Library::open(controls.as_bytes(), CONTROLS)]).collect::<Result<_, _>>()?;
    let versions: Vec<_> = libraries.iter().map(Library::code_object_version).collect();
    let module = wavelift_ir::link(vec![module], libraries)?;
    for (input, stated) in inputs.iter().zip(versions) {
        if let Some(stated) = stated.filter(|&stated| !controls::share_hidden_arguments(stated, version))
            && let Some(reader) = reader_of_hidden_arguments(&module, input.name)
        {
            let message = format!(
                "it reads the hidden arguments of code object version {stated}, but the output has version {version}"
            );
            return Err(wavelift_ir::Error::at_global(&module, reader, message));
        }
    }
    Ok(module)
}

/// A function from the input called `file` that asks where the hidden arguments are.
fn reader_of_hidden_arguments(module: &Module, file: &str) -> Option<Global> {
    let asks = |op: Op| match op {
        Op::Call { callee, .. } => module.intrinsic(callee) == Some(wavelift_ir::Intrinsic::AMDGCN_IMPLICITARG_PTR),
        _ => false,
    };
    let mut own = module.symbols.iter().copied().filter(|&global| &*module[global].file == file);
    own.find(|&global| module[global].body().is_some_and(|body| body.insts().any(|inst| asks(body[inst].op))))
}
