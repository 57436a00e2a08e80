//! Finds functions by name.

use crate::abi::*;
use crate::entry::api;
use crate::state::Hip;

/// One that is missing is found too, and says so when it is called.
fn find(name: &str, is_per_thread: bool, has_new_properties: bool) -> Option<Address> {
    let named = |name: &str| {
        let found = super::functions().chain(crate::missing::FUNCTIONS).find(|function| function.name == name);
        found.map(|function| function.address.expose_provenance() as Address)
    };
    let variants = [("_spt", is_per_thread), ("R0600", has_new_properties), ("", true)];
    variants.into_iter().filter(|&(_, applies)| applies).find_map(|(suffix, _)| named(&format!("{name}{suffix}")))
}

api!(
    #[also(hipGetProcAddress_spt)]
    fn hipGetProcAddress(
        hip: &mut Hip,
        name: Text,
        function: Out<Address>,
        version: i32,
        flags: u64,
        result: Out<u32>,
    ) -> Status {
        valid(flags <= hipEnablePerThreadDefaultStream)?;
        let is_per_thread = flags == hipEnablePerThreadDefaultStream || (flags == 0 && hip.is_per_thread());
        let found = find(&name.read()?, is_per_thread, version >= 600);
        function.set(found.unwrap_or(0))?;
        result.offer(if found.is_some() {
            HIP_GET_PROC_ADDRESS_SUCCESS
        } else {
            HIP_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND
        });
        valid(found.is_some())
    }

    #[also(hipGetDriverEntryPoint_spt)]
    fn hipGetDriverEntryPoint(
        hip: &mut Hip,
        name: Text,
        function: Out<Address>,
        flags: u64,
        result: Out<u32>,
    ) -> Status {
        hipGetProcAddress(hip, name, function, 700, flags, result)
    }
);
