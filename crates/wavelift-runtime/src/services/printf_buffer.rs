//! The `printf` that appends records to a buffer, which is printed when the dispatch has ended.
//!
//! The buffer starts with the bytes used and the bytes available. There are two kinds of record:
//!
//! - OpenCL's is the number of a format in the metadata, then the arguments, whose sizes the format's entry lists.
//! - That of HIP's `-mprintf-kind=buffered` is a dword with its size and two flags, then the hash of a format in the
//!   metadata or the format itself, then the arguments as [`Packed`] has them.

use rustc_hash::FxHashMap;
use wavelift_machine::{GlobalMemory, fixed_address};

use super::console::{Printer, Stream};
use super::format::{Packed, format, integer};
use crate::error::Error;

const ADDRESS: u64 = fixed_address(3, 256);
const HEADER_BYTES: u64 = 8;
const MAX_BYTES: u64 = 64 << 20;
/// The library drops a record without a trace if there is no room for it. With this much more room than the limit, the
/// limit is passed first.
const SLACK_BYTES: u64 = 1 << 20;

/// The address of an empty buffer.
pub fn prepare(memory: &mut GlobalMemory) -> Result<u64, Error> {
    if memory.region_at(ADDRESS).is_none() {
        memory.allocate_at("the printf buffer".to_owned(), ADDRESS, HEADER_BYTES + MAX_BYTES + SLACK_BYTES)?;
    }
    memory.write(ADDRESS, &((MAX_BYTES + SLACK_BYTES) << 32).to_le_bytes())?;
    Ok(ADDRESS)
}

/// Stops at the first record that makes no sense, as one may that a fault has left unfinished.
pub fn print(memory: &GlobalMemory, formats: &[String], printer: &mut Printer) -> Result<(), Error> {
    let mut used = [0; 4];
    memory.read(ADDRESS, &mut used)?;
    let used = integer(&used).min(MAX_BYTES + SLACK_BYTES);
    if used == 0 {
        return Ok(());
    }
    let mut records = vec![0; used as usize];
    memory.read(ADDRESS + HEADER_BYTES, &mut records)?;
    memory.fill(ADDRESS + HEADER_BYTES, &[0], used)?;
    print_records(&records, formats, printer);
    if used > MAX_BYTES {
        return Err(Error::Memory(format!(
            "the printf buffer's {MAX_BYTES} bytes are full, so what was printed is incomplete"
        )));
    }
    Ok(())
}

fn print_records(mut records: &[u8], formats: &[String], printer: &mut Printer) {
    // OpenCL numbers its formats from 1.
    let hashed: FxHashMap<_, _> = formats.iter().filter_map(|entry| hip_entry(entry)).collect();
    let numbered: FxHashMap<_, _> = formats.iter().filter_map(|entry| opencl_entry(entry)).collect();
    while let Some((stream, text)) =
        if hashed.is_empty() { opencl_record(&mut records, &numbered) } else { hip_record(&mut records, &hashed) }
    {
        printer.print(stream, &text);
    }
}

/// `0:0:HASH,FORMAT`, with nothing escaped.
fn hip_entry(entry: &str) -> Option<(u64, &str)> {
    let (hash, text) = entry.strip_prefix("0:0:")?.split_once(',')?;
    Some((u64::from_str_radix(hash, 16).ok()?, text))
}

fn hip_record(records: &mut &[u8], formats: &FxHashMap<u64, &str>) -> Option<(Stream, Vec<u8>)> {
    const TO_STANDARD_ERROR: u64 = 1;
    const HAS_CONSTANT_FORMAT: u64 = 2;
    let control = integer(records.get(..4)?);
    let mut rest = Packed(records.split_off(..(control >> 2) as usize)?.get(4..)?);
    let text = match control & HAS_CONSTANT_FORMAT {
        0 => rest.string(),
        _ => formats.get(&integer(rest.0.split_off(..8)?))?.as_bytes(),
    };
    Some((if control & TO_STANDARD_ERROR == 0 { Stream::Output } else { Stream::Error }, format(text, &mut rest)))
}

/// The sizes of the arguments, and the format.
type OpenClFormat = (Vec<usize>, String);

/// `NUMBER:COUNT:SIZE:...:FORMAT`. The compiler escapes control characters, and colons as `\72`.
fn opencl_entry(entry: &str) -> Option<(u64, OpenClFormat)> {
    const ESCAPES: [(&str, &str); 7] = [
        ("\\a", "\x07"),
        ("\\b", "\x08"),
        ("\\f", "\x0c"),
        ("\\n", "\n"),
        ("\\r", "\r"),
        ("\\v", "\x0b"),
        ("\\72", ":"),
    ];
    let mut rest = entry;
    let mut field = || {
        let number;
        (number, rest) = rest.split_once(':')?;
        number.parse::<usize>().ok()
    };
    let (number, count) = (field()?, field()?);
    let sizes = (0..count).map(|_| field()).collect::<Option<_>>()?;
    let text = ESCAPES.into_iter().fold(rest.to_owned(), |text, (escape, character)| text.replace(escape, character));
    Some((number as u64, (sizes, text)))
}

fn opencl_record(records: &mut &[u8], formats: &FxHashMap<u64, OpenClFormat>) -> Option<(Stream, Vec<u8>)> {
    let (sizes, text) = formats.get(&integer(records.split_off(..4)?))?;
    let arguments: Vec<_> = sizes.iter().map(|&size| records.split_off(..size)).collect::<Option<_>>()?;
    Some((Stream::Output, format(text.as_bytes(), &mut arguments.into_iter())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(records: &[&[u8]], entry: &str) -> [String; 2] {
        let mut printer = Printer::default();
        print_records(&records.concat(), &[entry.to_owned()], &mut printer);
        [Stream::Output, Stream::Error].map(|stream| String::from_utf8(printer.take(stream)).unwrap())
    }

    #[test]
    fn opencl_records_have_sized_arguments_and_vectors() {
        let record: [&[u8]; 5] =
            [&[7, 0, 0, 0], b"hi\0\0", b"x\0\0\0", &[1, 0, 2, 0, 3, 0, 9, 9], &1.5f32.to_le_bytes()];
        assert_eq!(printed(&record, "7:4:4:4:8:4:%s\\72%c %v3hd %g\\n"), ["hi:x 1,2,3 1.5\n", ""]);
    }

    #[test]
    fn hip_records_have_a_hash_or_their_own_format() {
        let hashed: [&[u8]; 3] = [&[20 << 2 | 2, 0, 0, 0], &0xabc_u64.to_le_bytes(), &5_u64.to_le_bytes()];
        let own: [&[u8]; 2] = [&[20 << 2 | 1, 0, 0, 0], b"<%s>\0\0\0\0text\0\0\0\0"];
        let unfinished: [&[u8]; 1] = [&[0; 12]];
        assert_eq!(printed(&[&hashed[..], &own, &unfinished].concat(), "0:0:abc,a:b,%d\\n"), ["a:b,5\\n", "<text>"]);
    }
}
