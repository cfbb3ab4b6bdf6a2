//! The requests that serve an operator. Only the built-in stores have them.

use std::collections::BTreeSet;

use super::request::Request;
use super::{Dispatcher, Priority};
use crate::Result;
use crate::backend::Slot;
use crate::stores::{Names, NamespacePage, Obstacle};

impl Dispatcher {
    pub(crate) async fn obstacles(&self, namespace: &str, names: Names) -> Result<Vec<Obstacle>> {
        if self.is_plugin() {
            return Ok(Vec::new());
        }
        let request = Request::Obstacles { namespace: namespace.to_owned(), names };
        self.ask(Priority::Ordinary, request).await
    }

    pub(crate) async fn namespaces(&self) -> Result<BTreeSet<String>> {
        let (mut found, mut cursor) = (BTreeSet::new(), None);
        loop {
            let NamespacePage { namespaces, next } =
                self.ask(Priority::Ordinary, Request::Namespaces { cursor }).await?;
            found.extend(namespaces);
            if next.is_none() {
                return Ok(found);
            }
            cursor = next;
        }
    }

    pub(crate) async fn repair(
        &self,
        namespace: &str,
        name: &str,
        min_token: Option<u64>,
    ) -> Result<bool> {
        let (namespace, name) = (namespace.to_owned(), name.to_owned());
        self.ask(Priority::Ordinary, Request::Repair { namespace, name, min_token }).await
    }

    pub(crate) async fn restore_schema(&self) -> Result<()> {
        if self.is_plugin() {
            return Ok(());
        }
        self.ask(Priority::Ordinary, Request::RestoreSchema).await
    }

    pub(crate) async fn remove_slot(&self, namespace: &str, group: &str, slot: Slot) -> Result<()> {
        let (namespace, group) = (namespace.to_owned(), group.to_owned());
        self.ask(Priority::Ordinary, Request::RemoveSlot { namespace, group, slot: slot.into() })
            .await
    }
}
