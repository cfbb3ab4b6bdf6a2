//! The recipe in examples/cron.

use crate::support::Store;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/cron");

pub(crate) fn one_host_of_five_runs_each_tick(store: &Store) {
    let crontab = std::fs::read_to_string(format!("{FOLDER}/crontab")).unwrap();
    let line = crontab.lines().last().unwrap().splitn(6, ' ').last().unwrap();
    let host = || {
        let mut shell = store.program("sh");
        shell.args(["-c", &format!("PATH=$PATH:$RECIPE; {line}")]);
        store.spawn(shell.env("RECIPE", FOLDER).env("HOME", store.folder.path()))
    };
    for tick in 1..=3 {
        let on_time = [(); 4].map(|()| host()).map(|host| host.end());
        let late = host().end();
        for ended in on_time.into_iter().chain([late]) {
            assert_eq!(ended.exits(0).stderr, "");
        }
        let log = store.read("hourly-report.log");
        let tokens: Vec<u64> =
            log.lines().map(|line| line.split(' ').next().unwrap().parse().unwrap()).collect();
        assert_eq!(tokens.len(), tick, "{log}");
        assert!(tokens.is_sorted_by(|a, b| a < b), "{log}");
        // In place of waiting half an hour for the hold to end.
        store.call("revoke hourly-report").ok();
    }
}

#[test]
fn on_the_embedded_store() {
    one_host_of_five_runs_each_tick(&Store::new());
}
