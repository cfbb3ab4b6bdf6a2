//! The least that a backend can be.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use async_trait::async_trait;
use fencepost::Result;
use fencepost::backend::{Backend, ClaimRequest, Claimed, LeaseRef, Standing};

/// It has only `claim` and `validate`, counts for each name, and knows nothing of `claim_id`.
#[derive(Default)]
pub(crate) struct Minimal(Mutex<HashMap<(String, String), (u64, Instant)>>);

#[async_trait]
impl Backend for Minimal {
    async fn claim(&self, request: &ClaimRequest) -> Result<Claimed> {
        let mut rows = self.0.lock().unwrap();
        let now = Instant::now();
        let key = (request.namespace.clone(), request.name.clone());
        let (token, expires) = rows.entry(key).or_insert((0, now));
        if *expires > now {
            return Ok(Claimed::Busy(None));
        }
        (*token, *expires) = (request.min_token.max(*token) + 1, now + request.ttl);
        Ok(request.granted(*token))
    }

    async fn validate(&self, lease: &LeaseRef) -> Result<Standing> {
        let key = (lease.namespace.clone(), lease.name.clone());
        Ok(match self.0.lock().unwrap().get(&key) {
            Some(&(token, expires)) if token == lease.token && expires > Instant::now() => {
                Standing::Current
            }
            _ => Standing::Gone,
        })
    }
}
