//! Batches, and listings among many keys.

use std::collections::BTreeSet;
use std::time::Duration;

use fencepost::host::block_on;
use fencepost::{ClaimOptions, ErrorKind, MAX_TOKEN};
use fencepost_backend_tests::{self as suite, Options, Server, claim_many, eventually};
use futures_util::future::join_all;

use crate::access::{as_user, documented_user};
use crate::{HOME, LONG_TTL, connect, patiently};

fn calls(server: &Server, command: &str) -> u64 {
    let (stats, start) =
        (server.admin(&["INFO", "commandstats"]), format!("cmdstat_{command}:calls="));
    let line = stats.lines().find_map(|line| line.strip_prefix(&start));
    line.map_or(0, |line| line.split(',').next().unwrap().parse().unwrap())
}

#[test]
fn a_bad_record_fails_alone() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    server.admin(&documented_user());
    suite::a_bad_record_fails_alone(
        &as_user(server.url(), "fencepost:PASSWORD"),
        |namespace, name| {
            server.admin(&["SET", &format!("fencepost:{{{namespace}}}:lease:{name}"), "hello"]);
        },
    );
}

#[test]
fn closing_releases_many_leases_in_few_scripts() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    let proxy = server.proxy();
    let client = connect(proxy.url());
    let _leases = claim_many(&client, "job", 1000, &patiently());
    // Requests share a trip only when they have had to wait for one.
    proxy.delay(Duration::from_millis(50));
    let before = calls(&server, "evalsha");
    client.close();
    assert_eq!(server.admin(&["KEYS", "*:lease:*"]), "");
    let scripts = calls(&server, "evalsha") - before;
    assert!(scripts < 100, "it took {scripts} scripts");
}

#[test]
fn claims_that_share_a_script_each_get_their_own_answer() {
    const ROUNDS: usize = 40;
    const FLOOR: u64 = MAX_TOKEN - 1000;
    let Some(server) = Server::start("redis", Options::new()) else { return };
    let (rival, proxy) = (connect(server.url()), server.proxy());
    let client = connect(proxy.url());
    let _held = [(&rival, "held"), (&client, "own")]
        .map(|(by, stem)| claim_many(by, stem, ROUNDS, &patiently()));
    let _displaced = claim_many(&rival, "superseded", ROUNDS, &patiently());
    for round in 0..ROUNDS {
        server.admin(&["SET", &format!("{HOME}:lease:damaged:{round}"), "hello"]);
        server.admin(&["HSET", HOME, &format!("floor:exhausted:{round}"), &MAX_TOKEN.to_string()]);
    }
    // Ahead of the clock, as after it has stepped back.
    let source = MAX_TOKEN / 2;
    server.admin(&["HSET", HOME, "source", &source.to_string()]);
    let plain = ClaimOptions::new().ttl(LONG_TTL);
    let cases = [
        ("free", plain.clone(), None),
        ("held", plain.clone(), Some(ErrorKind::Busy)),
        ("twice", plain.clone(), None),
        ("twice", plain.clone(), None),
        ("damaged", plain.clone(), Some(ErrorKind::BackendError)),
        ("exhausted", plain.clone(), Some(ErrorKind::Exhausted)),
        ("derived#part/", plain.clone(), None),
        ("superseded", plain.clone().supersede(true), None),
        ("raised", plain.clone().min_token(FLOOR), None),
    ];
    proxy.delay(Duration::from_millis(50));
    let before = calls(&server, "evalsha");
    let all = || (0..ROUNDS).flat_map(|round| cases.iter().map(move |case| (round, case)));
    let client: &fencepost::Client = &client;
    let results = block_on(join_all(all().map(async |(round, (stem, options, _))| {
        client.claim(&format!("{stem}:{round}"), options.clone()).await
    })));
    // Each exhausted name is also sent alone, to learn its error.
    let scripts = calls(&server, "evalsha") - before;
    assert!(scripts < 3 * ROUNDS as u64, "it took {scripts} scripts");

    let stored: u64 = server.admin(&["HGET", HOME, "source"]).trim().parse().unwrap();
    let (mut drawn, mut second) = (BTreeSet::new(), Vec::new());
    for ((round, (stem, _, refusal)), result) in all().zip(&results) {
        match (*stem, result.as_ref().err().map(|error| error.kind())) {
            ("twice", Some(ErrorKind::Busy)) => second.push(round),
            (_, kind) => assert_eq!(kind, *refusal, "{stem}:{round}"),
        }
        let Ok(lease) = result else { continue };
        assert_eq!(rival.holder(lease.name()).unwrap().unwrap().token, lease.token());
        match *stem {
            "raised" => assert_eq!(lease.token(), FLOOR + 1),
            _ => assert!(
                (source + 1..=stored).contains(&lease.token()) && drawn.insert(lease.token())
            ),
        }
    }
    assert!(second.into_iter().eq(0..ROUNDS));
    assert_eq!(server.admin(&["ZCARD", &format!("{HOME}:derived")]).trim(), ROUNDS.to_string());
    assert_eq!(server.admin(&["HGET", HOME, "floor:raised:39"]).trim(), (FLOOR + 1).to_string());
}

#[test]
fn a_forbidden_name_fails_alone() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    server.admin(&documented_user());
    let keys = ["", ":slots:*", ":lease:allowed*"].map(|rest| format!("~{HOME}{rest}"));
    server.admin(&["ACL", "SETUSER", "fencepost", "resetkeys", &keys[0], &keys[1], &keys[2]]);
    let proxy = server.proxy();
    let client = connect(&as_user(proxy.url(), "fencepost:PASSWORD"));
    proxy.delay(Duration::from_millis(20));
    let client: &fencepost::Client = &client;
    block_on(join_all((0..100).map(async |index| {
        let is_allowed = index % 10 != 9;
        let name = format!("{}:{index}", if is_allowed { "allowed" } else { "forbidden" });
        let kind = client.claim(&name, patiently()).await.err().map(|error| error.kind());
        assert_eq!(kind, (!is_allowed).then_some(ErrorKind::BackendError), "{name}");
    })));
}

#[test]
fn lists_many_names() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    suite::lists_many_names(server.url(), 3000);
}

#[test]
fn a_listing_among_many_keys_outlasts_the_request_limit_and_a_broken_connection() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    server.admin(&["EVAL", "for n = 1, 300000 do redis.call('SET', n, '') end", "0"]);
    let (holder, proxy) = (connect(server.url()), server.proxy());
    let _leases = claim_many(&holder, "job", 100, &patiently());
    proxy.delay(Duration::from_millis(100));
    std::thread::scope(|scope| {
        let listing = scope.spawn(|| connect(proxy.url()).list("").unwrap());
        eventually("the listing is under way", || calls(&server, "scan") > 5);
        proxy.cut();
        assert_eq!(listing.join().unwrap().len(), 100);
    });
}
