//! The types and constants of HIP's headers, under the names that they have there.

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals, reason = "these are C's names")]

/// Declares constants, and `$assertions`, which gives C that holds them against the headers.
macro_rules! constants {
    ($assertions:ident; $($type:ty { $($name:ident = $value:expr,)* })*) => {
        $($(pub const $name: $type = $value;)*)*

        #[cfg(test)]
        pub fn $assertions() -> Vec<String> {
            vec![$($(format!("(long long){} == {}", stringify!($name), $name),)*)*]
        }
    };
}

/// Declares structs, and `$assertions`, which gives C that holds their layouts against the headers. A field that starts
/// with `_` has no name of its own there.
macro_rules! structs {
    ($assertions:ident; $($name:ident { $($field:ident: $type:ty,)* })*) => {
        $(
            #[derive(Clone, Copy)]
            #[repr(C)]
            pub struct $name {
                $(pub $field: $type,)*
            }

            impl $crate::abi::Zero for $name {
                const ZERO: Self = Self { $($field: $crate::abi::Zero::ZERO,)* };
            }
        )*

        #[cfg(test)]
        pub fn $assertions() -> Vec<String> {
            let mut all = Vec::new();
            $(
                let name = stringify!($name);
                all.push(format!("sizeof({name}) == {}", size_of::<$name>()));
                for (field, offset, size) in [$((stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>())),*] {
                    let field = field.trim_start_matches("r#");
                    if !field.starts_with('_') {
                        all.push(format!("offsetof({name}, {field}) == {offset} && sizeof({name}::{field}) == {size}"));
                    }
                }
            )*
            all
        }
    };
}

mod constants;
mod error;
mod pointers;
mod properties;
mod structs;
#[cfg(test)]
mod tests;

pub use constants::*;
pub use error::{Error, Status, require, valid};
pub use pointers::{Array, HostFunction, In, Out, StreamCallback, Text};
pub use properties::*;
pub use structs::*;

/// A pointer that the program and the device share, or one that is only passed on.
pub type Address = u64;

/// The value whose bytes are all 0.
pub trait Zero: Copy {
    const ZERO: Self;
}

macro_rules! zero {
    ($($type:ty),*) => { $(impl Zero for $type { const ZERO: Self = 0; })* };
}
zero!(u8, u16, i32, u32, u64);

impl<T: Zero, const N: usize> Zero for [T; N] {
    const ZERO: Self = [T::ZERO; N];
}

/// Names a stream, an event or the like. It points to nothing, so a stale one is only missing from a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Handle(pub u64);

impl Handle {
    pub const NULL: Self = Self(0);
    pub const LEGACY_STREAM: Self = Self(1);
    pub const PER_THREAD_STREAM: Self = Self(2);
}

impl Zero for Handle {
    const ZERO: Self = Self::NULL;
}
