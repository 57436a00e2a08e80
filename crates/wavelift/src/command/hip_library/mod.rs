//! wavelift's `libamdhip64.so`. The command carries it, and unpacks it into the user's cache:
//!
//! | file | what it is |
//! | --- | --- |
//! | `libwavelift_hip.so` | The crate `wavelift-hip` |
//! | `libamdhip64.so`, and `.so.5` to `.so.7` | [`forwarder`]s to it, each with its file's name as soname |
//! | `hip-5` to `hip-7` | Folders for `-L`, in which `libamdhip64.so` is that release's |

mod cache;
mod forwarder;

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use object::read::elf::ElfFile64;
use object::{Architecture, LittleEndian, Object};
use wavelift_hip_interface::{Export, SYMBOL_PREFIX, exports};

use self::cache::Cache;
use self::forwarder::{Forward, Host};
use crate::command::failure::{Failure, Result};

static CARRIED: Option<&[u8]> = wavelift_embed::shared_library!(wavelift_hip);

const IMPLEMENTATION: &str = "libwavelift_hip.so";
const UNVERSIONED: &str = "libamdhip64.so";
/// The major releases of HIP, each of which has a soname.
const RELEASES: RangeInclusive<u32> = 5..=7;

/// The unpacked files.
pub struct HipLibrary {
    pub folder: PathBuf,
}

impl HipLibrary {
    /// Writes the files that are missing or damaged. The folder is named by its contents, and is never removed.
    pub fn unpack() -> Result<Self> {
        let unsupported = || Failure::input("wavelift's HIP library needs a build for glibc on x86-64 or AArch64");
        let bytes = CARRIED.ok_or_else(unsupported)?;
        let file = ElfFile64::<LittleEndian>::parse(bytes).map_err(|_| unsupported())?;
        let host = match file.architecture() {
            Architecture::X86_64 => Host::X86_64,
            Architecture::Aarch64 => Host::AARCH64,
            _ => return Err(unsupported()),
        };
        let build_id = file.build_id()?.ok_or_else(|| Failure::input("the HIP library was linked with no build ID"))?;
        let build_id: String = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
        let functions = Vec::from_iter(exports().map(forward));

        let cache = Cache::open(&format!("hip-{}-{build_id}", env!("CARGO_PKG_VERSION")))?;
        cache.file(IMPLEMENTATION, bytes)?;
        for release in releases() {
            let name = soname(release);
            cache.file(&name, &forwarder::write(&host, &name, IMPLEMENTATION, &functions))?;
            cache.link(&alias(&name), &name)?;
            if let Some(release) = release {
                for (link, target) in [(UNVERSIONED, &*name), (&name, &name), (IMPLEMENTATION, IMPLEMENTATION)] {
                    cache.link(&format!("hip-{release}/{link}"), &format!("../{target}"))?;
                }
            }
        }
        Ok(Self { folder: cache.into_path() })
    }

    /// The folder for `-L` that gives a program the soname of this major release, or else the one without a number.
    pub fn folder_to_link(&self, release: Option<u32>) -> PathBuf {
        let release = release.filter(|release| RELEASES.contains(release));
        release.map_or_else(|| self.folder.clone(), |release| self.folder.join(format!("hip-{release}")))
    }

    /// The entries of `LD_PRELOAD` that take all of HIP's sonames, after which the loader looks for no other file.
    pub fn preloads(&self) -> impl Iterator<Item = OsString> {
        // A space would end the entry. A bare name is looked for on `LD_LIBRARY_PATH`, but first in `DT_RPATH`.
        let has_space = self.folder.as_os_str().as_encoded_bytes().contains(&b' ');
        releases()
            .map(soname)
            .map(move |name| if has_space { alias(&name).into() } else { self.folder.join(name).into() })
    }
}

/// `None` stands for the name without a number.
fn releases() -> impl Iterator<Item = Option<u32>> {
    [None].into_iter().chain(RELEASES.map(Some))
}

fn soname(release: Option<u32>) -> String {
    release.map_or_else(|| UNVERSIONED.to_owned(), |release| format!("{UNVERSIONED}.{release}"))
}

/// A second name for a forwarder, which no ROCm has.
fn alias(soname: &str) -> String {
    format!("wavelift-{soname}")
}

fn forward(Export { name, version }: Export) -> Forward<'static> {
    // libhiprtc.so has these too, without versions, and needs no GPU. A preloaded library must not hide them.
    Forward { name, version, is_hidden: name.starts_with("hiprtc"), target: [SYMBOL_PREFIX, name].concat() }
}
