#![deny(warnings)]

use fencepost::blocking::connect;
use fencepost::{ClaimOptions, ClientOptions, MachineOptions};

fn refusal(options: ClientOptions) -> String {
    match connect(options).and_then(|client| client.claim("billing", ClaimOptions::new())) {
        Ok(_) => "granted".to_owned(),
        Err(error) => format!("{:?}", error.kind()),
    }
}

fn main() -> fencepost::Result<()> {
    if std::env::args().len() > 1 {
        for url in std::env::args().skip(1) {
            println!("{}", refusal(ClientOptions::new().url(url)));
        }
        return Ok(());
    }

    let client = connect(ClientOptions::new())?;
    let machine = client.machine(MachineOptions::new())?;
    println!("{} {}", machine.next_id()?, machine.next_id()?);
    let lease = client.claim("billing", ClaimOptions::new())?;
    println!("{} {}", lease.token(), refusal(ClientOptions::new()));
    lease.release();
    println!("{}", client.claim("billing", ClaimOptions::new())?.token());
    Ok(())
}
