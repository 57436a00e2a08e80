//! The pointers that functions take. Only a program makes them, so each is null or points to what HIP's header says.

#![expect(unsafe_code, reason = "programs pass raw pointers")]

use std::ffi::{CStr, c_char};
use std::ptr;

use super::{Address, Error, Handle, Status, Zero, valid};

/// Where a result goes.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Fails if it is null, so that a function can find that out before it changes anything.
    pub fn check(self) -> Status {
        valid(!self.is_null())
    }

    pub fn set(self, value: T) -> Status {
        self.set_all(&[value])
    }

    /// For a result that the caller may do without.
    pub fn offer(self, value: T) {
        let _ = self.set(value);
    }

    /// For an array with room for `values`.
    pub fn set_all(self, values: &[T]) -> Status {
        self.check()?;
        // SAFETY: the module's contract. Bytes are copied, so the place need not be aligned.
        unsafe { ptr::copy(values.as_ptr().cast::<u8>(), self.0.cast(), size_of_val(values)) };
        Ok(())
    }

    /// For a parameter that goes both ways.
    pub fn get(self) -> Status<T> {
        Array(self.0).get()
    }
}

impl Out<u8> {
    /// For a `void*` whose type another parameter gives.
    pub fn cast<T>(self) -> Out<T> {
        Out(self.0.cast())
    }
}

/// A pointer to values whose number something else gives.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Array<T>(*const T);

/// A pointer to one value.
pub type In<T> = Array<T>;

// SAFETY: a program's memory belongs to none of its threads.
unsafe impl<T> Send for Array<T> {}

impl<T: Copy> Zero for Array<T> {
    const ZERO: Self = Self(ptr::null());
}

impl<T: Copy> Array<T> {
    /// Lends `values` to the program. It must not be read on this side.
    pub fn lend(values: &mut [T]) -> Self {
        Self(values.as_mut_ptr())
    }

    pub fn address(self) -> Address {
        self.0.expose_provenance() as Address
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn get(self) -> Status<T> {
        self.at(0)
    }

    pub fn at(self, index: u64) -> Status<T> {
        valid(!self.is_null())?;
        // SAFETY: the module's contract. Any bits are a value of the types that cross the boundary.
        Ok(unsafe { self.0.add(index as usize).read_unaligned() })
    }

    /// The first `count` values. If there are none, it may be null.
    pub fn read(self, count: impl Into<u64>) -> Status<Vec<T>> {
        (0..count.into()).map(|index| self.at(index)).collect()
    }

    /// For what lies `offset` bytes on, in a union or behind a `void*`.
    pub fn member<U>(self, offset: usize) -> Array<U> {
        Array(if self.is_null() { ptr::null() } else { self.0.wrapping_byte_add(offset).cast() })
    }
}

impl<T> From<Out<T>> for Array<T> {
    fn from(both_ways: Out<T>) -> Self {
        Self(both_ways.0)
    }
}

impl<T> Out<T> {
    /// For what lies `offset` bytes on, in a union.
    pub fn member<U>(self, offset: usize) -> Out<U> {
        Out(if self.0.is_null() { ptr::null_mut() } else { self.0.wrapping_byte_add(offset).cast() })
    }
}

/// A C string.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

// SAFETY: as for `Array`.
unsafe impl Send for Text {}

impl Text {
    pub const NULL: Self = Self(ptr::null());

    /// Lends `text` to the program.
    pub const fn of(text: &CStr) -> Self {
        Self(text.as_ptr())
    }

    pub fn bytes(self) -> Status<Vec<u8>> {
        valid(!self.0.is_null())?;
        // SAFETY: the module's contract.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes().to_vec())
    }

    pub fn read(self) -> Status<String> {
        String::from_utf8(self.bytes()?).map_err(|_| Error::InvalidValue)
    }
}

/// `hipHostFn_t`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct HostFunction(pub Option<extern "C" fn(Address)>);

impl Zero for HostFunction {
    const ZERO: Self = Self(None);
}

/// `hipStreamCallback_t`.
pub type StreamCallback = Option<extern "C" fn(Handle, i32, Address)>;
