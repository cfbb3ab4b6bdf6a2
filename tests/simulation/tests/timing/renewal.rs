use fencepost::backend::{ClaimRequest, Claimed, Grant, LeaseRef, Standing};
use fencepost::simulation::run_in;
use fencepost::{ClaimOptions, ErrorKind, EventKind, Lease, Reason};

use super::*;

async fn claim(process: &Process, ttl: Duration) -> Lease {
    process.client.claim("a", ClaimOptions::new().ttl(ttl)).await.unwrap()
}

/// No reports, so that every request in these tests is one that the schedule made.
fn polling(scene: &Scene) -> Process {
    scene.process_with(|offered| offered.watch = false)
}

#[test]
fn the_deadline_is_timed_from_the_request_less_a_tenth() {
    play(|scene| async move {
        let holder = polling(&scene);
        holder.slow_replies(secs(1));
        let lease = claim(&holder, secs(30)).await;
        assert_eq!(scene.now() + lease.remaining(), secs(27));
        let renewed = holder.next(EventKind::Renewed).await;
        assert_eq!((scene.now(), renewed.duration), (secs(11), secs(1)));
        assert_eq!(scene.now() + lease.remaining(), secs(37));
        assert_eq!(renewed.remaining, Some(lease.remaining()));
    });
}

#[test]
fn it_renews_every_third_of_the_ttl_and_keeps_its_token() {
    play(|scene| async move {
        let holder = polling(&scene);
        let lease = claim(&holder, secs(3)).await;
        scene.pass(ms(100_500)).await;
        assert_eq!(holder.client.stats().renewed, 100);
        assert_eq!(holder.client.holder("a").await.unwrap().unwrap().token, lease.token());
    });
}

#[test]
fn the_holder_of_a_silent_backend_stops_before_a_rival_starts() {
    play(|scene| async move {
        let holder = polling(&scene);
        let lease = claim(&holder, secs(10)).await;
        holder.silence();
        scene.pass(secs(9) - Duration::from_nanos(1)).await;
        assert!(lease.held());
        assert_eq!((lease.wait_lost().await, scene.now()), (Reason::Expired, secs(9)));
        assert!(
            holder.client.stats().retries >= 2,
            "a request that hangs must leave time for another"
        );
        let lost = holder.next(EventKind::Lost).await;
        assert_eq!((lost.duration, lost.cause.unwrap().kind()), (secs(9), ErrorKind::Unavailable));

        holder.heal();
        let _successor =
            scene.process().client.claim("a", ClaimOptions::new().wait(secs(5))).await.unwrap();
        assert!((secs(10)..ms(10_030)).contains(&scene.now()), "{:?}", scene.now());
    });
}

#[test]
fn the_first_check_after_a_suspend_refuses() {
    play(|scene| async move {
        let holder = polling(&scene);
        let lease = claim(&holder, secs(10)).await;
        holder.host.pause(nanos(secs(100)));
        scene.pass(secs(9)).await;
        // None of the holder's tasks has run, so the guard has only the clock to go by.
        let error = lease.check(Some("write")).unwrap_err();
        assert_eq!((error.reason(), error.operation()), (Some(Reason::Expired), Some("write")));
    });
}

#[test]
fn a_renewal_whose_reply_comes_after_the_deadline_revives_nothing() {
    play(|scene| async move {
        let holder = polling(&scene);
        let lease = claim(&holder, secs(3)).await;
        holder.slow_replies(ms(500));
        scene.pass(ms(1200)).await;
        holder.host.pause(nanos(ms(1600)));
        scene.pass(ms(1700)).await;
        assert!(
            scene.process().client.holder("a").await.unwrap().is_some(),
            "the store did renew it"
        );
        assert_eq!(lease.reason(), Some(Reason::Expired));
    });
}

#[test]
fn retries_back_off_from_100_ms_and_find_a_backend_that_returns_in_time() {
    play(|scene| async move {
        let holder = polling(&scene);
        let lease = claim(&holder, secs(30)).await;
        holder.refuse();
        scene.pass(ms(26_700)).await;
        let retries = holder.saw(EventKind::Retrying);
        for (retry, span) in retries.iter().zip([100, 200, 400, 800, 1600]) {
            assert!((ms(span / 2)..=ms(span)).contains(&retry.delay.unwrap()), "{retry}");
        }
        assert!((6..30).contains(&retries.len()), "{}", retries.len());
        assert_eq!(retries.last().unwrap().attempt, Some(retries.len() as u32));
        assert!(lease.remaining() == ms(300), "a retry must not move the deadline");

        holder.heal();
        scene.pass(secs(1)).await;
        assert!(lease.held());
        holder.refuse();
        assert_eq!(holder.next(EventKind::Retrying).await.attempt, Some(1));
    });
}

#[test]
fn a_slow_backend_still_renews_a_short_lease() {
    play(|scene| async move {
        let holder = polling(&scene);
        let lease = claim(&holder, secs(1)).await;
        holder.slow_replies(ms(400));
        scene.pass(secs(20)).await;
        assert!(lease.held());
    });
}

#[test]
fn a_backend_that_cannot_renew_is_polled_and_its_grant_is_never_outlived() {
    play(|scene| async move {
        let holder = scene.process_with(|offered| (offered.renew, offered.watch) = (false, false));
        let lease = claim(&holder, secs(30)).await;
        assert_eq!((lease.wait_lost().await, scene.now()), (Reason::Expired, secs(27)));

        scene.pass(secs(3)).await;
        let lease = claim(&holder, secs(30)).await;
        scene.process().client.revoke("a").await.unwrap();
        assert_eq!((lease.wait_lost().await, scene.now()), (Reason::Revoked, secs(40)));
    });
}

#[test]
fn a_grant_shorter_than_asked_for_counts_for_its_renewals_too() {
    struct Capped;

    #[fencepost::async_trait]
    impl fencepost::Backend for Capped {
        async fn claim(&self, request: &ClaimRequest) -> fencepost::Result<Claimed> {
            Ok(Claimed::Granted(Grant::new(&request.name, 1, Some(secs(10)))))
        }

        async fn validate(&self, _: &LeaseRef) -> fencepost::Result<Standing> {
            Ok(Standing::Current)
        }

        async fn renew(&self, _: &LeaseRef, ttl: Duration) -> fencepost::Result<Standing> {
            Ok(if ttl == secs(10) { Standing::Current } else { Standing::Gone })
        }

        fn capabilities(&self) -> Capabilities {
            let mut offered = Capabilities::default();
            offered.renew = true;
            offered
        }
    }

    play(|scene| async move {
        let options = fencepost::ClientOptions::new().backend(Arc::new(Capped));
        let client = fencepost::connect(run_in(options, Arc::new(scene.world.host(0)))).unwrap();
        let lease = client.claim("a", ClaimOptions::new().ttl(secs(60))).await.unwrap();
        scene.pass(secs(100)).await;
        assert!((secs(5)..=secs(9)).contains(&lease.remaining()), "{:?}", lease.remaining());
    });
}

#[test]
fn a_holder_hears_of_a_supersede_at_once_where_the_backend_reports() {
    play(|scene| async move {
        let lease = claim(&scene.process(), secs(30)).await;
        scene.pass(secs(1)).await;
        let _rival =
            scene.process().client.claim("a", ClaimOptions::new().supersede(true)).await.unwrap();
        assert_eq!((lease.wait_lost().await, scene.now()), (Reason::Superseded, secs(1)));
    });
}

#[test]
fn assert_current_knows_what_check_cannot_and_doubt_is_a_no() {
    play(|scene| async move {
        let holder = polling(&scene);
        let lease = claim(&holder, secs(30)).await;
        holder.refuse();
        assert_eq!(lease.validate().await.unwrap_err().kind(), ErrorKind::Unavailable);
        assert_eq!(
            lease.assert_current("write").await.unwrap_err().reason(),
            Some(Reason::Unverifiable)
        );
        holder.heal();
        lease.assert_current("write").await.unwrap();

        scene.process().client.revoke("a").await.unwrap();
        assert!(lease.held());
        assert_eq!(
            lease.assert_current("write").await.unwrap_err().reason(),
            Some(Reason::Revoked)
        );
        assert!(!lease.held());
    });
}

#[test]
fn release_and_close_are_bounded_when_the_backend_is_silent() {
    play(|scene| async move {
        let holder = polling(&scene);
        let lease = claim(&holder, secs(30)).await;
        holder.silence();
        let releasing = lease.release();
        assert_eq!(lease.reason(), Some(Reason::Released));
        releasing.await;
        assert_eq!(scene.now(), secs(2));

        let (pending, ()) = tokio::join!(holder.client.claim("b", ClaimOptions::new()), async {
            scene.pass(secs(1)).await;
            holder.client.close().await;
        });
        assert_eq!((pending.unwrap_err().kind(), scene.now()), (ErrorKind::Cancelled, secs(6)));
        assert_eq!(holder.client.holder("a").await.unwrap_err().kind(), ErrorKind::Cancelled);
    });
}
