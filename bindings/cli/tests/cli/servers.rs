//! The command against real servers.

use fencepost_test_servers::{Options, Server};
use serde_json::json;

use crate::stopping::STUBBORN;
use crate::support::{Store, all_dead, eventually, patient};

#[test]
#[cfg_attr(not(feature = "servers"), ignore = "needs the feature `servers`")]
fn schema_status_run_and_doctor_work_on_postgres() {
    let Some(server) = Server::start("postgres", Options::new().password()) else { return };
    let (store, password) = (Store::at(server.url()), server.info("password"));
    let tables =
        || server.admin(&["SELECT count(*) FROM pg_tables WHERE tablename = 'fencepost_leases'"]);
    let sql = store.call("schema").ok();
    assert_eq!(tables().trim(), "0");
    let applied = store.call("schema --apply").ok();
    assert_eq!(tables().trim(), "1");
    server.admin_with_stdin(&[], &sql);

    let status = store.call("run job --owner me -- fencepost status --json").json(0);
    assert_eq!([&status["leases"][0]["name"], &status["leases"][0]["owner"]], ["job", "me"]);
    let doctor = store.call("doctor").ok();
    for check in ["reachability", "latency", "clock", "privileges", "schema"] {
        assert!(doctor.contains(&format!("\n{check} ")), "{doctor}");
    }
    crate::cron::one_host_of_five_runs_each_tick(&store);

    let wrong = Store::at(&server.url().replacen("@", "wrong@", 1));
    let refused = wrong.call("run job --wait forever -- true").exits(78).stderr;
    let diagnosis = wrong.call("doctor").exits(1).stdout;
    for printed in [sql, applied, status.to_string(), doctor, refused, diagnosis] {
        assert!(!printed.contains(&password), "{printed}");
    }
}

#[test]
#[cfg_attr(not(feature = "servers"), ignore = "needs the feature `servers`")]
fn a_host_that_is_cut_off_stops_its_command_before_the_next_grant() {
    let Some(server) = Server::start("postgres", Options::new()) else { return };
    let proxy = server.proxy();
    let (cut_off, other) = (Store::at(proxy.url()), Store::at(server.url()));
    let running = cut_off.run("job --ttl 6s --wait 1m", STUBBORN);
    let pids = running.pids();
    proxy.blackhole();
    let _next = other.client().claim("job", patient()).unwrap();
    assert!(all_dead(&pids));
    assert_eq!(cut_off.read("signals"), "TERM\n");
    running.end().fails(79, "stopped the command");
}

#[test]
#[cfg_attr(not(feature = "servers"), ignore = "needs the feature `servers`")]
fn an_outage_has_its_own_exit_code_and_a_watch_outlasts_it() {
    let Some(server) = Server::start("postgres", Options::new()) else { return };
    let store = Store::at(server.url());
    server.stop();
    store.call("run job --busy-exit-code 0 -- true").exits(69);
    assert_eq!(store.call("doctor --json").json(1)["findings"][0]["check"], "reachability");
    let watch = store.spawn(&mut store.command("status --watch --interval 100ms --json"));
    eventually("a complaint", || watch.stderr().contains("Unavailable"));
    server.start_again();
    assert!(watch.line().contains(r#""leases":[]"#));
}

#[test]
#[cfg_attr(not(feature = "servers"), ignore = "needs the feature `servers`")]
fn the_printed_schema_works_on_mysql() {
    let Some(server) = Server::start("mysql", Options::new()) else { return };
    let store = Store::at(server.url());
    server.admin_with_stdin(&[], &store.call("schema").ok());
    assert_eq!(server.admin(&["SELECT count(*) FROM fencepost_leases"]).trim(), "0");
    let status = store.call("run job -- fencepost status --json").json(0);
    assert_eq!(status["leases"][0]["name"], json!("job"));
}
