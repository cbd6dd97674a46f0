//! `raywarp devices`.

use raywarp::runtime::devices;

use crate::{Failure, print};

pub fn run() -> Result<(), Failure> {
    let devices = devices();
    let width = devices.iter().map(|device| device.name.chars().count()).max().unwrap_or(0);
    for (index, device) in devices.iter().enumerate() {
        print(format_args!("{index}  {:width$}  {:14}  {}", device.name, device.kind, device.details))?;
    }
    Ok(())
}
