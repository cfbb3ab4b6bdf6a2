//! Where the store's files go, and what happens when they are taken away.

use std::fs;
use std::os::unix::fs::MetadataExt;

use fencepost::{ClientOptions, ErrorKind};

use crate::process::{Process, once};
use crate::scratch::{Scratch, connect, lasting};

#[test]
fn local_is_private_and_in_the_state_directory_whatever_the_umask() {
    for (umask, variable, below) in [
        ("000", "XDG_STATE_HOME", "fencepost"),
        ("277", "XDG_STATE_HOME", "fencepost"),
        ("022", "HOME", ".local/state/fencepost"),
    ] {
        let scratch = Scratch::new();
        let root = scratch.folder.path().join("new");
        let mut command = Process::command(&[]);
        command.env_remove("FENCEPOST_URL").env_remove("XDG_STATE_HOME").env(variable, &root);
        let process = Process::start(&mut command);
        process.ask(&format!("umask {umask}"));
        assert_eq!(process.number("claim job"), 1);
        let (folder, mode) = (root.join(below), |path| fs::metadata(path).unwrap().mode() & 0o777);
        assert_eq!([root, folder.clone()].map(mode), [0o700; 2]);
        let files = ["store.db", "store.db-wal", "store.db-shm"].map(|name| folder.join(name));
        assert_eq!(files.map(mode), [0o600; 3]);
    }
}

#[test]
fn a_path_is_data() {
    for (written, name) in [
        ("a b%20c.db", "a b c.db"),
        ("x%3Fmode=memory", "x?mode=memory"),
        ("100%.db", "100%.db"),
        ("%2541%23", "%41#"),
        ("file:it's\"é", "file:it's\"é"),
    ] {
        let scratch = Scratch::new();
        let client = connect(&format!("sqlite://{}/{written}", scratch.folder.path().display()));
        assert!(scratch.file_names().is_empty(), "connecting does no I/O");
        client.claim("job", lasting()).unwrap().release();
        assert_eq!(scratch.file_names()[0], name);
    }
}

#[test]
fn every_spelling_of_a_path_is_the_same_store() {
    let (store, elsewhere) = (Scratch::new(), Scratch::new());
    fs::write(&store.path, "").unwrap();
    let _lease = store.client().claim("job", lasting()).unwrap();
    std::os::unix::fs::symlink(&store.path, &elsewhere.path).unwrap();
    let spellings = ["sqlite:///", "sqlite:", "sqlite+pysqlite:///"];
    let urls = spellings.map(|scheme| format!("{scheme}{}", store.path.display()));
    for url in urls.iter().chain([&elsewhere.url]) {
        assert_eq!(connect(url).claim("job", lasting()).unwrap_err().kind(), ErrorKind::Busy);
    }
}

#[test]
fn a_url_without_an_absolute_file_is_refused() {
    let urls = "sqlite: sqlite:// sqlite:/// sqlite:a.db sqlite://a.db sqlite://./a.db sqlite:file:/a \
                sqlite://host/a.db sqlite:///:memory: sqlite:///tmp/ sqlite:///a.db?mode=ro local:a \
                local:///a local://host local+x: local:?a=b";
    for url in urls.split_whitespace() {
        let error = fencepost::connect(ClientOptions::new().url(url)).expect_err(url);
        assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{url}");
    }
}

#[test]
fn a_deleted_store_ends_its_leases_and_only_a_claim_makes_another() {
    for deleted in [&[""][..], &["", "-wal", "-shm"]] {
        let store = Scratch::new();
        let holder = Process::on(&store);
        holder.number("claim job");
        deleted.iter().for_each(|suffix| fs::remove_file(store.beside(suffix)).unwrap());
        assert_eq!(holder.ask("validate"), "false");
        assert!(!store.path.exists());
        assert_eq!(holder.number("claim job"), 2, "its own tokens still grow");
        assert!(once(&store, &["claim job"]).starts_with("Busy"));
    }
}

#[test]
fn a_holder_that_slept_through_a_new_stores_creation_joins_it() {
    let store = Scratch::new();
    let (sleeper, newcomer) = (Process::on(&store), Process::on(&store));
    sleeper.number("claim job");
    sleeper.pause();
    fs::remove_file(&store.path).unwrap();
    newcomer.number("claim job");
    sleeper.signal(libc::SIGCONT);
    assert_eq!(sleeper.ask("validate"), "false");
    assert!(sleeper.ask("claim job").starts_with("Busy"));
}

#[test]
fn a_replaced_file_is_not_mixed_with_the_former_log() {
    let (store, backup) = (Scratch::new(), Scratch::new());
    let holder = Process::on(&store);
    holder.number("claim first");
    store.sql().execute("VACUUM INTO ?", [backup.path.to_str().unwrap()]).unwrap();
    backup.sql().execute_batch("PRAGMA journal_mode = WAL").unwrap();
    holder.number("claim job");
    let restored = backup.bytes();
    fs::rename(&backup.path, &store.path).unwrap();
    assert_eq!(holder.ask("validate"), "false");
    let reply = once(&store, &["claim job"]);
    assert!(reply.starts_with("BackendError") && reply.contains("was replaced"), "{reply}");
    assert!(store.bytes()[0] == restored[0]);

    drop(holder);
    ["-wal", "-shm"].iter().for_each(|suffix| fs::remove_file(store.beside(suffix)).unwrap());
    assert!(Process::on(&store).number("claim job") > 2);
}

#[test]
fn clients_of_one_process_follow_a_deleted_index() {
    let store = Scratch::new();
    let (idle, active) = (store.client(), store.client());
    let lease = idle.claim("job", lasting()).unwrap();
    active.list("").unwrap();
    fs::remove_file(store.beside("-shm")).unwrap();
    let other = Process::on(&store);
    assert_eq!(other.number("claim second"), 2);
    assert_eq!(active.claim("third", lasting()).unwrap().token(), 3);
    assert_eq!(other.number("claim fourth"), 4);
    assert!(lease.validate().unwrap());
}

#[test]
fn tokens_grow_though_the_log_is_deleted() {
    let store = Scratch::new();
    once(&store, &["draw 10"]);
    fs::remove_file(store.beside("-wal")).unwrap();
    assert!(Process::on(&store).number("claim job") > 10);
}

#[test]
fn a_store_that_is_copied_with_its_log_is_whole() {
    let (store, copy) = (Scratch::new(), Scratch::new());
    once(&store, &["claim job above=5000000"]);
    for suffix in ["", "-wal", "-shm"] {
        fs::copy(store.beside(suffix), copy.beside(suffix)).unwrap();
    }
    assert_eq!(Process::on(&copy).number("claim job supersede"), 5_000_002);
}
