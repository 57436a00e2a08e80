//! Between the typed metadata and MessagePack, so that one declaration serves both directions.

use rmpv::ValueRef;

/// The most levels that a document may nest. Real metadata has five.
pub(super) const MAX_DEPTH: usize = 32;

/// What is wrong with a metadata document, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the metadata{}{path} {problem}", if path.is_empty() { "" } else { "'s " })]
pub struct MetadataError {
    /// The keys that lead to it, such as `amdhsa.kernels[0].name`.
    pub path: String,
    /// What is wrong there.
    pub problem: String,
}

impl MetadataError {
    pub(super) fn expected(what: &str) -> Self {
        Self { path: String::new(), problem: format!("is not {what}") }
    }

    pub(super) fn within(mut self, key: &str) -> Self {
        self.path.insert_str(0, key);
        self
    }
}

pub(super) fn encode(value: &ValueRef<'_>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(2048);
    rmpv::encode::write_value_ref(&mut bytes, value).expect("writing to a vector cannot fail");
    bytes
}

pub(super) fn decode(bytes: &[u8]) -> Result<ValueRef<'_>, MetadataError> {
    let mut rest = bytes;
    // rmpv counts two steps for each level.
    rmpv::decode::value_ref::read_value_ref_with_max_depth(&mut rest, 2 * MAX_DEPTH + 4).map_err(|error| {
        MetadataError::expected(&format!("MessagePack at its byte {}: {error}", bytes.len() - rest.len()))
    })
}

/// A type that metadata holds. Nil stands for an absent key.
pub(super) trait Stored: Sized {
    fn store(&self) -> ValueRef<'_>;
    fn load(value: &ValueRef<'_>) -> Result<Self, MetadataError>;
}

pub(super) fn text<'a>(value: &'a ValueRef<'_>) -> Result<&'a str, MetadataError> {
    match value {
        ValueRef::String(string) => string.as_str().ok_or_else(|| MetadataError::expected("UTF-8")),
        _ => Err(MetadataError::expected("a string")),
    }
}

impl Stored for u32 {
    fn store(&self) -> ValueRef<'_> {
        ValueRef::from(*self)
    }

    fn load(value: &ValueRef<'_>) -> Result<Self, MetadataError> {
        // The specification calls some keys boolean that LLVM writes as integers, so either is read as the other.
        let number = if let ValueRef::Boolean(flag) = value { Some(u64::from(*flag)) } else { value.as_u64() };
        number.and_then(|number| number.try_into().ok()).ok_or_else(|| MetadataError::expected("a 32-bit count"))
    }
}

impl Stored for bool {
    fn store(&self) -> ValueRef<'_> {
        ValueRef::Boolean(*self)
    }

    fn load(value: &ValueRef<'_>) -> Result<Self, MetadataError> {
        u32::load(value).map(|number| number != 0).map_err(|_| MetadataError::expected("a boolean"))
    }
}

impl Stored for String {
    fn store(&self) -> ValueRef<'_> {
        ValueRef::from(self.as_str())
    }

    fn load(value: &ValueRef<'_>) -> Result<Self, MetadataError> {
        match value {
            // LLVM copies names from the IR, where they are any bytes.
            ValueRef::String(string) => Ok(string
                .as_str()
                .map_or_else(|| String::from_utf8_lossy(string.as_bytes()).into_owned(), str::to_owned)),
            _ => Err(MetadataError::expected("a string")),
        }
    }
}

impl<T: Stored> Stored for Option<T> {
    fn store(&self) -> ValueRef<'_> {
        self.as_ref().map_or(ValueRef::Nil, T::store)
    }

    fn load(value: &ValueRef<'_>) -> Result<Self, MetadataError> {
        if matches!(value, ValueRef::Nil) { Ok(None) } else { T::load(value).map(Some) }
    }
}

impl<T: Stored> Stored for Vec<T> {
    fn store(&self) -> ValueRef<'_> {
        ValueRef::Array(self.iter().map(T::store).collect())
    }

    fn load(value: &ValueRef<'_>) -> Result<Self, MetadataError> {
        let items = value.as_array().ok_or_else(|| MetadataError::expected("a sequence"))?;
        let load = |(index, item)| T::load(item).map_err(|error| error.within(&format!("[{index}]")));
        items.iter().enumerate().map(load).collect()
    }
}

impl<const N: usize> Stored for [u32; N] {
    fn store(&self) -> ValueRef<'_> {
        ValueRef::Array(self.iter().map(u32::store).collect())
    }

    fn load(value: &ValueRef<'_>) -> Result<Self, MetadataError> {
        Vec::load(value)?.try_into().map_err(|_| MetadataError::expected(&format!("a sequence of {N}")))
    }
}

/// Declares a struct that is stored as a map.
macro_rules! record {
    ($(#[$doc:meta])* pub struct $name:ident { $($(#[$field_doc:meta])* $key:literal $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl codec::Stored for $name {
            fn store(&self) -> rmpv::ValueRef<'_> {
                let mut entries = Vec::with_capacity([$($key),*].len());
                $(match codec::Stored::store(&self.$field) {
                    rmpv::ValueRef::Nil => {}
                    value => entries.push((rmpv::ValueRef::from($key), value)),
                })*
                rmpv::ValueRef::Map(entries)
            }

            fn load(value: &rmpv::ValueRef<'_>) -> Result<Self, MetadataError> {
                let rmpv::ValueRef::Map(entries) = value else { return Err(MetadataError::expected("a map")) };
                let mut record = Self::default();
                for (key, value) in entries {
                    match codec::text(key) {
                        $(Ok($key) => record.$field = codec::Stored::load(value).map_err(|error| error.within($key))?,)*
                        _ => {}
                    }
                }
                Ok(record)
            }
        }
    };
}

/// Declares an enum that is stored as a string.
macro_rules! keywords {
    ($(#[$doc:meta])* pub enum $name:ident { $($variant:ident = $keyword:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub enum $name {
            $(#[doc = concat!("`", $keyword, "`")] $variant,)*
            /// Absent, or a keyword that wavelift does not know.
            #[default]
            Unknown,
        }

        impl $name {
            /// Its keyword.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $keyword,)*
                    Self::Unknown => "unknown",
                }
            }

            /// The value that a keyword stands for.
            pub fn from_name(name: &str) -> Self {
                match name {
                    $($keyword => Self::$variant,)*
                    _ => Self::Unknown,
                }
            }
        }

        impl codec::Stored for $name {
            fn store(&self) -> rmpv::ValueRef<'_> {
                rmpv::ValueRef::from(self.name())
            }

            fn load(value: &rmpv::ValueRef<'_>) -> Result<Self, MetadataError> {
                codec::text(value).map(Self::from_name)
            }
        }
    };
}

pub(super) use {keywords, record};
