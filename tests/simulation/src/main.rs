//! `simulate COUNT [FIRST]` runs that many seeds, and names one that breaks a promise.

use std::process::ExitCode;

fn main() -> ExitCode {
    let numbers: Result<Vec<u64>, _> = std::env::args().skip(1).map(|text| text.parse()).collect();
    let (count, first) = match numbers.as_deref() {
        Ok(&[count]) => (count, 0),
        Ok(&[count, first]) => (count, first),
        _ => {
            eprintln!("usage: simulate COUNT [FIRST]");
            return ExitCode::from(2);
        }
    };
    match fencepost_simulation::run_seeds(first..first.saturating_add(count)) {
        Ok(tally) => {
            println!("no promise was broken: {tally:#?}");
            ExitCode::SUCCESS
        }
        Err(seed) => {
            eprintln!(
                "seed {seed} failed; replay it with: make simulate SEEDS=1 FIRST_SEED={seed}"
            );
            ExitCode::FAILURE
        }
    }
}
