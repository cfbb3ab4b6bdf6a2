//! No ID twice.

use std::collections::{BTreeMap, HashSet};

use crate::history::{Event, Outcome};

/// Finds repeats, and the overlaps of two holders' ranges that only luck kept from being repeats.
pub(crate) fn violations(history: &[Event]) -> Vec<String> {
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    let mut ranges = BTreeMap::<_, BTreeMap<u64, (u64, u64)>>::new();
    for Event { name, outcome, .. } in history {
        let Outcome::Generated { holding, machine, ids } = outcome else { continue };
        let holdings = ranges.entry((name, machine)).or_default();
        for &id in ids {
            let (first, last) = holdings.entry(*holding).or_insert((id, id));
            if !seen.insert((name, id)) {
                found.push(format!("{name}: ID {id} was made twice"));
            } else if id < *last {
                found.push(format!("{name}: ID {id} came after {last} from one holder"));
            }
            (*first, *last) = (id.min(*first), id.max(*last));
        }
    }
    for ((pool, machine), holdings) in ranges {
        let mut ranges: Vec<_> = holdings.into_values().collect();
        ranges.sort_unstable();
        for pair in ranges.windows(2).filter(|pair| pair[1].0 <= pair[0].1) {
            found.push(format!("{pool}: two holders of machine ID {machine} overlap: {pair:?}"));
        }
    }
    found
}
