//! Code that a program loads itself. A library is a module, and a library's kernel is a function.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use crate::abi::*;
use crate::boundary::Image;
use crate::entry::api;
use crate::state::Hip;

fn finish_loading(hip: &mut Hip, loaded: Handle, module: Out<Handle>) -> Status {
    hip.make_managed_variables(loaded).and_then(|()| module.set(loaded))
}

fn name_of(name: Text) -> Status<String> {
    name.read().and_then(|name| valid(!name.is_empty()).map(|()| name))
}

api!(
    /// The options that may follow are for a compiler, and the code is compiled already.
    #[also(hipLibraryLoadFromFile)]
    fn hipModuleLoad(hip: &mut Hip, module: Out<Handle>, path: Text) -> Status {
        let path = OsString::from_vec(module.check().and(path.bytes())?);
        valid(!path.is_empty())?;
        let bytes = std::fs::read(path).map_err(|_| Error::FileNotFound)?;
        hip.load(&bytes).and_then(|loaded| finish_loading(hip, loaded, module))
    }

    #[also(hipModuleLoadDataEx, hipModuleLoadFatBinary, hipLibraryLoadData)]
    fn hipModuleLoadData(hip: &mut Hip, module: Out<Handle>, image: Image) -> Status {
        module.check().and(valid(!image.is_null()))?;
        hip.load_image(image).and_then(|loaded| finish_loading(hip, loaded, module))
    }

    #[also(hipLibraryUnload)]
    fn hipModuleUnload(hip: &mut Hip, module: Handle) -> Status {
        require(module == Handle::NULL || hip.code.modules.has(module), Error::NotFound)?;
        hip.unload(module)
    }

    #[also(hipLibraryGetKernel)]
    fn hipModuleGetFunction(hip: &mut Hip, function: Out<Handle>, module: Handle, name: Text) -> Status {
        let name = function.check().and(name_of(name))?;
        function.set(*hip.code.modules.get(module)?.functions.get(&name).ok_or(Error::NotFound)?)
    }

    #[also(hipLibraryGetKernelCount)]
    fn hipModuleGetFunctionCount(hip: &mut Hip, count: Out<u32>, module: Handle) -> Status {
        count.set(hip.code.modules.get(module)?.functions.len() as u32)
    }

    fn hipModuleGetGlobal(hip: &mut Hip, address: Out<Address>, size: Out<u64>, module: Handle, name: Text) -> Status {
        valid(!address.is_null() || !size.is_null())?;
        let variable = hip.variable(module, &name_of(name)?)?;
        address.offer(variable.address);
        size.offer(variable.size);
        Ok(())
    }
);
