//! A folder in the user's cache, which any number of processes may fill at once.

use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::command::failure::{Failure, Result};

const ADVICE: &str = "set XDG_CACHE_HOME to another folder";

pub struct Cache(PathBuf);

impl Cache {
    /// The folder `name` of wavelift's cache. The loader will be told its path.
    pub fn open(name: &str) -> Result<Self> {
        // The XDG Base Directory Specification has a relative path ignored.
        let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let caches = chosen.or_else(|| Some(env::home_dir()?.join(".cache"))).filter(|path| path.is_absolute());
        let ours = caches.ok_or_else(|| Failure::input(format!("there is no home folder; {ADVICE}")))?.join("wavelift");
        let refusal = |reason| Failure::input(format!("cannot keep the HIP library in {}: {reason}", ours.display()));
        if let Some(special) = ours.to_string_lossy().chars().find(|&character| ":;$".contains(character)) {
            return Err(refusal(format!("the loader takes no path with `{special}`; {ADVICE}")));
        }
        let metadata = fs::create_dir_all(&ours).and_then(|()| fs::metadata(&ours));
        let owner = metadata.map_err(|error| refusal(format!("{error}; {ADVICE}")))?.uid();
        #[allow(unsafe_code, reason = "the standard library does not give the user's ID")]
        // SAFETY: it has no arguments, and cannot fail.
        let user = unsafe { libc::geteuid() };
        if owner != user && owner != 0 {
            return Err(refusal(format!("it belongs to another user, who could change the code in it; {ADVICE}")));
        }
        Ok(Self(ours.join(name)))
    }

    pub fn into_path(self) -> PathBuf {
        self.0
    }

    /// Makes `name` a file with these contents, unless it is one.
    pub fn file(&self, name: &str, contents: &[u8]) -> Result {
        if fs::read(self.0.join(name)).is_ok_and(|old| old == contents) {
            return Ok(());
        }
        self.replace(name, |path| {
            let mut file = fs::File::create_new(path)?;
            file.set_permissions(PermissionsExt::from_mode(0o755))?;
            file.write_all(contents).inspect_err(|_| drop(fs::remove_file(path)))
        })
    }

    /// Makes `name` a symbolic link to `target`, unless it is one.
    pub fn link(&self, name: &str, target: &str) -> Result {
        if fs::read_link(self.0.join(name)).is_ok_and(|old| old == Path::new(target)) {
            return Ok(());
        }
        self.replace(name, |path| symlink(target, path))
    }

    /// A rename, so that no process sees half a file, and those that have the old one mapped keep it.
    fn replace(&self, name: &str, make: impl FnMut(&Path) -> io::Result<()>) -> Result {
        let path = self.0.join(name);
        let made = fs::create_dir_all(path.parent().unwrap_or(&self.0))
            .and_then(|()| tempfile::Builder::new().make_in(&self.0, make))
            .and_then(|new| Ok(new.persist(&path)?));
        made.map_err(|error| Failure::input(format!("cannot write {}: {error}; {ADVICE}", path.display())))
    }
}
