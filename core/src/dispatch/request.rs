//! The requests that pass through the dispatcher, and their replies.

use std::sync::Arc;
use std::time::Duration;

use crate::backend::{
    ClaimRequest, Claimed, Ending, Finding, Incarnation, LeaseRef, Record, Slot, SlotWrite, Slots,
    Standing, Swapped,
};
use crate::stores::{Names, NamespacePage, Obstacle, Page, TripLimits};

pub(super) const INCARNATION: &str = "incarnation";

pub(super) enum Request {
    Claim(Arc<ClaimRequest>),
    Renew(LeaseRef, Duration),
    Release(LeaseRef, Ending),
    Validate(LeaseRef),
    Holder { namespace: String, name: String },
    List { namespace: String, prefix: String, cursor: Option<String> },
    ListDerived { namespace: String, base: String },
    ReadSlots { namespace: String, group: String },
    SwapSlot(Box<SlotWrite>),
    Diagnose { namespace: String },
    Sweep,
    Incarnation { namespace: String },
    HighestToken { namespace: String },
    RaiseTokens { namespace: String, floor: u64 },
    Obstacles { namespace: String, names: Names },
    Namespaces { cursor: Option<String> },
    Repair { namespace: String, name: String, min_token: Option<u64> },
    RemoveSlot { namespace: String, group: String, slot: Box<Slot> },
    RestoreSchema,
    // One of the others, which must change nothing.
    Look(Box<Request>),
}

pub(super) enum Reply {
    Claimed(Claimed),
    Standing(Standing),
    YesOrNo(bool),
    Record(Option<Record>),
    Page(Page),
    Slots(Slots),
    Swapped(Swapped),
    Findings(Vec<Finding>),
    Incarnation(Option<Incarnation>),
    Token(u64),
    Obstacles(Vec<Obstacle>),
    Namespaces(NamespacePage),
    Done(()),
}

impl Request {
    /// The backend's method, for errors.
    pub(super) fn method(&self) -> &'static str {
        match self {
            Self::Claim(claim) => claim_method(claim),
            Self::Renew(..) => "renew",
            Self::Release(..) => "release",
            Self::Validate(_) => "validate",
            Self::Holder { .. } => "holder",
            Self::List { .. } => "list",
            Self::ListDerived { .. } => "list_derived",
            Self::ReadSlots { .. } => "read_slots",
            Self::SwapSlot(_) => "swap_slot",
            Self::Diagnose { .. } => "diagnose",
            Self::Sweep => "sweep",
            Self::Incarnation { .. } => INCARNATION,
            Self::HighestToken { .. } => "highest_token",
            Self::RaiseTokens { .. } => "raise_tokens",
            Self::Obstacles { .. } => "explain",
            Self::Namespaces { .. } => "namespaces",
            Self::Repair { .. } | Self::RemoveSlot { .. } => "repair",
            Self::RestoreSchema => "apply_schema",
            Self::Look(request) => request.method(),
        }
    }

    /// The namespace of the requests that may share its trip, and how many may. `None` if it
    /// must go alone. Each lane has only one kind of request that can be batched.
    pub(super) fn batch(&self, limits: &TripLimits) -> Option<(&str, usize)> {
        match self {
            Self::Claim(claim) if claim.replaces.is_none() => {
                Some((&claim.namespace, limits.claims))
            }
            Self::Renew(lease, _) => Some((&lease.namespace, limits.renewals)),
            Self::Release(lease, Ending::Released) => Some((&lease.namespace, limits.releases)),
            _ => None,
        }
    }
}

pub(crate) fn claim_method(claim: &ClaimRequest) -> &'static str {
    match claim.replaces {
        Some(_) => "replace",
        None if claim.is_maintenance() => "claim_maintenance",
        None => "claim",
    }
}

/// Takes the value out of the reply that a request is known to get.
pub(super) trait FromReply: Sized {
    fn from_reply(reply: Reply) -> Self;
}

macro_rules! from_reply {
    ($($variant:ident: $type:ty),*) => {$(
        impl FromReply for $type {
            fn from_reply(reply: Reply) -> Self {
                match reply {
                    Reply::$variant(value) => value,
                    _ => unreachable!("`checked` gives each kind of request its own kind of reply"),
                }
            }
        }
    )*};
}

from_reply!(
    Claimed: Claimed, Standing: Standing, YesOrNo: bool, Record: Option<Record>, Page: Page,
    Slots: Slots, Swapped: Swapped, Findings: Vec<Finding>, Incarnation: Option<Incarnation>, Token: u64,
    Obstacles: Vec<Obstacle>, Namespaces: NamespacePage, Done: ()
);
