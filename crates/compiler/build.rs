//! Gives the crate a fingerprint of its own source.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    path.hash(hasher);
    if path.is_file() {
        return std::fs::read(path).map(|bytes| bytes.hash(hasher));
    }
    let mut entries = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    entries.iter().try_for_each(|entry| hash_tree(entry, hasher))
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    hash_tree(Path::new("src"), &mut hasher)?;
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-env=RAYWARP_COMPILER_FINGERPRINT={:016x}", hasher.finish());
    Ok(())
}
