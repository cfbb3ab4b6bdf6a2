//! Renews or releases many leases in one script.

use std::time::Duration;

use futures_util::future::join_all;
use redis::{RedisError, ToRedisArgs};

use super::errors::{is_forbidden, is_slot_moving, malformed};
use super::layout::{self, lease_key, root_key_of};
use super::scripts::Script;
use super::{Redis, standing, was_live};
use crate::Result;
use crate::backend::{Backend, Ending, LeaseRef, Standing};
use crate::stores::BatchReply;

/// What a script gives for a request that raised an error, in a batch.
pub(super) const FAILED: i64 = -1;

impl Redis {
    pub(super) async fn renew_each(
        &self,
        renewals: &[(&LeaseRef, Duration)],
    ) -> Result<BatchReply<Standing>> {
        let requests: Vec<_> =
            renewals.iter().map(|&(lease, ttl)| (lease, layout::renewal(lease, ttl))).collect();
        let alone = |index: usize| self.renew(renewals[index].0, renewals[index].1);
        self.run_batch(&self.scripts.renew_each, &requests, standing, alone).await
    }

    pub(super) async fn release_each(&self, leases: &[&LeaseRef]) -> Result<BatchReply<bool>> {
        let requests: Vec<_> =
            leases.iter().map(|&lease| (lease, layout::ending(lease, Ending::Released))).collect();
        let alone = |index: usize| self.release(leases[index], Ending::Released);
        self.run_batch(&self.scripts.release_each, &requests, was_live, alone).await
    }

    async fn run_batch<T, F: Future<Output = Result<T>>>(
        &self,
        script: &Script,
        requests: &[(&LeaseRef, impl ToRedisArgs)],
        read: fn(i64) -> Result<T>,
        alone: impl Fn(usize) -> F,
    ) -> Result<BatchReply<T>> {
        let root_key = root_key_of(&requests[0].0.namespace);
        let keys: Vec<_> = requests.iter().map(|(it, _)| lease_key(&root_key, &it.name)).collect();
        let arguments: Vec<_> =
            requests.iter().map(|(lease, argument)| (layout::grant(lease), argument)).collect();
        let call = script.call(&keys, arguments);
        let apart = |error: &_| must_go_apart(error).then_some(Ok(None));
        let codes: Option<Vec<i64>> = self.router.run_or(&root_key, &call, apart).await?;
        let Some(codes) = codes else { return Ok(BatchReply::SendSeparately) };
        if codes.len() != requests.len() {
            return Err(malformed("a batch has the wrong number of results"));
        }
        let results = codes.into_iter().map(|code| (code != FAILED).then(|| read(code))).collect();
        Ok(with_failures_retried(results, alone).await)
    }
}

/// While a cluster moves the slot, the keys are on two nodes. And an ACL that forbids one key refuses
/// the whole script.
pub(super) fn must_go_apart(error: &RedisError) -> bool {
    is_slot_moving(error) || is_forbidden(error)
}

/// A request that failed in the script has no result. It is sent again `alone`, to learn its error.
pub(super) async fn with_failures_retried<T, F: Future<Output = Result<T>>>(
    mut results: Vec<Option<Result<T>>>,
    alone: impl Fn(usize) -> F,
) -> BatchReply<T> {
    let failed: Vec<_> = (0..results.len()).filter(|&index| results[index].is_none()).collect();
    let retried = join_all(failed.iter().map(|&index| alone(index))).await;
    failed.into_iter().zip(retried).for_each(|(index, result)| results[index] = Some(result));
    BatchReply::Each(results.into_iter().flatten().collect())
}
