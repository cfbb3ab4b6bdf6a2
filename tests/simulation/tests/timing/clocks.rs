use fencepost::{ErrorKind, Layout, LayoutSpec, MachineOptions};

use super::machines::{only_id_0, time_of_next_id};
use super::*;

#[test]
fn after_a_step_back_ids_run_at_half_speed_until_the_clock_catches_up() {
    play(|scene| async move {
        let process = scene.process();
        let machine = process.client.machine(MachineOptions::new()).await.unwrap();
        let start = time_of_next_id(&machine);
        process.step_clock(-5);
        for second in 1..=14 {
            scene.pass(secs(1)).await;
            let expected = if second <= 10 { second * 500 } else { (second - 5) * 1000 };
            assert_eq!(time_of_next_id(&machine) - start, expected);
        }
    });
}

#[test]
fn a_step_forward_is_followed_once_a_renewal_covers_it() {
    play(|scene| async move {
        let process = scene.process_with(|offered| offered.watch = false);
        let machine = process.client.machine(MachineOptions::new()).await.unwrap();
        scene.pass(secs(1)).await;
        process.step_clock(50);
        assert_eq!(
            time_of_next_id(&machine),
            scene.unix_ms() + 3000,
            "as far as the ceiling has room for"
        );
        scene.pass(ms(1)).await;
        assert_eq!(time_of_next_id(&machine), scene.unix_ms() + 50_000);
        assert_eq!(process.client.stats().renewed, 1);
    });
}

#[test]
fn a_step_forward_during_an_outage_stalls_nothing_and_floods_nothing() {
    play(|scene| async move {
        let process = scene.process_with(|offered| offered.watch = false);
        let machine = process.client.machine(MachineOptions::new()).await.unwrap();
        process.refuse();
        process.step_clock(50);
        for _ in 0..269 {
            scene.pass(ms(100)).await;
            assert_eq!(time_of_next_id(&machine), scene.unix_ms() + 3000);
        }
        assert!(process.client.stats().retries < 60);
    });
}

#[test]
fn a_clock_far_ahead_of_the_backends_is_refused_and_spoils_nothing() {
    play(|scene| async move {
        let process = scene.process_with(|offered| offered.watch = false);
        process.step_clock(61);
        let error = process.client.machine(only_id_0()).await.unwrap_err();
        assert_eq!((error.kind(), scene.now()), (ErrorKind::BackendError, Duration::ZERO));
        assert!(error.message().contains("clock is 61.0s ahead"), "{error}");

        process.step_clock(0);
        let machine = process.client.machine(only_id_0()).await.unwrap();
        process.step_clock(3600);
        for _ in 0..100 {
            scene.pass(secs(1)).await;
            assert_eq!(time_of_next_id(&machine), scene.unix_ms());
        }
        assert!(
            process.client.machines("default").await.unwrap()[0].ceiling_ms
                <= scene.unix_ms() + 180_000
        );
        assert_eq!(
            process.client.stats().renewed,
            6,
            "one at 1 s to look at the backend's clock, then at 11 s and every 20 s"
        );
    });
}

#[test]
fn a_clock_ahead_by_just_max_drift_is_followed() {
    play(|scene| async move {
        let process = scene.process();
        process.step_clock(60);
        let machine = process.client.machine(only_id_0()).await.unwrap();
        scene.pass(secs(1)).await;
        assert_eq!(time_of_next_id(&machine), scene.unix_ms() + 60_000);
    });
}

#[test]
fn a_successor_whose_clock_is_behind_starts_above_the_ceiling_or_names_the_clock() {
    play(|scene| async move {
        let (first, second) = (scene.process(), scene.process());
        let machine = first.client.machine(only_id_0()).await.unwrap();
        first.host.crash();
        let ceiling = first_ceiling(&second).await;
        scene.pass(secs(26)).await;
        assert!(time_of_next_id(&machine) <= ceiling);
        scene.pass(secs(4)).await;

        second.step_clock(-20);
        let error =
            second.client.machine(only_id_0().max_drift(secs(10)).wait(secs(1))).await.unwrap_err();
        assert!(error.message().contains("ahead of this host's clock"), "{error}");
        assert_eq!(
            time_of_next_id(&second.client.machine(only_id_0()).await.unwrap()),
            ceiling + 1
        );
    });
}

async fn first_ceiling(process: &Process) -> u64 {
    process.client.machines("default").await.unwrap()[0].ceiling_ms
}

#[test]
fn a_timestamp_that_overflows_is_an_error_and_never_wraps() {
    play(|scene| async move {
        let mut spec = LayoutSpec::default();
        (spec.epoch_ms, spec.time_bits) = (scene.unix_ms(), 10);
        let options = MachineOptions::new().layout(Layout::new(spec).unwrap());
        let process = scene.process();
        process.step_clock(-1);
        let early = process.client.machine(options.clone()).await.unwrap_err();
        assert!(early.message().contains("in the future"), "{early}");

        process.step_clock(0);
        let machine = process.client.machine(options.clone()).await.unwrap();
        scene.pass(ms(1023)).await;
        assert_eq!(time_of_next_id(&machine), scene.unix_ms());
        scene.pass(ms(1)).await;
        assert_eq!(machine.next_id().unwrap_err().kind(), ErrorKind::Exhausted);
        let late = process.client.machine(options.wait(Duration::ZERO)).await.unwrap_err();
        assert!(late.message().contains("overflowed"), "{late}");
    });
}
