//! Runs one case, and prints its samples as a JSON object of lists.

mod calls;
mod stores;

use std::collections::BTreeMap;
use std::error::Error;

use fencepost::{ClientOptions, MachineOptions};

type Samples = BTreeMap<&'static str, Vec<f64>>;
type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let samples = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["check"] => calls::check()?,
        ["counter"] => calls::counter()?,
        ["batch"] => calls::batch()?,
        ["sustained"] => calls::sustained()?,
        ["one-off", url, at_once, seconds] => {
            run(stores::one_off(url, at_once.parse()?, seconds.parse()?))?
        }
        ["latency", url] => run(stores::latency(url))?,
        ["first-id", url] => return first_id(url),
        _ => return Err(format!("no such case: {arguments:?}").into()),
    };
    println!("{}", serde_json::to_string(&samples)?);
    Ok(())
}

fn run(case: impl Future<Output = Result<Samples>>) -> Result<Samples> {
    tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(case)
}

fn first_id(url: &str) -> Result<()> {
    let client = fencepost::blocking::connect(ClientOptions::new().url(url))?;
    let machine = client.machine(MachineOptions::new())?;
    println!("{}", machine.next_id()?);
    Ok(())
}
