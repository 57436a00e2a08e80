//! NumPy's `.npz` files, which are zip archives with a `.npy` file for each array.

use std::io::{Cursor, Read, Write};

use zip::result::{ZipError, ZipResult};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

/// What `numpy.savez` calls an array that it was given no name for.
const UNNAMED: &str = "arr_0.npy";
/// No buffer is larger, so a member that claims to be is not unpacked.
const MAX_MEMBER_BYTES: u64 = 17 << 30;

/// An archive starts with its first member, or with its end if it has none.
pub fn is_archive(file: &[u8]) -> bool {
    file.starts_with(b"PK\x03\x04") || file.starts_with(b"PK\x05\x06")
}

/// The name and contents of the member that holds the array `wanted`, or else the only array.
pub fn read(file: &[u8], wanted: Option<&str>) -> Result<(String, Vec<u8>), String> {
    let unreadable = |error: ZipError| format!("it starts as a .npz file does, and cannot be read as one: {error}");
    let mut archive = ZipArchive::new(Cursor::new(file)).map_err(unreadable)?;
    let members = names(&mut archive).map_err(unreadable)?;
    let name = format!("{}.npy", choose(&members, wanted)?);
    let contents = unpack(&mut archive, &name).map_err(unreadable)?;
    Ok((name, contents))
}

fn names(archive: &mut ZipArchive<Cursor<&[u8]>>) -> ZipResult<Vec<String>> {
    (0..archive.len()).map(|index| Ok(archive.by_index_raw(index)?.name()?.into_owned())).collect()
}

fn choose<'a>(members: &'a [String], wanted: Option<&'a str>) -> Result<&'a str, String> {
    let arrays: Vec<_> = members.iter().filter_map(|member| member.strip_suffix(".npy")).collect();
    match (&arrays[..], wanted) {
        ([], _) => Err("it is a zip archive with no NumPy array in it; save the data with numpy.save".to_owned()),
        (_, Some(name)) if arrays.contains(&name) => Ok(name),
        (_, Some(name)) => Err(format!("it has no array {name:?}; it has {}", arrays.join(", "))),
        ([only], None) => Ok(only),
        ([first, ..], None) => {
            Err(format!("it has the arrays {}; choose one by adding its name, as in FILE:{first}", arrays.join(", ")))
        }
    }
}

fn unpack(archive: &mut ZipArchive<Cursor<&[u8]>>, name: &str) -> ZipResult<Vec<u8>> {
    let (member, mut contents) = (archive.by_name(name)?, Vec::new());
    let size = member.size();
    if size > MAX_MEMBER_BYTES {
        return Err(std::io::Error::other(format!("{name} has {size} bytes, more than a buffer can")).into());
    }
    // The checksum is tested on reading past the last byte.
    member.take(size + 1).read_to_end(&mut contents)?;
    Ok(contents)
}

/// The archive with new contents for one member.
pub fn replace(file: &[u8], name: &str, contents: &[u8]) -> ZipResult<Vec<u8>> {
    let (mut old, mut new) = (ZipArchive::new(Cursor::new(file))?, ZipWriter::new(Cursor::new(Vec::new())));
    for index in 0..old.len() {
        let member = old.by_index_raw(index)?;
        if member.name()? == name {
            add(&mut new, name, member.compression(), contents)?;
        } else {
            new.raw_copy_file(member)?;
        }
    }
    Ok(new.finish()?.into_inner())
}

/// An archive of one `.npy` file.
pub fn holding(array: &[u8]) -> ZipResult<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    add(&mut archive, UNNAMED, CompressionMethod::Stored, array)?;
    Ok(archive.finish()?.into_inner())
}

/// As NumPy does, this always uses the 64-bit sizes.
fn add(
    archive: &mut ZipWriter<Cursor<Vec<u8>>>,
    name: &str,
    method: CompressionMethod,
    contents: &[u8],
) -> ZipResult<()> {
    archive.start_file(name, SimpleFileOptions::default().compression_method(method).large_file(true))?;
    Ok(archive.write_all(contents)?)
}
