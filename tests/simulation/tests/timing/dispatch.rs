use fencepost::host::{LogLevel, logs};
use fencepost::{ClaimOptions, ErrorKind, Lease, MachineOptions};
use futures_util::FutureExt;
use futures_util::future::join_all;

use super::*;

const POOL: TripLimits = TripLimits {
    at_once: 8,
    has_connection_per_trip: true,
    claims: 1,
    renewals: 256,
    releases: 256,
};

async fn claim_many(
    process: &Process,
    count: usize,
    wait: Duration,
) -> Vec<fencepost::Result<Lease>> {
    let claim = |index| async move {
        process.client.claim(&format!("name-{index}"), ClaimOptions::new().wait(wait)).await
    };
    join_all((0..count).map(claim)).await
}

#[test]
fn renewals_and_releases_that_are_due_together_travel_together() {
    play(|scene| async move {
        let process = scene.built_in(POOL).at_distance(ms(80));
        let leases = claim_many(&process, 1000, secs(60)).await;
        assert!(leases.iter().all(Result::is_ok));
        let before = (process.link.trips(), process.client.stats().renewed);
        scene.pass(secs(60)).await;
        let stats = process.client.stats();
        assert_eq!((stats.leases, stats.lost), (1000, 0));
        assert!((process.link.trips() - before.0) * 5 < stats.renewed - before.1, "{stats:?}");
        assert!(stats.min_renewal_margin.unwrap() > secs(8), "{stats:?}");

        let before = process.link.trips();
        process.client.close().await;
        assert!(process.link.trips() - before < 12);
        assert_eq!(scene.process().client.list("").await.unwrap(), []);
    });
}

#[test]
fn claims_that_are_ready_together_share_a_trip_and_none_waits_for_another() {
    play(|scene| async move {
        let limits = TripLimits { claims: 32, ..TripLimits::unbatched(256) };
        let process = scene.built_in(limits).at_distance(ms(80));
        let _first = process.client.claim("first", ClaimOptions::new()).await.unwrap();
        let (trips, started) = (process.link.trips(), scene.now());
        let leases = claim_many(&process, 30, secs(0)).await;
        assert!(leases.iter().all(Result::is_ok));
        assert!(process.link.trips() - trips < 10);
        assert_eq!(scene.now() - started, ms(80));
    });
}

#[test]
fn a_client_that_can_only_just_renew_admits_no_claim_and_says_so() {
    play(|scene| async move {
        let warnings = logs(LogLevel::Warning);
        // Twenty requests a second renew about a hundred leases.
        scene.network.limit_capacity(nanos(ms(50)));
        let process = scene.built_in(TripLimits::unbatched(256));
        let (claims, ()) = tokio::join!(claim_many(&process, 1000, secs(60)), async {
            scene.pass(secs(30)).await;
            assert!(process.client.stats().queued > 800);
        });
        let (held, refused): (Vec<_>, Vec<_>) = claims.into_iter().partition(Result::is_ok);
        assert!((95..200).contains(&held.len()), "{}", held.len());
        for error in refused.into_iter().map(Result::unwrap_err) {
            assert_eq!(error.kind(), ErrorKind::Unavailable);
            assert!(error.message().contains("can only just renew"), "{error}");
        }
        assert_eq!(scene.now().as_secs(), 60);
        assert!(held[0].as_ref().unwrap().validate().await.unwrap());
        scene.pass(secs(120)).await;
        assert_eq!(process.client.stats().lost, 0);
        let mut warnings = std::iter::from_fn(|| warnings.try_next());
        assert!(warnings.any(|record| record.message.contains("renewals are waiting")));
    });
}

#[test]
fn a_claim_that_waited_in_the_queue_counts_its_ttl_from_when_it_was_sent() {
    play(|scene| async move {
        let process = scene.built_in(POOL);
        process.link.throttle_once(secs(30));
        let lease = process.client.claim("a", ClaimOptions::new().wait(secs(60))).await.unwrap();
        assert_eq!((scene.now(), lease.remaining()), (secs(30), ms(13_500)));
        assert_eq!(process.link.trips(), 2);
    });
}

#[test]
fn retry_after_holds_back_claims_and_reads_but_no_renewal() {
    play(|scene| async move {
        let process = scene.built_in(POOL);
        let lease = process.client.claim("a", ClaimOptions::new().ttl(secs(3))).await.unwrap();
        process.link.throttle_once(secs(8));
        for _ in 0..2 {
            let error = process.client.claim("b", ClaimOptions::new()).await.unwrap_err();
            assert!(error.message().contains("too many requests"), "{error}");
        }
        assert_eq!(process.client.holder("a").await.unwrap_err().kind(), ErrorKind::Unavailable);
        assert_eq!(process.link.trips(), 2 + process.client.stats().renewed);
        assert!(process.client.holder("a").await.unwrap().is_some());
        assert_eq!((scene.now(), lease.held()), (secs(8), true));
    });
}

#[test]
fn with_one_connection_a_stuck_claim_gives_it_up_in_time_for_a_renewal() {
    play(|scene| async move {
        let process = scene.built_in(TripLimits { at_once: 1, ..POOL });
        let lease = process.client.claim("a", ClaimOptions::new().ttl(secs(3))).await.unwrap();
        scene.pass(ms(500)).await;
        process.link.silence_open_connections();
        let _other = process.client.claim("b", ClaimOptions::new()).await.unwrap();
        assert!((ms(1400)..ms(1450)).contains(&scene.now()), "{:?}", scene.now());
        assert!(lease.held());
    });
}

#[test]
fn claims_that_timed_out_hold_no_capacity() {
    for limits in [None, Some(POOL)] {
        play(move |scene| async move {
            let process = scene.connect(limits, |_| {});
            let machine = process.client.machine(MachineOptions::new()).await.unwrap();
            process.silence();
            let (claims, ()) = tokio::join!(claim_many(&process, 100, secs(0)), async {
                scene.pass(secs(1)).await;
                process.heal();
            });
            assert!(claims.iter().all(Result::is_err));
            let _lease = process.client.claim("a", ClaimOptions::new()).await.unwrap();
            assert_eq!((scene.now(), machine.held()), (secs(5), true));
        });
    }
}

#[test]
fn a_claim_that_lands_after_its_connection_was_closed_is_found_and_released() {
    play(|scene| async move {
        let process = scene.built_in(POOL);
        process.link.set(Conditions { request_delay: nanos(secs(7)), ..Conditions::default() });
        let options = ClaimOptions::new().hold_at_least(secs(3600));
        let (claim, ()) = tokio::join!(process.client.claim("a", options), async {
            scene.pass(secs(1)).await;
            process.heal();
        });
        assert_eq!(claim.unwrap_err().kind(), ErrorKind::Unavailable);
        scene.pass(secs(4)).await;
        let lease = scene.process().client.claim("a", ClaimOptions::new()).await.unwrap();
        assert_eq!(lease.token(), 2);
    });
}

#[test]
fn a_batch_that_fails_as_a_whole_is_sent_again_one_by_one() {
    play(|scene| async move {
        let process = scene.built_in(POOL);
        let _leases = claim_many(&process, 100, secs(60)).await;
        process.link.set(Conditions {
            fail_batches: 100,
            reply_delay: nanos(ms(5)),
            ..Conditions::default()
        });
        scene.pass(secs(31)).await;
        let stats = process.client.stats();
        assert_eq!((stats.leases, stats.retries), (100, 0));
    });
}

#[test]
fn the_smallest_margin_is_forgotten_after_ten_minutes() {
    play(|scene| async move {
        let process = scene.process();
        let _lease = process.client.claim("a", ClaimOptions::new()).await.unwrap();
        assert_eq!(process.client.stats().min_renewal_margin, None);
        process.slow_replies(secs(3));
        scene.pass(secs(9)).await;
        process.heal();
        scene.pass(secs(280)).await;
        assert_eq!(process.client.stats().min_renewal_margin, Some(ms(5500)));
        scene.pass(secs(320)).await;
        assert_eq!(process.client.stats().min_renewal_margin, Some(ms(8500)));
    });
}

#[test]
fn claims_past_the_bound_are_refused_at_once() {
    play(|scene| async move {
        let process = scene.process();
        let claim =
            || process.client.claim("a", ClaimOptions::new().wait(Duration::MAX)).now_or_never();
        // The tasks have not run, so each claim is still under way.
        assert!((0..250_000).all(|_| claim().is_none()));
        let error = claim().unwrap().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert!(error.message().contains("250000 claims"), "{error}");
    });
}
