//! Between the typed metadata and MessagePack, so that one declaration serves both directions.

use rmp::Marker;
use rmp::encode::ByteBuf;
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

/// Reads a document straight into its type. A library has millions of keys, and a tree of them costs more than the rest.
pub(super) fn load<T: Stored>(bytes: &[u8]) -> Result<T, MetadataError> {
    // Where the bytes are no MessagePack at all, that is the better message.
    T::load(&mut Reader(bytes)).map_err(|mismatch| decode(bytes).err().unwrap_or(mismatch))
}

/// The part of a document that is still to be read.
pub(super) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn peek(&self) -> Option<Marker> {
        self.0.first().copied().map(Marker::from_u8)
    }

    pub(super) fn skip(&mut self) -> Result<(), MetadataError> {
        let skipped = rmpv::decode::value_ref::read_value_ref_with_max_depth(&mut self.0, 2 * MAX_DEPTH);
        skipped.map(drop).map_err(|error| MetadataError::expected(&format!("MessagePack: {error}")))
    }

    /// Takes the next value if it is a string.
    #[inline]
    pub(super) fn string(&mut self) -> Option<&'a [u8]> {
        let mut rest = self.0;
        let size = rmp::decode::read_str_len(&mut rest).ok()?;
        let (string, rest) = rest.split_at_checked(size as usize)?;
        self.0 = rest;
        Some(string)
    }

    pub(super) fn keyword(&mut self) -> Result<&'a str, MetadataError> {
        let string = self.string().ok_or_else(|| MetadataError::expected("a string"))?;
        std::str::from_utf8(string).map_err(|_| MetadataError::expected("UTF-8"))
    }

    /// Starts a map, and gives the number of its entries.
    pub(super) fn map(&mut self) -> Result<u32, MetadataError> {
        rmp::decode::read_map_len(&mut self.0).map_err(|_| MetadataError::expected("a map"))
    }
}

/// Writing to a [`ByteBuf`] cannot fail.
pub(super) fn store_str(text: &str, out: &mut ByteBuf) {
    let _ = rmp::encode::write_str(out, text);
}

/// A type that metadata holds.
pub(super) trait Stored: Sized {
    /// Whether a map leaves out its key.
    fn is_absent(&self) -> bool {
        false
    }

    fn store(&self, out: &mut ByteBuf);
    fn load(reader: &mut Reader<'_>) -> Result<Self, MetadataError>;
}

impl Stored for u32 {
    fn store(&self, out: &mut ByteBuf) {
        let _ = rmp::encode::write_uint(out, (*self).into());
    }

    fn load(reader: &mut Reader<'_>) -> Result<Self, MetadataError> {
        // The specification calls some keys boolean that LLVM writes as integers, so either is read as the other.
        let number = match reader.peek() {
            Some(Marker::True | Marker::False) => rmp::decode::read_bool(&mut reader.0).ok().map(Self::from),
            _ => rmp::decode::read_int(&mut reader.0).ok(),
        };
        number.ok_or_else(|| MetadataError::expected("a 32-bit count"))
    }
}

impl Stored for bool {
    fn store(&self, out: &mut ByteBuf) {
        let _ = rmp::encode::write_bool(out, *self);
    }

    fn load(reader: &mut Reader<'_>) -> Result<Self, MetadataError> {
        u32::load(reader).map(|number| number != 0).map_err(|_| MetadataError::expected("a boolean"))
    }
}

impl Stored for String {
    fn store(&self, out: &mut ByteBuf) {
        store_str(self, out);
    }

    fn load(reader: &mut Reader<'_>) -> Result<Self, MetadataError> {
        // LLVM copies names from the IR, where they are any bytes.
        Ok(crate::input::lossy(reader.string().ok_or_else(|| MetadataError::expected("a string"))?).into_owned())
    }
}

impl<T: Stored> Stored for Option<T> {
    fn is_absent(&self) -> bool {
        self.is_none()
    }

    fn store(&self, out: &mut ByteBuf) {
        match self {
            Some(value) => value.store(out),
            None => _ = rmp::encode::write_nil(out),
        }
    }

    fn load(reader: &mut Reader<'_>) -> Result<Self, MetadataError> {
        if reader.peek() == Some(Marker::Null) { reader.skip().map(|()| None) } else { T::load(reader).map(Some) }
    }
}

fn store_items(items: &[impl Stored], out: &mut ByteBuf) {
    let _ = rmp::encode::write_array_len(out, items.len() as u32);
    items.iter().for_each(|item| item.store(out));
}

impl<T: Stored> Stored for Vec<T> {
    fn store(&self, out: &mut ByteBuf) {
        store_items(self, out);
    }

    fn load(reader: &mut Reader<'_>) -> Result<Self, MetadataError> {
        /// A count may be false, so more items than this get their room only as they come.
        const MOST_RESERVED: u32 = 256;
        let count = rmp::decode::read_array_len(&mut reader.0).map_err(|_| MetadataError::expected("a sequence"))?;
        let mut items = Self::with_capacity(count.min(MOST_RESERVED) as usize);
        for index in 0..count {
            items.push(T::load(reader).map_err(|error| error.within(&format!("[{index}]")))?);
        }
        Ok(items)
    }
}

impl<const N: usize> Stored for [u32; N] {
    fn store(&self, out: &mut ByteBuf) {
        store_items(self, out);
    }

    fn load(reader: &mut Reader<'_>) -> Result<Self, MetadataError> {
        Vec::load(reader)?.try_into().map_err(|_| MetadataError::expected(&format!("a sequence of {N}")))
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
            fn store(&self, out: &mut rmp::encode::ByteBuf) {
                let _ = rmp::encode::write_map_len(out, $(u32::from(!self.$field.is_absent()) +)* 0);
                $(if !self.$field.is_absent() {
                    codec::store_str($key, out);
                    self.$field.store(out);
                })*
            }

            fn load(reader: &mut codec::Reader<'_>) -> Result<Self, MetadataError> {
                let mut record = Self::default();
                for _ in 0..reader.map()? {
                    match reader.string() {
                        $(Some(key) if key == $key.as_bytes() => {
                            record.$field = codec::Stored::load(reader).map_err(|error| error.within($key))?
                        })*
                        Some(_) => reader.skip()?,
                        None => reader.skip().and_then(|()| reader.skip())?,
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
            fn store(&self, out: &mut rmp::encode::ByteBuf) {
                codec::store_str(self.name(), out);
            }

            fn load(reader: &mut codec::Reader<'_>) -> Result<Self, MetadataError> {
                reader.keyword().map(Self::from_name)
            }
        }
    };
}

pub(super) use {keywords, record};
