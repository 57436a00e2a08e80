//! Buffers as files and text: raw bytes, NumPy's `.npy`, and printed values.

use std::str::FromStr;

use npyz::{DType, Endianness, NpyHeader, Order};

use super::number::{Kind, NumberType};

const NPY_MAGIC: &[u8] = b"\x93NUMPY";

/// The size of an output: a number of bytes, or dimensions and an element type.
#[derive(Clone, Debug)]
pub struct Shape {
    dimensions: Vec<u64>,
    pub element: Option<NumberType>,
    pub bytes: u64,
}

impl FromStr for Shape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (dimensions, element) = match text.rsplit_once('x') {
            Some((dimensions, element)) => (dimensions, Some(element.parse::<NumberType>()?)),
            None => (text, None),
        };
        let malformed = || format!("{text:?} is not a size; give bytes, such as 4096, or a shape, such as 4x256xf32");
        let dimensions: Vec<u64> =
            dimensions.split('x').map(str::parse).collect::<Result<_, _>>().map_err(|_| malformed())?;
        let element_bytes = element.unwrap_or(NumberType::BYTE).bytes as u64;
        let bytes = dimensions
            .iter()
            .try_fold(element_bytes, |bytes, &count| bytes.checked_mul(count))
            .ok_or_else(malformed)?;
        Ok(Self { dimensions, element, bytes })
    }
}

impl Shape {
    /// What precedes the data in a `.npy` file of format 1.0. NumPy has no bfloat, so that is written as its bits.
    pub fn npy_header(&self) -> Vec<u8> {
        let NumberType { kind, bytes } = self.element.unwrap_or(NumberType::BYTE);
        let letter = match kind {
            Kind::Signed => 'i',
            Kind::Unsigned | Kind::Bfloat => 'u',
            Kind::Float => 'f',
        };
        let shape: String = self.dimensions.iter().map(|count| format!("{count},")).collect();
        let fields = format!("{{'descr': '<{letter}{bytes}', 'fortran_order': False, 'shape': ({shape})}}");
        // The data starts at a multiple of 64 bytes, after the magic, the version, the length and a newline.
        let width = (fields.len() + 11).next_multiple_of(64) - 11;
        [NPY_MAGIC, &[1, 0], &(width as u16 + 1).to_le_bytes(), format!("{fields:width$}\n").as_bytes()].concat()
    }

    /// The values, with a line for each row of the last dimension.
    pub fn text(&self, element: NumberType, data: &[u8]) -> String {
        let row = self.dimensions.last().map_or(1, |&count| count.max(1) as usize);
        let values = data.chunks_exact(element.bytes).enumerate();
        values.map(|(index, bytes)| element.format(bytes) + if (index + 1) % row == 0 { "\n" } else { " " }).collect()
    }
}

pub fn is_npy(file: &[u8]) -> bool {
    file.starts_with(NPY_MAGIC)
}

/// The name of a container of arrays that is not read. Its header would pass for data.
fn foreign_format(file: &[u8]) -> Option<&'static str> {
    let start = &file[..file.len().min(512)];
    let mentions = |word: &[u8]| start.windows(word.len()).any(|window| window == word);
    match file {
        _ if file.starts_with(b"\x89HDF\r\n\x1a\n") => Some("an HDF5 file"),
        _ if file.starts_with(b"MATLAB ") && mentions(b"MAT-file") => Some("a MATLAB file"),
        [b'G', b'G', b'U', b'F', 1..=3, 0, 0, 0, ..] => Some("a GGUF file"),
        _ if is_safetensors(file) => Some("a safetensors file"),
        [0x80, 2..=5, ..] if mentions(b"numpy") || mentions(b"torch") => Some("a Python pickle"),
        // gzip keeps the name of what it packed.
        [0x1f, 0x8b, 8, ..] if mentions(b".npy\0") || mentions(b".npz\0") => Some("compressed with gzip"),
        _ => None,
    }
}

/// It has no magic number, but a length and then that much JSON. Raw integers can start in the same way.
fn is_safetensors(file: &[u8]) -> bool {
    let header =
        file.split_first_chunk().and_then(|(length, rest)| rest.get(..u64::from_le_bytes(*length).try_into().ok()?));
    header.is_some_and(|json| serde_json::from_slice::<serde_json::Value>(json).is_ok_and(|value| value.is_object()))
}

/// Where a file's data starts: after the header if it is a NumPy array, else at once.
pub fn data_offset(file: &[u8]) -> Result<usize, String> {
    if let Some(format) = foreign_format(file) {
        return Err(format!("it is {format}; give raw bytes, or a file from numpy.save or numpy.savez"));
    }
    if !is_npy(file) {
        return Ok(0);
    }
    let mut data = file;
    let header = NpyHeader::from_reader(&mut data).map_err(|error| format!("its NumPy header is damaged: {error}"))?;
    if header.order() == Order::Fortran && header.shape().iter().filter(|&&count| count > 1).count() > 1 {
        return Err("the array is in Fortran order; save numpy.ascontiguousarray(array) instead".to_owned());
    }
    let dtype = header.dtype();
    if is_big_endian(&dtype) {
        return Err("the array is big-endian, and the GPU is little-endian".to_owned());
    }
    let element = dtype.num_bytes().ok_or("the array holds Python objects, not numbers")?;
    let size = header.shape().iter().fold(element as u64, |size, &count| size.saturating_mul(count));
    if size != data.len() as u64 {
        return Err(format!("its NumPy header describes {size} bytes of data, and it has {}", data.len()));
    }
    Ok(file.len() - data.len())
}

fn is_big_endian(dtype: &DType) -> bool {
    match dtype {
        DType::Plain(plain) => plain.endianness() == Endianness::Big,
        DType::Array(_, element) => is_big_endian(element),
        DType::Record(fields) => fields.iter().any(|field| is_big_endian(&field.dtype)),
    }
}
