//! Makes C functions of Rust ones.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::abi::{Error, Handle, Status, Text, Zero, hipChannelFormatDesc};
use crate::state::{Hip, thread};

/// An exported function, for `hipGetProcAddress`.
pub struct Function {
    pub name: &'static str,
    pub address: *const (),
}

/// What a function can return.
pub trait Reply {
    type C;
    const AFTER_PANIC: Self::C;

    fn into_c(self) -> Self::C;
}

impl Reply for Status {
    type C = i32;
    const AFTER_PANIC: i32 = Error::Unknown as i32;

    fn into_c(self) -> i32 {
        thread::note_result(self);
        self.map_or_else(|error| error as i32, |()| 0)
    }
}

macro_rules! plain_replies {
    ($($type:ty: $after_panic:expr,)*) => {$(
        impl Reply for $type {
            type C = Self;
            const AFTER_PANIC: Self = $after_panic;

            fn into_c(self) -> Self {
                self
            }
        }
    )*};
}

plain_replies! {
    (): (),
    i32: Error::Unknown as i32,
    u16: 0,
    f32: f32::NAN,
    Handle: Handle::NULL,
    Text: Text::of(c"unknown error"),
    hipChannelFormatDesc: Zero::ZERO,
}

/// Runs a function's body with the state locked. A panic fails the device, and goes no further.
pub fn enter<R: Reply>(name: &'static str, body: impl FnOnce(&mut Hip) -> R) -> R::C {
    catch_unwind(AssertUnwindSafe(|| body(&mut Hip::enter(name)).into_c())).unwrap_or_else(|_| {
        let _ = catch_unwind(|| Hip::enter(name).note_panic(name));
        R::AFTER_PANIC
    })
}

/// The loader calls this after the destructors of the program, and of every library that uses this one.
#[expect(unsafe_code, reason = "the section holds such pointers")]
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn at_exit() {
        let _ = catch_unwind(crate::state::at_exit);
    }
    at_exit
};

/// Exports `$function` as `$name`, and gives its [`Function`].
macro_rules! export {
    ($name:ident, $function:ident, ($hip:tt: $_:ty $(, $argument:ident: $type:ty)* $(,)?), $reply:ty) => {{
        #[allow(unsafe_code, reason = "no other library has symbols with this prefix")]
        #[unsafe(export_name = concat!("wavelift_", stringify!($name)))]
        extern "C" fn entry($($argument: $type),*) -> <$reply as $crate::entry::Reply>::C {
            $crate::entry::enter(stringify!($name), |hip| $function(hip $(, $argument)*))
        }
        $crate::entry::Function { name: stringify!($name), address: entry as *const () }
    }};
}

/// Defines functions, exports them without their first parameter, and lists them in `FUNCTIONS`.
///
/// `#[also(NAME)]` exports one under a further name too.
macro_rules! api {
    ($(
        $(#[doc = $doc:literal])*
        $(#[also($($alias:ident),+)])?
        $visibility:vis fn $name:ident $parameters:tt -> $reply:ty $body:block
    )*) => {
        $(
            $(#[doc = $doc])*
            #[allow(non_snake_case, clippy::too_many_arguments, clippy::unused_unit, reason = "HIP declares it so")]
            $visibility fn $name $parameters -> $reply $body
        )*

        pub const FUNCTIONS: &[$crate::entry::Function] = &[$(
            $crate::entry::export!($name, $name, $parameters, $reply),
            $($($crate::entry::export!($alias, $name, $parameters, $reply),)+)?
        )*];
    };
}

pub(crate) use {api, export};
