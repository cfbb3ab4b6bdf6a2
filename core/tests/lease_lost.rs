//! A recipe: unit tests of your own lease-lost path, with no server and no waiting.

use fencepost::blocking::{Client, Lease, connect};
use fencepost::{ClaimOptions, ClientOptions, ErrorKind, MachineOptions, Reason, Result};
use fencepost::{operation, testing};

/// The code under test.
fn send_all<'a>(lease: &Lease, invoices: &[&'a str], mut send: impl FnMut(&'a str)) -> Result<()> {
    for invoice in invoices {
        lease.assert_current(operation::EFFECT_DISPATCH)?;
        send(invoice);
    }
    Ok(())
}

fn client() -> Result<Client> {
    connect(ClientOptions::new().url("memory:"))
}

#[test]
fn it_stops_when_the_lease_is_lost() -> Result<()> {
    let lease = client()?.claim("billing", ClaimOptions::new())?;
    let mut sent = Vec::new();

    let outcome = send_all(&lease, &["first", "second"], |invoice| {
        sent.push(invoice);
        testing::lose_lease(&lease, Reason::Expired).unwrap();
    });
    assert_eq!(outcome.unwrap_err().reason(), Some(Reason::Expired));
    assert_eq!(sent, ["first"]);
    Ok(())
}

#[test]
fn it_sends_nothing_until_the_backend_is_back() -> Result<()> {
    let client = client()?;
    let lease = client.claim("billing", ClaimOptions::new())?;
    let mut sent = Vec::new();

    testing::set_unavailable(&client, true)?;
    let outcome = send_all(&lease, &["first"], |invoice| sent.push(invoice));
    assert_eq!(outcome.unwrap_err().reason(), Some(Reason::Unverifiable));
    assert!(sent.is_empty());

    testing::set_unavailable(&client, false)?;
    send_all(&lease, &["first"], |invoice| sent.push(invoice))?;
    assert_eq!(sent, ["first"]);
    Ok(())
}

#[test]
fn a_lost_machine_makes_no_ids() -> Result<()> {
    // With `reacquire`, it would have another ID in a moment.
    let machine = client()?.machine(MachineOptions::new().reacquire(false))?;
    testing::lose_machine(&machine, Reason::Revoked)?;
    assert_eq!(machine.next_id().unwrap_err().kind(), ErrorKind::Disabled);
    Ok(())
}
