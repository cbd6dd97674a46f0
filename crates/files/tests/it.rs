//! Tests of what a killed writer leaves behind, and of file locks.

use std::fs;
use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering};

use raywarp_files::{FileLock, check_writable, write_atomically};
use tempfile::TempDir;

#[test]
fn a_temporary_file_is_removed_once_it_has_no_writer() {
    let folder = TempDir::new().unwrap();
    let files = || Vec::from_iter(fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()));
    let (path, mut temporary) = (folder.path().join("a.bin"), Vec::new());
    write_atomically(&path, |out| {
        out.write_all(b"half").and_then(|()| out.flush())?;
        check_writable(&path).unwrap();
        temporary = files();
        Ok(())
    })
    .unwrap();
    for content in ["half", ""] {
        fs::write(&temporary[0], content).unwrap();
        check_writable(&path).unwrap();
        assert_eq!(files(), [&*path]);
    }
}

#[test]
fn one_thread_at_a_time_holds_a_lock() {
    let folder = TempDir::new().unwrap();
    for name in ["a.exr".to_owned(), "long".repeat(60)] {
        let (path, holders) = (folder.path().join(&name), AtomicU32::new(0));
        let contend = || {
            let locks = std::iter::repeat_with(|| FileLock::for_new_file(&path).unwrap()).flatten();
            for _lock in locks.take(100) {
                assert_eq!(holders.fetch_add(1, Ordering::SeqCst), 0);
                std::thread::yield_now();
                holders.fetch_sub(1, Ordering::SeqCst);
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(contend))));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
