//! Tokens follow the order of their grants, so a resource that compares them takes no stale write.

use std::collections::{BTreeMap, HashMap};

use crate::history::{Event, Outcome};

struct Grant<'a> {
    name: &'a str,
    token: u64,
    called: i64,
    returned: i64,
}

impl Grant<'_> {
    fn surely_precedes(&self, other: &Self) -> bool {
        self.returned < other.called
    }
}

fn grants(history: &[Event]) -> BTreeMap<u64, Grant<'_>> {
    let mut grants = BTreeMap::new();
    for &Event { ref name, called, returned, ref outcome } in history {
        if let Outcome::Granted { holding, token, .. } = *outcome {
            grants.insert(holding, Grant { name, token, called, returned });
        }
    }
    grants
}

pub(crate) fn out_of_order(history: &[Event]) -> Vec<String> {
    let mut grants: Vec<_> = grants(history).into_values().collect();
    grants.sort_by_key(|grant| (grant.name, grant.token));
    let mut found = Vec::new();
    for of_one_name in grants.chunk_by(|a, b| a.name == b.name) {
        let mut last_called = &of_one_name[0];
        for (smaller, grant) in of_one_name.iter().zip(&of_one_name[1..]) {
            let Grant { name, token, .. } = grant;
            if smaller.token == *token {
                found.push(format!("{name}: token {token} was granted twice"));
            } else if grant.surely_precedes(last_called) {
                found.push(format!("{name}: token {} came after {token}", last_called.token));
            }
            if grant.called > last_called.called {
                last_called = grant;
            }
        }
    }
    found
}

/// The resource judged by token. This judges by when each writer really got the name.
pub(crate) fn stale_writes(history: &[Event]) -> Vec<String> {
    let grants = grants(history);
    let mut writers = HashMap::<&str, Vec<u64>>::new();
    let mut found = Vec::new();
    for Event { name, outcome, .. } in history {
        let Outcome::Written { holding } = *outcome else { continue };
        let writers = writers.entry(name).or_default();
        if writers.last() == Some(&holding) {
            continue;
        }
        let Some(grant) = grants.get(&holding) else {
            found.push(format!("{name}: a write came from no grant"));
            continue;
        };
        let was_overtaken =
            |other: &u64| *other == holding || grant.surely_precedes(&grants[other]);
        if writers.iter().any(was_overtaken) {
            found.push(format!("{name}: token {} wrote after its successor", grant.token));
        }
        writers.push(holding);
    }
    found
}
