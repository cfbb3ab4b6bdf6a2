//! The client. `fencepost._calls` has the signatures and documentation of its calls.

use std::sync::Arc;

use fencepost::ClaimOptions;
use fencepost::host::{Field, Options};
use pyo3::prelude::*;

use crate::args::{flag, integer, size, text, texts};
use crate::lease::LeaseCore;
use crate::machine::MachineCore;
use crate::options::{self, Keywords};
use crate::package::{Object, call_core};
use crate::pending::{Pending, value};
use crate::records;
use crate::shards::ShardGroup;
use crate::stream::Stream;

fn read_text(what: &str, value: &Object<'_>) -> PyResult<String> {
    call_core(value.py(), || text(what, value))
}

fn read_export(name: &Object<'_>, exported: &Object<'_>) -> PyResult<(String, String)> {
    Ok((read_text("name", name)?, read_text("the exported lease", exported)?))
}

#[pyclass(frozen, module = "fencepost._native")]
pub(crate) struct Client {
    pub(crate) core: fencepost::Client,
}

/// A claim that is made with `options`, which say whether it waits for a busy name.
fn claim<T: Send + 'static, F: Future<Output = fencepost::Result<T>> + Send + 'static>(
    mut options: ClaimOptions,
    start: impl FnOnce(ClaimOptions) -> F,
    convert: fn(Python<'_>, T) -> PyResult<Object<'_>>,
) -> PyResult<Pending> {
    let waits = matches!(options.field("wait"), Some(Field::Duration(wait)) if !wait.is_zero());
    Ok(Pending::new(start(options), convert).waiting_for_others(waits))
}

impl Client {
    /// What every call with options starts from. See [`options::read`].
    fn calling<'py, O: Options, const N: usize>(
        &self,
        arguments: &Keywords<'py>,
        names: [&str; N],
    ) -> PyResult<(fencepost::Client, [Object<'py>; N], O)> {
        let (named, options) = call_core(arguments.py(), || options::read(arguments, names))?;
        Ok((self.core.clone(), named, options))
    }
}

#[pymethods]
impl Client {
    #[new]
    #[pyo3(signature = (**options))]
    fn new(py: Python<'_>, options: Option<&Keywords<'_>>) -> PyResult<Self> {
        let connect = || fencepost::connect(options::read_client(options)?);
        Ok(Self { core: call_core(py, connect)? })
    }

    #[getter]
    fn namespace(&self) -> &str {
        self.core.namespace()
    }

    #[getter]
    fn owner(&self) -> String {
        self.core.owner()
    }

    #[getter]
    fn url(&self) -> &str {
        self.core.url()
    }

    fn capabilities<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        records::capabilities(py, self.core.capabilities())
    }

    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        records::stats(py, call_core(py, || Ok(self.core.stats()))?)
    }

    fn schema(&self, py: Python<'_>) -> PyResult<Option<String>> {
        call_core(py, || Ok(self.core.schema()))
    }

    fn events(&self) -> Stream {
        Stream::of(self.core.events(), |event| Some(value(move |py| records::event(py, &event))))
    }

    fn claim(&self, arguments: &Keywords<'_>) -> PyResult<Pending> {
        let (core, [name], options) = self.calling(arguments, ["name"])?;
        let name = read_text("name", &name)?;
        let start = move |options| async move { core.claim(&name, options).await };
        claim(options, start, LeaseCore::into_python)
    }

    fn claim_maintenance(&self, arguments: &Keywords<'_>) -> PyResult<Pending> {
        let (core, [name, purpose], options) = self.calling(arguments, ["name", "purpose"])?;
        let (name, purpose) = (read_text("name", &name)?, read_text("purpose", &purpose)?);
        let start =
            move |options| async move { core.claim_maintenance(&name, &purpose, options).await };
        claim(options, start, LeaseCore::into_python)
    }

    fn adopt(&self, arguments: &Keywords<'_>) -> PyResult<Pending> {
        let (core, [name, ticket], options) = self.calling(arguments, ["name", "ticket"])?;
        let (name, ticket) = (read_text("name", &name)?, read_text("ticket", &ticket)?);
        let adopt = async move { core.adopt(&name, &ticket, options).await };
        Ok(Pending::new(adopt, LeaseCore::into_python))
    }

    fn claim_permit(&self, arguments: &Keywords<'_>) -> PyResult<Pending> {
        let (core, [name, limit], options) = self.calling(arguments, ["name", "limit"])?;
        let name = read_text("name", &name)?;
        let limit = call_core(limit.py(), || size("limit", &limit))?;
        let start = move |options| async move { core.claim_permit(&name, limit, options).await };
        claim(options, start, LeaseCore::into_python)
    }

    fn claim_all(&self, arguments: &Keywords<'_>) -> PyResult<Pending> {
        let (core, [names], options) = self.calling(arguments, ["names"])?;
        let names = call_core(names.py(), || texts("names", "each name", &names))?;
        let start = move |options| async move {
            let names: Vec<_> = names.iter().map(String::as_str).collect();
            core.claim_all(&names, options).await
        };
        claim(options, start, LeaseCore::all_into_python)
    }

    fn claim_read(&self, arguments: &Keywords<'_>) -> PyResult<Pending> {
        let (core, [name], options) = self.calling(arguments, ["name"])?;
        let name = read_text("name", &name)?;
        let start = move |options| async move { core.claim_read(&name, options).await };
        claim(options, start, LeaseCore::into_python)
    }

    fn claim_write(&self, arguments: &Keywords<'_>) -> PyResult<Pending> {
        let (core, [name], options) = self.calling(arguments, ["name"])?;
        let name = read_text("name", &name)?;
        let start = move |options| async move { core.claim_write(&name, options).await };
        claim(options, start, LeaseCore::into_python)
    }

    fn shards(&self, arguments: &Keywords<'_>) -> PyResult<Pending> {
        let (core, [name, count], options) = self.calling(arguments, ["name", "count"])?;
        let name = read_text("name", &name)?;
        let count = call_core(count.py(), || size("count", &count))?;
        let join = async move { core.shards(&name, count, options).await };
        Ok(Pending::new(join, ShardGroup::into_python))
    }

    fn machine(&self, arguments: &Keywords<'_>) -> PyResult<Pending> {
        let (core, [], options) = self.calling(arguments, [])?;
        let machine = async move { core.machine(options).await };
        Ok(Pending::new(machine, MachineCore::into_python))
    }

    fn validate(&self, name: &Object<'_>, exported: &Object<'_>) -> PyResult<Pending> {
        let (core, (name, exported)) = (self.core.clone(), read_export(name, exported)?);
        Ok(Pending::plain(async move { core.validate(&name, &exported).await }))
    }

    fn assert_current(
        &self,
        name: &Object<'_>,
        exported: &Object<'_>,
        operation: &Object<'_>,
    ) -> PyResult<Pending> {
        let (core, (name, exported)) = (self.core.clone(), read_export(name, exported)?);
        let operation = read_text("operation", operation)?;
        Ok(Pending::done(async move { core.assert_current(&name, &exported, &operation).await }))
    }

    fn release(&self, name: &Object<'_>, exported: &Object<'_>) -> PyResult<Pending> {
        let (core, (name, exported)) = (self.core.clone(), read_export(name, exported)?);
        Ok(Pending::plain(async move { core.release(&name, &exported).await }))
    }

    fn holder(&self, name: &Object<'_>) -> PyResult<Pending> {
        let (core, name) = (self.core.clone(), read_text("name", name)?);
        Ok(Pending::new(async move { core.holder(&name).await }, records::holder))
    }

    fn explain(&self, name: &Object<'_>) -> PyResult<Pending> {
        let (core, name) = (self.core.clone(), read_text("name", name)?);
        Ok(Pending::new(async move { core.explain(&name).await }, records::explanation))
    }

    fn list(&self, prefix: &Object<'_>) -> PyResult<Pending> {
        let (core, prefix) = (self.core.clone(), read_text("prefix", prefix)?);
        let list = async move { core.list(&prefix).await };
        Ok(Pending::new(list, |py, entries| records::list(py, &entries, records::entry)))
    }

    fn revoke(&self, name: &Object<'_>) -> PyResult<Pending> {
        let (core, name) = (self.core.clone(), read_text("name", name)?);
        Ok(Pending::plain(async move { core.revoke(&name).await }))
    }

    fn watch(&self, name: &Object<'_>) -> PyResult<Watch> {
        let watch = call_core(name.py(), || self.core.watch(&text("name", name)?))?;
        Ok(Watch(Arc::new(watch.into())))
    }

    fn machines(&self, pool: &Object<'_>) -> PyResult<Pending> {
        let (core, pool) = (self.core.clone(), read_text("pool", pool)?);
        let list = async move { core.machines(&pool).await };
        Ok(Pending::new(list, |py, entries| records::list(py, &entries, records::machine)))
    }

    fn pools(&self) -> Pending {
        let core = self.core.clone();
        let list = async move { core.pools().await };
        Pending::new(list, |py, pools| records::list(py, &pools, records::pool))
    }

    fn revoke_machine(&self, pool: &Object<'_>, id: &Object<'_>) -> PyResult<Pending> {
        let (core, pool) = (self.core.clone(), read_text("pool", pool)?);
        let id = call_core(id.py(), || integer("id", id))?;
        Ok(Pending::plain(async move { core.revoke_machine(&pool, id).await }))
    }

    fn diagnose(&self) -> Pending {
        let core = self.core.clone();
        let diagnose = async move { core.diagnose().await };
        Pending::new(diagnose, |py, findings| records::list(py, &findings, records::finding))
    }

    fn apply_schema(&self) -> Pending {
        let core = self.core.clone();
        Pending::done(async move { core.apply_schema().await })
    }

    fn close(&self, py: Python<'_>) -> PyResult<Pending> {
        let closing = call_core(py, || Ok(self.core.close()))?;
        Ok(Pending::done(async move {
            closing.await;
            Ok(())
        }))
    }

    fn set_unavailable(&self, unavailable: &Object<'_>) -> PyResult<()> {
        call_core(unavailable.py(), || {
            fencepost::testing::set_unavailable(&self.core, flag("unavailable", unavailable)?)
        })
    }
}

#[pyclass(frozen, module = "fencepost._native")]
pub(crate) struct Watch(Arc<tokio::sync::Mutex<fencepost::Watch>>);

#[pymethods]
impl Watch {
    fn next(&self) -> Pending {
        let watch = Arc::clone(&self.0);
        Pending::new(async move { watch.lock().await.next().await }, records::holder)
            .waiting_for_others(true)
    }
}
