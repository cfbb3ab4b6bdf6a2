//! Passes a lease to another holder, with no moment in which its name is free.
//!
//! Both halves have the store replace exactly one grant by a new one: `detach` by a grant that
//! nobody renews, whose export is the ticket, and `adopt` by an ordinary lease.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::attempt::{ClaimAttempt, Outcome};
use super::claim::{Claim, Claims};
use super::delivery::Delivery;
use super::lease::Shared;
use super::waiter::LONGEST_RETRY;
use super::{ClaimOptions, Lease, export, fence_lost};
use crate::backend::note::{is_detached, mark_detached};
use crate::backend::{Capabilities, ClaimRequest, Ending, LeaseRef, Record, Standing};
use crate::dispatch::require;
use crate::entry::Note;
use crate::lease::ClientState;
use crate::lease::backoff::{Backoff, FIRST_RETRY};
use crate::lease::driver::release_with_retries;
use crate::limits::{OWNERSHIP_TTL, REQUEST_LIMIT, check_duration};
use crate::runtime::{after, millis};
use crate::stores::support::rules::standing;
use crate::{Error, ErrorKind, Reason, Result};

fn require_hand_off(offers: Capabilities) -> Result<()> {
    require(offers.replace && offers.list && offers.release, "hand-off")
}

/// Closes the guard and starts the replacement. The future gives the ticket.
pub(super) fn detach(
    lease: &Shared,
    ttl: Duration,
) -> Result<impl Future<Output = Result<Delivery>> + Send + use<>> {
    let Shared { client, grant, lease_state, .. } = lease;
    let lost = |reason| fence_lost(&grant.name, grant.token, reason, None);
    check_duration("ttl", ttl, OWNERSHIP_TTL)?;
    lease_state.check().map_err(lost)?;
    let dispatcher = client.dispatcher()?;
    require_hand_off(dispatcher.capabilities)?;

    let mut claim_id = client.env.unique_id()?;
    mark_detached(&mut claim_id);
    let mut request = ClaimRequest::new(&grant.namespace, &grant.name, &claim_id, ttl);
    (request.details, request.outlive_process) = (lease.details.clone(), true);
    if let Some(note) = lease.note.as_deref() {
        let first_token = Some(Note::first_token(Some(note), grant.token));
        request.details.set_note(&Note { first_token, ..note.clone() });
    }
    request.replaces = Some(Box::new(grant.clone()));
    let attempt = ClaimAttempt::new(client, dispatcher, request);

    lease_state.detach().map_err(lost)?;
    let (reply, answer) = oneshot::channel();
    client.spawn_even_if_closing(deliver_ticket(attempt, grant.clone(), reply));
    Ok(ClientState::answer(answer))
}

/// Unless the caller gets a ticket, this leaves neither the old grant nor the new.
async fn deliver_ticket(
    mut attempt: ClaimAttempt,
    old: LeaseRef,
    reply: oneshot::Sender<Result<Delivery>>,
) {
    match replace(&mut attempt, &old).await {
        Ok(new) => {
            let (mut details, ttl) = (attempt.request.details.clone(), attempt.request.ttl);
            details.take_note(&new.name);
            let ticket = export::export(&new, &details, details.acquired_at_ms + millis(ttl));
            let (received, mut receipt) = oneshot::channel();
            drop(reply.send(Ok(Delivery { ticket, received })));
            let was_received = tokio::select! {
                biased;
                receipt = &mut receipt => receipt.is_ok(),
                // Closed first, so that the caller either has the ticket already or never gets it.
                () = attempt.client.closing() => {
                    receipt.close();
                    receipt.try_recv().is_ok()
                }
            };
            if !was_received {
                attempt.discard(&new).await;
            }
        }
        Err(error) => {
            drop(reply.send(Err(error)));
            // In this order, since a replacement that is still on its way fails without the old.
            attempt.discard(&old).await;
            attempt.discard_orphan().await;
        }
    }
}

/// Frees the name of a ticket that was made but then reached nobody. A closed client cannot.
pub(super) fn discard_ticket(client: &Arc<ClientState>, ticket: &str) {
    let (Ok(dispatcher), Ok(grant)) = (client.dispatcher(), export::parse(ticket)) else { return };
    let env = client.env.clone();
    client.spawn_even_if_closing(async move {
        let release = |priority| dispatcher.release(&grant, Ending::Delegated, priority);
        release_with_retries(&env, release).await;
    });
}

/// Tries for as long as one request may take. A retry finds the grant of a reply that was lost.
async fn replace(attempt: &mut ClaimAttempt, old: &LeaseRef) -> Result<LeaseRef> {
    let env = attempt.client.env.clone();
    let give_up_at = after(env.now(), REQUEST_LIMIT);
    let mut retries = Backoff::starting_at(FIRST_RETRY);
    loop {
        let ask = async {
            attempt.prepare().await?;
            let sent = attempt.dispatcher.send_claim(&attempt.request, give_up_at, give_up_at);
            attempt.outcome(sent.await?).await
        };
        let error = match env.before(give_up_at, ask).await {
            Some(Ok(Outcome::Won(grant, _))) => return Ok(attempt.request.lease(grant.token)),
            Some(Ok(Outcome::Busy(record))) => return Err(not_current(old, record.as_ref())),
            Some(Ok(Outcome::Unusable(_, error)) | Err(error)) => error,
            Some(Ok(Outcome::Outdated(_))) => {
                return Err(Error::unavailable("the store failed over during the hand-off"));
            }
            None => return Err(Error::no_answer(&attempt.label(), REQUEST_LIMIT)),
        };
        let retry_at = after(env.now(), retries.next(LONGEST_RETRY, env.random()));
        if error.kind() != ErrorKind::Unavailable || retry_at >= give_up_at {
            return Err(error);
        }
        env.sleep_until(retry_at).await;
    }
}

pub(crate) async fn adopt(
    claims: &Arc<Claims>,
    name: &str,
    ticket: &str,
    options: ClaimOptions,
) -> Result<Lease> {
    let client = &claims.client;
    let offers = client.dispatcher()?.capabilities;
    options.refuse("adopt", &["wait", "supersede", "hold_at_least"])?;
    options.check(name, None, offers)?;
    let ticket = export::parse(ticket)?;
    require_hand_off(offers)?;
    if !export::is_lease_of(client, name, &ticket) {
        return Err(fence_lost(name, ticket.token, Reason::NotCurrent, None));
    }

    // The purpose and the note come from the record, since a ticket can be edited.
    let wanted = name.to_owned();
    let record = client
        .request(
            |dispatcher, namespace| async move { dispatcher.holder(&namespace, &wanted).await },
        )
        .await?;
    let record = match record {
        Some(record) if standing(Some(&record), &ticket) == Standing::Current => record,
        other => return Err(not_current(&ticket, other.as_ref())),
    };
    if !is_detached(&record.claim_id) {
        return Err(Error::invalid(format!(
            "this is the export of a lease that {:?} still holds; pass the ticket from detach()",
            record.details.owner
        )));
    }
    let claim = Claim {
        purpose: record.details.purpose.as_deref(),
        note: record.note(),
        replaces: Some(ticket.clone()),
        is_step: true,
        ..Claim::new(name, options)
    };
    claims.claim(claim).await.map_err(|error| match error.kind() {
        ErrorKind::Busy => {
            let is_taken = error.holder().is_some_and(|holder| !holder.remaining.is_zero());
            ended(&ticket, is_taken)
        }
        _ => error,
    })
}

fn not_current(lease: &LeaseRef, record: Option<&Record>) -> Error {
    ended(lease, standing(record, lease) == Standing::Superseded)
}

fn ended(lease: &LeaseRef, is_taken: bool) -> Error {
    let reason = if is_taken { Reason::Superseded } else { Reason::NotCurrent };
    fence_lost(&lease.name, lease.token, reason, None)
}
