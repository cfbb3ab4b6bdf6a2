//! Decides which requests go to the store next. It has no clock and does no I/O.
//!
//! Renewals go first, the earliest deadline first, and then releases. A quarter of the window is
//! reserved for those two. Reads and claims take turns in the rest, and so a client that needs all
//! of the store's time for its renewals admits no claim.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::oneshot;

use super::request::{Reply, Request};
use super::window::Window;
use crate::runtime::after;
use crate::stores::TripLimits;
use crate::{Error, Result};

/// Renewals that are due together arrive one by one. With more trips than this, few would share one.
const PARTIAL_BATCHES: usize = 4;

/// The requests of one lane are sent in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    Renewal,
    Release,
    /// Everything else. It has its own lane so that it does not wait behind a burst of claims.
    Read,
    Claim,
}

impl Lane {
    pub(super) fn is_urgent(self) -> bool {
        matches!(self, Self::Renewal | Self::Release)
    }
}

/// A place in a lane: a renewal's deadline or another request's rank, and the order of arrival.
pub(super) type Place = (u64, u64);

pub(super) struct Job {
    pub(super) request: Request,
    /// From this time on, a renewal does not wait for the window or for a fuller batch.
    pub(super) overdue_at: u64,
    /// Lowered each time that its batch fails as a whole.
    pub(super) most_in_batch: usize,
    /// Told the time of its first trip.
    pub(super) sent: Option<oneshot::Sender<u64>>,
    pub(super) reply: oneshot::Sender<Result<Reply>>,
}

impl Job {
    fn batch(&self, limits: &TripLimits) -> Option<(&str, usize)> {
        self.request
            .batch(limits)
            .map(|(namespace, most)| (namespace, most.min(self.most_in_batch)))
    }
}

#[derive(Default)]
pub(super) struct Scheduler {
    queues: [BTreeMap<Place, Job>; 4],
    in_flight: [usize; 4],
    pub(super) window: Window,
    arrivals: u64,
    read_goes_next: bool,
    /// Until when the server wants no reads or claims, and what it said.
    pause: Option<(u64, Error)>,
}

impl Scheduler {
    pub(super) fn push(&mut self, lane: Lane, deadline: u64, job: Job) -> Place {
        self.arrivals += 1;
        self.put_back(lane, (deadline, self.arrivals), job);
        (deadline, self.arrivals)
    }

    pub(super) fn put_back(&mut self, lane: Lane, place: Place, job: Job) {
        self.queues[lane as usize].insert(place, job);
    }

    pub(super) fn withdraw(&mut self, lane: Lane, place: Place) -> Option<Job> {
        self.queues[lane as usize].remove(&place)
    }

    pub(super) fn queued(&self, lane: Lane) -> usize {
        self.queues[lane as usize].len()
    }

    pub(super) fn total_queued(&self) -> usize {
        self.queues.iter().map(BTreeMap::len).sum()
    }

    pub(super) fn total_in_flight(&self) -> usize {
        self.in_flight.iter().sum()
    }

    pub(super) fn trip_ended(&mut self, lane: Lane) {
        self.in_flight[lane as usize] -= 1;
    }

    pub(super) fn pause(&mut self, now: u64, length: Duration, refusal: &Error) {
        let until = self.pause.as_ref().map_or(0, |(until, _)| *until).max(after(now, length));
        self.pause = Some((until, refusal.clone()));
    }

    /// What the server said, if reads and claims are being held back for it.
    pub(super) fn paused_by(&self, now: u64) -> Option<&Error> {
        self.pause.as_ref().filter(|(until, _)| now < *until).map(|(_, refusal)| refusal)
    }

    pub(super) fn has_overdue_renewal(&self, now: u64) -> bool {
        self.head(Lane::Renewal).is_some_and(|job| job.overdue_at <= now)
    }

    /// Whether the store's only trip should be broken off, to let a renewal through.
    pub(super) fn must_preempt(&self, now: u64, limits: &TripLimits) -> bool {
        limits.at_once == 1 && self.trips(Lane::Renewal) == 0 && self.has_overdue_renewal(now)
    }

    /// The requests that should leave now in one trip, which counts as under way from here on.
    pub(super) fn next_trip(
        &mut self,
        now: u64,
        limits: &TripLimits,
    ) -> Option<(Lane, Vec<(Place, Job)>)> {
        let lane = self.next_lane(now, limits)?;
        let queue = &mut self.queues[lane as usize];
        let mut jobs = vec![queue.pop_first()?];
        while let Some(next) = queue.first_entry() {
            match jobs[0].1.batch(limits) {
                batch @ Some((_, most))
                    if jobs.len() < most && next.get().batch(limits) == batch =>
                {
                    jobs.push(next.remove_entry());
                }
                _ => break,
            }
        }
        self.in_flight[lane as usize] += 1;
        if !lane.is_urgent() {
            self.read_goes_next = lane == Lane::Claim;
        }
        Some((lane, jobs))
    }

    fn next_lane(&self, now: u64, limits: &TripLimits) -> Option<Lane> {
        let total = self.total_in_flight();
        if total >= limits.at_once {
            return None;
        }
        let window = self.window.size(limits.at_once);
        let reserve = window.div_ceil(4);
        let is_waiting = |lane| self.queued(lane) > 0;
        let uses_reserve = |lane| {
            let is_batched = lane == Lane::Renewal && limits.renewals > 1;
            let most = if is_batched { reserve.min(PARTIAL_BATCHES) } else { reserve };
            is_waiting(lane) && self.trips(lane) < most
        };
        let has_room = total < window;
        let ordinary = self.trips(Lane::Read) + self.trips(Lane::Claim);
        let is_admitted = |lane| {
            let has_share = ordinary < (window - reserve).max(1);
            is_waiting(lane) && has_room && has_share && self.paused_by(now).is_none()
        };
        // Past its reserve, a lane sends only full batches. Otherwise a steady trickle of
        // renewals to a distant store would fill every trip, and leave none for claims.
        let has_full_batch = |lane| {
            let batch = |job: &Job| job.batch(limits).map_or(1, |(_, most)| most);
            has_room && self.head(lane).is_some_and(|job| self.queued(lane) >= batch(job))
        };
        let turns = match self.read_goes_next {
            true => [Lane::Read, Lane::Claim],
            false => [Lane::Claim, Lane::Read],
        };
        if uses_reserve(Lane::Renewal) || self.has_overdue_renewal(now) {
            Some(Lane::Renewal)
        } else if uses_reserve(Lane::Release) {
            Some(Lane::Release)
        } else if has_full_batch(Lane::Renewal) {
            // One read at a time still goes, so that a busy client's holders can validate.
            let lets_read = self.trips(Lane::Read) == 0 && is_admitted(Lane::Read);
            Some(if lets_read { Lane::Read } else { Lane::Renewal })
        } else if has_full_batch(Lane::Release) {
            Some(Lane::Release)
        } else {
            turns.into_iter().find(|&lane| is_admitted(lane))
        }
    }

    fn head(&self, lane: Lane) -> Option<&Job> {
        self.queues[lane as usize].values().next()
    }

    pub(super) fn trips(&self, lane: Lane) -> usize {
        self.in_flight[lane as usize]
    }
}
