//! Keyword arguments as the core's options.

use fencepost::host::{Field, Options};
use fencepost::{ClientOptions, Error, Result};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::Value;

use crate::args::{borrowed_text, duration, flag, id_range, integer, metadata, text};
use crate::layout::Layout;
use crate::package::Object;
use crate::{plugin, strategies};

pub(crate) type Keywords<'py> = Bound<'py, PyDict>;

fn unknown(option: &str) -> Error {
    Error::invalid(format!("there is no option {option:?}"))
}

/// The core's defaults, as plain values. Parsing them in Python would import `json`.
pub(crate) fn defaults(py: Python<'_>) -> PyResult<Object<'_>> {
    from_json(py, &fencepost::host::defaults::described())
}

fn from_json<'py>(py: Python<'py>, value: &Value) -> PyResult<Object<'py>> {
    match value {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Bool(flag) => flag.into_bound_py_any(py),
        Value::Number(number) => number.as_u64().into_bound_py_any(py),
        Value::String(text) => text.into_bound_py_any(py),
        Value::Array(items) => {
            let items: PyResult<Vec<_>> = items.iter().map(|item| from_json(py, item)).collect();
            items?.into_bound_py_any(py)
        }
        Value::Object(fields) => {
            let dict = PyDict::new(py);
            fields.iter().try_for_each(|(key, field)| dict.set_item(key, from_json(py, field)?))?;
            Ok(dict.into_any())
        }
    }
}

/// Splits a method's `locals()` into the arguments called `names`, and the options of a claim, a
/// machine or a group. An option that is not given keeps the core's default.
pub(crate) fn read<'py, O: Options, const N: usize>(
    locals: &Keywords<'py>,
    names: [&str; N],
) -> Result<([Object<'py>; N], O)> {
    let py = locals.py();
    let (mut arguments, mut options) = (names.map(|_| py.None().into_bound(py)), O::default());
    for (key, value) in locals {
        let name = borrowed_text("an option", &key)?;
        match names.iter().position(|&it| it == name) {
            Some(place) => arguments[place] = value,
            None if name == "self" => {}
            None => set(options.field(name).ok_or_else(|| unknown(name))?, name, &value)?,
        }
    }
    Ok((arguments, options))
}

fn set(field: Field<'_>, name: &str, value: &Object<'_>) -> Result<()> {
    match field {
        Field::Duration(field) => *field = duration(name, value)?,
        Field::Flag(field) => *field = flag(name, value)?,
        Field::Number(field) => *field = integer(name, value)?,
        Field::Text(field) => *field = text(name, value)?,
        // For the other types, `None` means the default.
        _ if value.is_none() => {}
        Field::OptionalDuration(field) => *field = Some(duration(name, value)?),
        Field::OptionalText(field) => *field = Some(text(name, value)?),
        Field::Metadata(field) => *field = metadata(name, value)?,
        Field::IdRange(field) => *field = Some(id_range(name, value)?),
        Field::Layout(field) => *field = Layout::read(value)?,
        Field::Strategy(field) => *field = strategies::read(value)?,
    }
    Ok(())
}

pub(crate) fn read_client(given: Option<&Keywords<'_>>) -> Result<ClientOptions> {
    given.into_iter().flatten().try_fold(ClientOptions::new(), |options, (key, value)| {
        let name = borrowed_text("an option", &key)?;
        Ok(match name {
            "url" | "owner" | "backend" if value.is_none() => options,
            "url" => options.url(text(name, &value)?),
            "namespace" => options.namespace(text(name, &value)?),
            "owner" => options.owner(text(name, &value)?),
            "backend" => options.backend(plugin::backend(&value)?),
            _ => return Err(unknown(name)),
        })
    })
}
