//! `run --machine`, `id` and `decode`.

use fencepost::MachineOptions;
use serde_json::json;

use crate::stopping::STUBBORN;
use crate::support::{Store, all_dead, unix_ms};

#[test]
fn the_next_holder_starts_above_all_that_the_command_may_have_used() {
    let store = Store::new();
    let script = "echo $FENCEPOST_POOL $FENCEPOST_MACHINE_ID; sleep 0.2; date +%s%3N";
    let printed = store.run("--machine --pool p --ids 7", script).end().ok();
    let (given, last_used_ms) = printed.trim().split_once('\n').unwrap();
    assert_eq!(given, "p 7");
    let next = store.client().machine(MachineOptions::new().pool("p").ids(7..=7)).unwrap();
    assert!(next.window().unwrap().not_before_ms > last_used_ms.parse::<u64>().unwrap() + 10_000);
}

#[test]
fn the_command_does_not_start_before_its_window() {
    let store = Store::new();
    // With ticks of a second, the last holder's ceiling is the end of the second that it is in.
    let layout = "--ids 0 --tick-ms 1000 --sequence-bits 1";
    for _ in 0..3 {
        let pool = format!("--pool p{}", unix_ms());
        let last = store.call(&format!("id {pool} {layout}")).ok();
        let last = store.call(&format!("decode --json --tick-ms 1000 --sequence-bits 1 {last}"));
        let script = "echo $FENCEPOST_NOT_BEFORE_MS $(date +%s%3N)";
        let printed = store.run(&format!("--machine {pool} {layout}"), script).end().ok();
        let times: Vec<u64> = printed.split_whitespace().map(|ms| ms.parse().unwrap()).collect();
        assert!(times[0] >= last.json(0)["unix_ms"].as_u64().unwrap() + 1000);
        assert!(times[1] >= times[0], "{times:?}");
    }
}

#[test]
fn a_lost_machine_id_stops_the_command() {
    let store = Store::new();
    let running = store.run("--machine --ids 3 --grace 1s", STUBBORN);
    let pids = running.pids();
    store.call("run --machine --ids 3 --wait 0 -- true").exits(75);
    store.call("revoke --machine 3 --pool other").exits(1);
    store.call("revoke --machine 3").ok();
    running.end().fails(79, "stopped the command");
    assert!(all_dead(&pids));
}

#[test]
fn ids_from_many_processes_are_distinct_and_increase() {
    let store = Store::new();
    let running = [(); 4].map(|()| store.spawn(&mut store.command("id -n 10000 --ids 0-1")));
    let mut all = std::collections::BTreeSet::new();
    for printed in running.map(|running| running.end().ok()) {
        let ids: Vec<u64> = printed.lines().map(|id| id.parse().unwrap()).collect();
        assert!(ids.is_sorted());
        all.extend(ids);
    }
    assert_eq!(all.len(), 40_000);
    assert_eq!(store.client().machines("default").unwrap(), []);
}

#[test]
fn an_id_decodes_in_its_layout_by_preset_or_by_numbers() {
    let (store, before) = (Store::new(), unix_ms());
    let made = store.call("id --json --layout sonyflake --ids 40000").json(0);
    let numbers = "--epoch-ms 1409529600000 --tick-ms 10 --time-bits 39 --machine-bits 16 \
        --sequence-bits 8 --order time_sequence_machine";
    let fields = store.call(&format!("decode --json {numbers} {}", made["id"].as_str().unwrap()));
    let fields = fields.json(0);
    assert_eq!(fields["machine_id"], 40_000);
    assert!((before - 10..=unix_ms()).contains(&fields["unix_ms"].as_u64().unwrap()));
    assert!(store.call("id").stderr.contains("layout"));
}

#[test]
fn decode_needs_no_backend() {
    let store = Store::at("");
    let id = 86_400_001_u64 << 22 | 5 << 13 | 9;
    let time = "2025-01-02T00:00:00.001Z";
    let fields = json!({"id": id.to_string(), "time": time, "unix_ms": 1_735_776_000_001_u64,
        "machine_id": 5, "sequence": 9});
    assert_eq!(store.call(&format!("decode {id} --json")).json(0), fields);
    assert!(store.call(&format!("decode {id}")).ok().contains(&format!("{time}  5        9\n")));
    store.call(&format!("decode --layout javascript {}", u64::MAX)).fails(64, "too large");
    let latest = format!("decode --epoch-ms 799999 --tick-ms 1000 {}", 253_402_299_999_u64 << 22);
    assert!(store.call(&latest).ok().contains("9999-12-31"));
}
