//! A store that cannot be used is refused, and left as it was.

use std::fs::{self, Permissions};
use std::os::unix::fs::{FileExt, PermissionsExt};

use crate::process::{Process, once};
use crate::scratch::Scratch;

/// A store with a lease in it, and no log.
fn used() -> Scratch {
    let store = Scratch::new();
    assert_eq!(once(&store, &["claim first outlive"]), "1");
    store.sql().execute_batch("PRAGMA user_version").unwrap();
    assert_eq!(store.file_names(), ["store.db"]);
    store
}

#[track_caller]
fn assert_refuses(process: &Process, store: &Scratch, cause: &str) {
    let before = store.bytes();
    for order in ["claim job wait", "machine"] {
        let reply = process.ask(order);
        assert!(reply.starts_with("BackendError") && reply.contains(cause), "{reply}");
        assert!(reply.contains(store.path.to_str().unwrap()), "{reply}");
    }
    assert!(store.bytes() == before, "the store was changed");
}

#[track_caller]
fn assert_refused(store: &Scratch, cause: &str) {
    assert_refuses(&Process::on(store), store, cause);
}

#[test]
fn a_file_that_is_not_a_database() {
    for contents in ["x".to_owned(), "dear diary\n".repeat(1000)] {
        let store = Scratch::new();
        fs::write(&store.path, contents).unwrap();
        assert_refused(&store, "not a database");
        assert_eq!(store.file_names(), ["store.db"]);
    }
}

#[test]
fn a_folder() {
    let store = Scratch::new();
    fs::create_dir(&store.path).unwrap();
    assert_refused(&store, "not a file");
}

#[test]
fn someone_elses_database() {
    for journal in ["DELETE", "WAL"] {
        let store = Scratch::new();
        let create = format!("PRAGMA journal_mode = {journal}; CREATE TABLE leases (tenant)");
        store.sql_in_the_log().execute_batch(&create).unwrap();
        assert_refused(&store, "another application");
    }
}

#[test]
fn a_newer_format() {
    for connect in [Scratch::sql, Scratch::sql_in_the_log] {
        let store = used();
        connect(&store).execute_batch("PRAGMA user_version = 2").unwrap();
        assert_refused(&store, "upgrade fencepost");
    }
}

#[test]
fn a_format_that_becomes_newer_while_in_use() {
    let store = Scratch::new();
    let process = Process::on(&store);
    process.number("claim first");
    store.sql().execute_batch("PRAGMA user_version = 2").unwrap();
    assert_refuses(&process, &store, "upgrade fencepost");
}

#[test]
fn damage_to_any_page() {
    let pages = used().path.metadata().unwrap().len() / 4096;
    assert!(pages > 5);
    for page in 0..pages {
        let store = used();
        let file = fs::File::options().write(true).open(&store.path).unwrap();
        file.write_all_at(&[0xAA; 3000], (page * 4096).max(100)).unwrap();
        assert_refused(&store, "corrupt");
    }
}

#[test]
fn a_truncated_store() {
    let store = used();
    fs::File::options().write(true).open(&store.path).unwrap().set_len(6000).unwrap();
    assert_refused(&store, "corrupt");
}

#[test]
fn missing_parts() {
    for damage in ["DROP TABLE floors", "DELETE FROM store"] {
        let store = used();
        store.sql().execute_batch(damage).unwrap();
        assert_refused(&store, "corrupt");
    }
}

#[test]
fn a_read_only_file_or_folder() {
    for (file_mode, folder_mode) in [(0o444, 0o777), (0o666, 0o555)] {
        let store = used();
        let set_folder = |mode| fs::set_permissions(&store.folder, Permissions::from_mode(mode));
        fs::set_permissions(&store.path, Permissions::from_mode(file_mode)).unwrap();
        set_folder(folder_mode).unwrap();
        let process = Process::on(&store);
        process.ask("stop-being-root");
        assert_refuses(&process, &store, "read-only");
        set_folder(0o700).unwrap();
    }
}

#[test]
fn a_full_disk_loses_nothing_and_work_resumes_when_there_is_room() {
    let store = Scratch::new();
    let process = Process::on(&store);
    process.number("claim first");
    process.ask(&format!("limit-files-to {}", store.beside("-wal").metadata().unwrap().len()));
    assert_refuses(&process, &store, "full");
    process.ask("limit-files-to 100000000");
    assert_eq!(process.ask("validate"), "true");
    assert!(process.number("claim job") > 1);
}

#[test]
fn a_disk_that_fills_during_creation_leaves_a_store_that_works_later() {
    let store = Scratch::new();
    let reply = once(&store, &["limit-files-to 10000", "claim job"]);
    assert!(reply.starts_with("BackendError") && reply.contains("full"), "{reply}");
    assert_eq!(once(&store, &["claim job"]), "1");
}
