//! Contexts. As in CLR, every context is the device's primary one.

use super::device::hipSetDeviceFlags;
use crate::abi::*;
use crate::entry::api;
use crate::state::Hip;

pub const CONTEXT: Handle = Handle(0x17ff_ffff_f000);

fn check(context: Handle) -> Status {
    require(context == CONTEXT, Error::InvalidContext)
}

api!(
    fn hipCtxCreate(hip: &mut Hip, context: Out<Handle>, flags: u32, device: i32) -> Status {
        hip.ordinal(device).map_err(|_| Error::InvalidValue)?;
        hipSetDeviceFlags(hip, flags)?;
        context.set(CONTEXT)?;
        hipCtxPushCurrent(hip, CONTEXT)
    }

    fn hipCtxDestroy(hip: &mut Hip, context: Handle) -> Status {
        valid(context == CONTEXT)?;
        hip.thread().contexts.pop();
        Ok(())
    }

    fn hipCtxPushCurrent(hip: &mut Hip, context: Handle) -> Status {
        check(context).map(|()| hip.thread().contexts.push(context))
    }

    fn hipCtxPopCurrent(hip: &mut Hip, context: Out<Handle>) -> Status {
        hip.thread().contexts.pop().map(|popped| context.offer(popped)).ok_or(Error::InvalidContext)
    }

    fn hipCtxSetCurrent(hip: &mut Hip, context: Handle) -> Status {
        require(context == CONTEXT || context == Handle::NULL, Error::InvalidContext)?;
        let contexts = &mut hip.thread().contexts;
        contexts.pop();
        contexts.extend((context == CONTEXT).then_some(context));
        Ok(())
    }

    fn hipCtxGetCurrent(hip: &mut Hip, context: Out<Handle>) -> Status {
        hip.target().and_then(|_| context.set(CONTEXT))
    }

    /// A context is no peer of its own.
    #[also(hipCtxDisablePeerAccess)]
    fn hipCtxEnablePeerAccess(_: &mut Hip, peer: Handle) -> Status {
        check(peer).and(Err(Error::InvalidDevice))
    }

    fn hipDevicePrimaryCtxRetain(hip: &mut Hip, context: Out<Handle>, device: i32) -> Status {
        hip.ordinal(device).and_then(|_| context.set(CONTEXT))
    }

    /// In CLR neither destroys anything.
    #[also(hipDevicePrimaryCtxReset)]
    fn hipDevicePrimaryCtxRelease(hip: &mut Hip, device: i32) -> Status {
        hip.ordinal(device).map(drop)
    }

    fn hipDevicePrimaryCtxGetState(hip: &mut Hip, device: i32, flags: Out<u32>, is_active: Out<i32>) -> Status {
        require(device == 0, Error::InvalidDevice)?;
        flags.offer(hip.gpu.flags);
        is_active.offer(hip.gpu.is_active().into());
        Ok(())
    }

    /// CLR's primary context is always in use.
    fn hipDevicePrimaryCtxSetFlags(hip: &mut Hip, device: i32) -> Status {
        hip.ordinal(device).and(Err(Error::ContextAlreadyInUse))
    }
);
