//! A store in a temporary folder.

use std::path::PathBuf;
use std::time::Duration;

use fencepost::blocking::{self, Client};
use fencepost::{ClaimOptions, ClientOptions};
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use tempfile::TempDir;

/// Longer than any test, so that nothing passes merely by expiring.
pub(crate) const HOUR: Duration = Duration::from_secs(3600);
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn lasting() -> ClaimOptions {
    ClaimOptions::new().ttl(HOUR)
}

pub(crate) fn connect(url: &str) -> Client {
    blocking::connect(ClientOptions::new().url(url)).unwrap()
}

pub(crate) struct Scratch {
    pub(crate) folder: TempDir,
    pub(crate) path: PathBuf,
    pub(crate) url: String,
}

impl Scratch {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.db");
        Self { url: format!("sqlite://{}", path.display()), folder, path }
    }

    pub(crate) fn client(&self) -> Client {
        connect(&self.url)
    }

    pub(crate) fn beside(&self, suffix: &str) -> PathBuf {
        self.folder.path().join(format!("store.db{suffix}"))
    }

    /// A plain connection. If it is the last, closing it folds the log into the file.
    pub(crate) fn sql(&self) -> Connection {
        let sql = Connection::open(&self.path).unwrap();
        sql.busy_timeout(PATIENCE).unwrap();
        sql
    }

    /// A connection that leaves what it writes in the log.
    pub(crate) fn sql_in_the_log(&self) -> Connection {
        let sql = self.sql();
        sql.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
        sql
    }

    pub(crate) fn number(&self, query: &str) -> i64 {
        self.sql_in_the_log().query_row(query, [], |row| row.get(0)).unwrap()
    }

    /// The file and its log. The log's index is only a cache.
    pub(crate) fn bytes(&self) -> [Vec<u8>; 2] {
        ["", "-wal"].map(|suffix| std::fs::read(self.beside(suffix)).unwrap_or_default())
    }

    pub(crate) fn file_names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.folder.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}
