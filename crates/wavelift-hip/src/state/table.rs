//! Objects by handle.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::abi::{Error, Handle, Status};

/// Handles look like pointers, but lie where nothing is mapped. So none is also the address of a kernel's stub.
static NEXT: AtomicU64 = AtomicU64::new(0x1800_0000_0000);

impl Handle {
    /// One that nothing has had, and that is greater than all before it.
    pub fn fresh() -> Self {
        Self(NEXT.fetch_add(16, Ordering::Relaxed))
    }
}

/// Its order is that of creation.
#[derive(Clone)]
pub struct Table<T>(BTreeMap<Handle, T>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Table<T> {
    pub fn add(&mut self, object: T) -> Handle {
        let handle = Handle::fresh();
        self.put(handle, object);
        handle
    }

    pub fn put(&mut self, handle: Handle, object: T) {
        self.0.insert(handle, object);
    }

    pub fn has(&self, handle: Handle) -> bool {
        self.0.contains_key(&handle)
    }

    pub fn get(&self, handle: Handle) -> Status<&T> {
        self.0.get(&handle).ok_or(Error::InvalidHandle)
    }

    pub fn get_mut(&mut self, handle: Handle) -> Status<&mut T> {
        self.0.get_mut(&handle).ok_or(Error::InvalidHandle)
    }

    pub fn remove(&mut self, handle: Handle) -> Status<T> {
        self.0.remove(&handle).ok_or(Error::InvalidHandle)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Handle, &T)> {
        self.0.iter().map(|(&handle, object)| (handle, object))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.values_mut()
    }
}
