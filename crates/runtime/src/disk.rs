//! Keeps what was costly to make from one run of a program to the next.
//!
//! An entry is one file, named after the SHA-256 of everything that it was made from, so it cannot be stale. It
//! starts with a digest of its name and contents, so a damaged one is a miss. No failure here is an error.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::hash::{Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

/// Names the folder, or is `off`.
const VARIABLE: &str = "RAYWARP_CACHE";
/// Past this size, the entries that have gone unused the longest are removed.
const MOST_BYTES: u64 = 256 << 20;
/// Starts the name of every file that the cache writes. The cache removes no others.
const PREFIX: &str = "raywarp-entry-";

/// The name of an entry.
#[derive(Clone, Debug)]
pub(crate) struct Key(String);

/// Feeds the bytes of any `Hash` to SHA-256. They may differ between platforms, which only costs a miss.
struct Digester(Sha256);

impl Hasher for Digester {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("the whole digest is used")
    }
}

fn digest(value: &impl Hash) -> [u8; 32] {
    let mut digester = Digester(Sha256::new());
    value.hash(&mut digester);
    digester.0.finalize().into()
}

impl Key {
    /// The entry of this `kind` that this very compiler makes from `inputs`.
    pub fn new(kind: &str, inputs: &impl Hash) -> Self {
        let bytes = digest(&(raywarp_compiler::FINGERPRINT, env!("CARGO_PKG_VERSION"), inputs));
        Self(bytes.iter().fold(format!("{PREFIX}{kind}-"), |name, byte| format!("{name}{byte:02x}")))
    }
}

/// A folder of entries, or none.
#[derive(Clone, Debug)]
pub(crate) struct Disk {
    folder: Option<PathBuf>,
    most_bytes: u64,
}

/// The user's folder for caches.
fn usual_folder() -> Option<PathBuf> {
    let named = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let in_home = |path| Some(std::env::home_dir()?.join(path));
    match std::env::consts::OS {
        "windows" => named("LOCALAPPDATA"),
        "macos" => in_home("Library/Caches"),
        _ => named("XDG_CACHE_HOME").or_else(|| in_home(".cache")),
    }
}

/// Whether only this user can write to `folder`. Entries become code, so no one else's may be read.
fn is_private(folder: &Path) -> bool {
    #[cfg(unix)]
    return folder.metadata().is_ok_and(|found| {
        use std::os::unix::fs::MetadataExt;
        // SAFETY: `geteuid` takes nothing, touches no memory and cannot fail.
        found.uid() == unsafe { libc::geteuid() } && found.mode() & 0o022 == 0
    });
    #[cfg(not(unix))]
    folder.is_dir()
}

impl Disk {
    pub fn from_environment() -> Self {
        Self::named(std::env::var_os(VARIABLE))
    }

    fn named(name: Option<OsString>) -> Self {
        let folder = match name.filter(|name| !name.is_empty()) {
            Some(name) if name.eq_ignore_ascii_case("off") => None,
            Some(name) => std::path::absolute(name).ok(),
            None => usual_folder().map(|caches| caches.join("raywarp")),
        };
        Self { folder, most_bytes: MOST_BYTES }
    }

    /// Whether anything is kept.
    pub fn is_on(&self) -> bool {
        self.folder.is_some()
    }

    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let folder = self.folder.as_ref().filter(|folder| is_private(folder))?;
        let (file, mut bytes) = (File::open(folder.join(&key.0)).ok()?, Vec::new());
        (&file).take(self.most_bytes).read_to_end(&mut bytes).ok()?;
        let (stated, contents) = bytes.split_first_chunk()?;
        // The modification time tells which entries are in use.
        let _ = file.set_modified(SystemTime::now());
        (*stated == digest(&(&key.0, contents))).then(|| contents.to_vec())
    }

    pub fn put(&self, key: &Key, contents: &[u8]) {
        if let Some(folder) = &self.folder {
            let _ = self.write(folder, key, contents);
        }
    }

    fn write(&self, folder: &Path, key: &Key, contents: &[u8]) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder)?;
        if !is_private(folder) {
            return Ok(());
        }
        let mut file = tempfile::Builder::new().prefix(PREFIX).tempfile_in(folder)?;
        file.write_all(&digest(&(&key.0, contents)))?;
        file.write_all(contents)?;
        file.persist(folder.join(&key.0))?;
        self.trim(folder)
    }

    fn trim(&self, folder: &Path) -> io::Result<()> {
        let mut entries = Vec::from_iter(folder.read_dir()?.flatten().filter_map(|entry| {
            let found =
                entry.metadata().ok().filter(|_| entry.file_name().to_string_lossy().starts_with(PREFIX))?;
            // A small file still takes a block, and this bounds their number too.
            Some((found.modified().ok()?, found.len().max(16 << 10), entry.path()))
        }));
        entries.sort();
        let mut total = 0;
        for (_, bytes, path) in entries.into_iter().rev() {
            total += bytes;
            if total > self.most_bytes {
                // Another process may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn disk() -> (tempfile::TempDir, PathBuf, Disk) {
        let outer = tempfile::tempdir().unwrap();
        let folder = outer.path().join("new/cache");
        (outer, folder.clone(), Disk::named(Some(folder.into())))
    }

    #[test]
    fn damage_is_a_miss() {
        let ((_outer, folder, disk), key, other) = (disk(), Key::new("test", &1), Key::new("test", &2));
        disk.put(&key, b"contents");
        assert_eq!((disk.get(&key).as_deref(), disk.get(&other)), (Some(&b"contents"[..]), None));
        let path = folder.join(&key.0);
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped[..], &whole[..at]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(disk.get(&key), None);
            }
        }
        fs::write(folder.join(&other.0), whole).unwrap();
        assert_eq!(disk.get(&other), None);
        disk.put(&key, b"mended");
        assert_eq!(disk.get(&key).unwrap(), b"mended");
    }

    #[test]
    fn only_its_own_least_used_entries_make_room() {
        let (_outer, folder, disk) = disk();
        let (disk, keys) =
            (Disk { most_bytes: 70_000, ..disk }, [0, 1, 2, 3].map(|key| Key::new("test", &key)));
        for (key, seconds) in keys[..3].iter().zip(1..) {
            disk.put(key, &[0; 20_000]);
            let file = File::options().write(true).open(folder.join(&key.0)).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
        }
        fs::write(folder.join("notes.txt"), [0; 100_000]).unwrap();
        disk.get(&keys[0]).unwrap();
        disk.put(&keys[3], &[0; 20_000]);
        assert_eq!(keys.map(|key| disk.get(&key).is_some()), [true, false, true, true]);
        assert!(folder.join("notes.txt").exists());
        assert!(!Disk::named(Some("OFF".into())).is_on());
    }

    #[cfg(unix)]
    #[test]
    fn a_folder_that_others_can_write_is_not_used() {
        use std::os::unix::fs::PermissionsExt;
        let ((_outer, folder, disk), key) = (disk(), Key::new("test", &1));
        disk.put(&key, b"contents");
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(&folder), mode(&folder.join(&key.0))), (0o700, 0o600));
        fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).unwrap();
        assert_eq!(disk.get(&key), None);
    }
}
