//! Reads a history of JSON lines, and prints each check's violations as one JSON object.

mod history;
mod ids;
mod model;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::BTreeMap;
use std::io;

use history::Event;

fn check(history: &[Event]) -> BTreeMap<&'static str, Vec<String>> {
    BTreeMap::from([
        ("ids", ids::violations(history)),
        ("tokens", tokens::out_of_order(history)),
        ("writes", tokens::stale_writes(history)),
        ("linearizable", model::violations(history)),
    ])
}

fn main() -> serde_json::Result<()> {
    let events = serde_json::Deserializer::from_reader(io::stdin().lock()).into_iter();
    let history = events.collect::<Result<Vec<Event>, _>>()?;
    serde_json::to_writer(io::stdout(), &check(&history))
}
