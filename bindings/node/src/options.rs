//! JavaScript's options as the core's. `../lib/options.js` has checked their types.

use fencepost::Layout;
use fencepost::host::{Field, Options, defaults};
use napi_derive::napi;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::host::Host;
use crate::json::{duration, parse};
use crate::strategy::StrategySpec;

/// The core's defaults, and the name and type of each option.
#[napi(catch_unwind)]
pub fn core_defaults() -> String {
    defaults::described().to_string()
}

/// Reads a JSON object whose keys are the core's names. What it lacks keeps the core's default.
///
/// A layout is a native handle, so it comes beside the JSON.
pub fn read<O: Options>(host: &Host, json: &str, layout: Option<Layout>) -> napi::Result<O> {
    let mut options = O::default();
    for (name, value) in parse::<Map<String, Value>>(json)? {
        let unknown = || napi::Error::from_reason(format!("there is no option {name:?}"));
        match options.field(&name).ok_or_else(unknown)? {
            Field::Duration(field) => *field = duration(convert(value)?),
            Field::OptionalDuration(field) => *field = Some(duration(convert(value)?)),
            Field::Flag(field) => *field = convert(value)?,
            Field::Number(field) => *field = convert(value)?,
            Field::Text(field) => *field = convert(value)?,
            Field::OptionalText(field) => *field = convert(value)?,
            Field::Metadata(field) => *field = convert(value)?,
            Field::IdRange(field) => {
                *field = Some(convert(value).map(|(first, last)| first..=last)?);
            }
            Field::Layout(field) => *field = layout.unwrap_or(*field),
            Field::Strategy(field) => *field = convert::<StrategySpec>(value)?.into_source(host),
        }
    }
    Ok(options)
}

fn convert<T: DeserializeOwned>(value: Value) -> napi::Result<T> {
    serde_json::from_value(value).map_err(|why| napi::Error::from_reason(why.to_string()))
}
