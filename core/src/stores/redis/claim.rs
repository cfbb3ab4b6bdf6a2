//! Claims one name or several, or replaces a name's grant.

use redis::Value;

use super::Redis;
use super::batch::{FAILED, must_go_apart, with_failures_retried};
use super::errors::{decode, is_out_of_tokens, malformed};
use super::layout::{self, index_key, lease_key, root_key_of, whole_ms};
use super::scripts::Call;
use crate::backend::{ClaimRequest, Claimed, LeaseRef, base_name};
use crate::stores::BatchReply;
use crate::stores::support::rules;
use crate::{Error, Result};

impl Redis {
    pub(super) async fn grant(
        &self,
        request: &ClaimRequest,
        replaced: Option<&LeaseRef>,
    ) -> Result<Claimed> {
        if !is_one_word(&request.claim_id) {
            return Err(Error::invalid("a claim's identity must be one word of ASCII"));
        }
        let root_key = root_key_of(&request.namespace);
        let call = self.claim_call(&root_key, &[request], replaced);
        let exhausted =
            |error: &_| is_out_of_tokens(error).then(|| Err(rules::out_of_tokens(&request.name)));
        let (incarnation, outcome): (Option<String>, Value) =
            self.router.run_or(&root_key, &call, exhausted).await?;
        self.router.incarnations.note_stored(&root_key, incarnation.as_deref());
        match outcome {
            Value::Nil if replaced.is_some() => Ok(Claimed::Busy(None)),
            outcome => claimed(request, outcome),
        }
    }

    pub(super) async fn grant_each(
        &self,
        requests: &[&ClaimRequest],
    ) -> Result<BatchReply<Claimed>> {
        if !requests.iter().all(|request| is_one_word(&request.claim_id)) {
            return Ok(BatchReply::SendSeparately);
        }
        let root_key = root_key_of(&requests[0].namespace);
        let call = self.claim_call(&root_key, requests, None);
        let apart = |error: &_| must_go_apart(error).then_some(Ok(Value::Nil));
        let mut outcomes = match self.router.run_or(&root_key, &call, apart).await? {
            Value::Nil => return Ok(BatchReply::SendSeparately),
            Value::Array(replies) if replies.len() == requests.len() + 1 => replies,
            _ => return Err(malformed("a batch has the wrong number of results")),
        };
        let incarnation: Option<String> = decode(outcomes.remove(0))?;
        self.router.incarnations.note_stored(&root_key, incarnation.as_deref());
        let read =
            |(request, outcome)| (outcome != Value::Int(FAILED)).then(|| claimed(request, outcome));
        let results = requests.iter().copied().zip(outcomes).map(read).collect();
        Ok(with_failures_retried(results, |index| self.grant(requests[index], None)).await)
    }

    fn claim_call(
        &self,
        root_key: &str,
        requests: &[&ClaimRequest],
        replaced: Option<&LeaseRef>,
    ) -> Call {
        // A replacement adds no holder, so it has no grace to wait out.
        let (script, grace) = match replaced {
            Some(_) => (&self.scripts.replace, 0),
            None => (&self.scripts.claim, self.grace_ms()),
        };
        let mut keys = vec![root_key.to_owned()];
        keys.extend(requests.iter().map(|request| lease_key(root_key, &request.name)));
        if requests.iter().any(|request| base_name(&request.name).is_some()) {
            keys.extend([index_key(root_key), lease_key(root_key, "")]);
        }
        let mut call = script.call(&keys, (grace, replaced.map(layout::grant).unwrap_or_default()));
        for request in requests {
            let ClaimRequest { claim_id, ttl, min_token, hold_at_least, details, .. } = request;
            let (ttl, hold) = (whole_ms(*ttl), whole_ms(*hold_at_least));
            call.by_hash.arg((claim_id, ttl, flags(request), min_token, hold, details.to_json()));
        }
        call
    }
}

fn is_one_word(claim_id: &str) -> bool {
    !claim_id.is_empty() && claim_id.bytes().all(|byte| byte.is_ascii_graphic())
}

fn claimed(request: &ClaimRequest, outcome: Value) -> Result<Claimed> {
    match outcome {
        Value::Int(token @ 1..) => Ok(request.granted(token.unsigned_abs())),
        busy => {
            let (now_ms, text): (u64, layout::Bytes) = decode(busy)?;
            Ok(Claimed::Busy(Some(layout::record(&request.name, &text, now_ms)?)))
        }
    }
}

/// Only a part of a semaphore, a read-write lock or a group has a note. A plain claim of a name that
/// looks derived has none, and must work for a user who may not run the index's commands.
fn flags(request: &ClaimRequest) -> String {
    let flags = [
        ('m', request.is_maintenance()),
        ('s', request.supersede && !request.is_maintenance()),
        ('w', request.waiting),
        ('d', base_name(&request.name).is_some()),
        ('i', request.details.note(&request.name).is_some()),
    ];
    flags.into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)).collect()
}
