//! The `CCOB` header and the compressed stream that follows it.

use std::io::{self, Read};

use md5::{Digest, Md5};
use serde::Serialize;
use wavelift_object::read::ReadError;

use super::Fields;

pub(super) const MAGIC: &[u8] = b"CCOB";
/// The most bytes that one compressed bundle may expand to.
pub const MAX_DECOMPRESSED_BYTES: u64 = 1 << 31;
/// The size of the header of version 2.
const HEADER_SIZE: usize = 24;

/// How a bundle is compressed. The discriminants are those of the header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    /// zlib.
    Zlib = 0,
    /// Zstandard.
    Zstd = 1,
}

/// The magic number is short, so this also asks for a plausible version and method.
pub(super) fn starts_header(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) && matches!(bytes.get(4..8), Some([1..=9, 0, 0..=9, 0]))
}

/// The method, the plain bundle, and the number of bytes that the compressed one takes.
pub(super) fn decompress(bytes: &[u8]) -> Result<(Compression, Vec<u8>, usize), ReadError> {
    let mut fields = Fields { bytes, at: MAGIC.len() };
    let (version, method) = (fields.number(2)?, fields.number(2)?);
    // Version 1 does not give its own size, so it ends where its stream does.
    let (total, size) = match version {
        1 => (None, fields.number(4)?),
        2 => (Some(fields.number(4)?), fields.number(4)?),
        3 => (Some(fields.number(8)?), fields.number(8)?),
        _ => return Err(ReadError::new(4, format!("the compressed bundle has version {version}; 1 to 3 are known"))),
    };
    let _hash = fields.take(8)?;
    let compression = match method {
        0 => Compression::Zlib,
        1 => Compression::Zstd,
        _ => return Err(ReadError::new(6, format!("the bundle has the unknown compression method {method}"))),
    };
    if size > MAX_DECOMPRESSED_BYTES {
        let cause = format!("the bundle expands to {size} bytes, and the limit is {MAX_DECOMPRESSED_BYTES}");
        return Err(ReadError::new(8, cause));
    }
    let end = total.unwrap_or(bytes.len() as u64);
    let mut stream = usize::try_from(end).ok().and_then(|end| bytes.get(fields.at..end)).ok_or_else(|| {
        ReadError::new(
            8,
            format!("the compressed bundle claims {end} bytes of {}: it is truncated or corrupt", bytes.len()),
        )
    })?;
    let fail = |cause: String| ReadError::new(fields.at as u64, cause);
    let plain = expand(compression, &mut stream, size)
        .map_err(|error| fail(format!("cannot decompress the bundle: {error}")))?;
    if plain.len() as u64 != size {
        return Err(fail(format!("the bundle does not expand to the {size} bytes that its header gives")));
    }
    Ok((compression, plain, end as usize - if total.is_some() { 0 } else { stream.len() }))
}

/// Memory grows with what the stream really gives, and one byte past `size` shows that it gives too much.
fn expand(compression: Compression, stream: &mut &[u8], size: u64) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    match compression {
        Compression::Zlib => flate2::bufread::ZlibDecoder::new(stream).take(size + 1).read_to_end(&mut plain)?,
        Compression::Zstd => {
            let window = size.max(ruzstd::decoding::DEFAULT_MAX_WINDOW_SIZE);
            let decoder = ruzstd::decoding::StreamingDecoder::new_with_max_window_size(stream, window);
            decoder.map_err(io::Error::other)?.take(size + 1).read_to_end(&mut plain)?
        }
    };
    Ok(plain)
}

/// Writes version 2, which gives its own size and which more runtimes read than version 3. `plain` is no larger than
/// [`MAX_DECOMPRESSED_BYTES`], so the sizes fit.
pub(super) fn compress(plain: &[u8], compression: Compression) -> Vec<u8> {
    let mut stream = Vec::new();
    match compression {
        Compression::Zlib => {
            let mut encoder = flate2::bufread::ZlibEncoder::new(plain, flate2::Compression::default());
            encoder.read_to_end(&mut stream).expect("compressing in memory cannot fail");
        }
        Compression::Zstd => {
            ruzstd::encoding::compress(plain, &mut stream, ruzstd::encoding::CompressionLevel::Fastest)
        }
    }
    let (total, size) = ((HEADER_SIZE + stream.len()) as u32, plain.len() as u32);
    let (version, method, hash) = (2u16.to_le_bytes(), (compression as u16).to_le_bytes(), Md5::digest(plain));
    [MAGIC, &version, &method, &total.to_le_bytes(), &size.to_le_bytes(), &hash[..8], &stream].concat()
}
