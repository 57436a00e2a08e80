//! What the code that clang generates calls, and the helpers that HIP's headers expect of the library.

use half::f16;
use wavelift_runtime::Variable;

use crate::abi::*;
use crate::boundary::{HostRange, Image};
use crate::entry::api;
use crate::state::{Hip, Kind, Role};

/// What clang puts in `.hipFatBinSegment`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Wrapper {
    magic: [u8; 4],
    version: u32,
    image: Image,
}

fn register_managed(
    hip: &mut Hip,
    binary: Handle,
    pointer: Out<Address>,
    first: Address,
    name: Text,
    size: u64,
) -> Status {
    let address =
        hip.allocate_on_host(format!("the variable {}", name.read()?), size.max(1), Kind::ManagedVariable)?.address;
    HostRange { address, size }.copy_from_host(first);
    hip.code.register(binary, Array::from(pointer).address(), name, Role::Managed(Variable { address, size }));
    pointer.set(address)
}

api!(
    fn __hipRegisterFatBinary(hip: &mut Hip, wrapper: In<Wrapper>) -> Handle {
        match wrapper.get() {
            Ok(Wrapper { magic: [b'F', b'P', b'I', b'H'], version: 1, image }) => hip.code.register_binary(image),
            _ => {
                hip.refuse(Error::InvalidImage, "the program's GPU code is not in a fat binary of version 1");
                Handle::NULL
            }
        }
    }

    fn __hipUnregisterFatBinary(hip: &mut Hip, binary: Handle) -> () {
        let _ = hip.unregister_binary(binary);
    }

    /// The parameters that follow are unused.
    fn __hipRegisterFunction(hip: &mut Hip, binary: Handle, stub: Address, _same_name: Text, name: Text) -> () {
        hip.code.register(binary, stub, name, Role::Function(None));
    }

    /// The code object gives what the parameters that follow do.
    fn __hipRegisterVar(hip: &mut Hip, binary: Handle, twin: Address, name: Text) -> () {
        hip.code.register(binary, twin, name, Role::Variable(None));
    }

    /// The host may use the variable at once. Its pages are aligned enough.
    fn __hipRegisterManagedVar(
        hip: &mut Hip,
        binary: Handle,
        pointer: Out<Address>,
        first: Address,
        name: Text,
        size: u64,
    ) -> () {
        if register_managed(hip, binary, pointer, first, name, size).is_err() {
            hip.fail(Error::OutOfMemory, &format!("cannot allocate a managed variable of {size} bytes"));
        }
    }

    /// Having one does no harm. The functions that would bind it say that they are missing.
    #[also(__hipRegisterSurface)]
    fn __hipRegisterTexture(_: &mut Hip) -> () {}

    fn hipCreateChannelDesc(_: &mut Hip, x: i32, y: i32, z: i32, w: i32, f: i32) -> hipChannelFormatDesc {
        hipChannelFormatDesc { x, y, z, w, f }
    }

    fn __gnu_h2f_ieee(_: &mut Hip, bits: u16) -> f32 {
        f16::from_bits(bits).to_f32()
    }

    fn __gnu_f2h_ieee(_: &mut Hip, value: f32) -> u16 {
        f16::from_f32(value).to_bits()
    }
);
