//! What the kit found.

use std::fmt;

use serde_json::json;

/// Each property's outcome, in a fixed order. It displays as a table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Later versions may add properties, and never rename one.
    pub properties: Vec<Property>,
}

/// One promise of the contract.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Property {
    /// Its stable name, such as `"growing_tokens"`.
    pub name: &'static str,
    /// Whether it holds.
    pub outcome: Outcome,
}

/// Whether a property holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The kit saw it hold.
    Passed,
    /// The kit saw it broken, in this way.
    Failed(String),
    /// It is about an optional part that the plug-in lacks.
    NotOffered,
}

impl Outcome {
    /// The spelling that every language uses: `"passed"`, `"failed"` or `"not_offered"`.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed(_) => "failed",
            Self::NotOffered => "not_offered",
        }
    }

    /// Why it failed, if it did.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Failed(reason) => Some(reason),
            Self::Passed | Self::NotOffered => None,
        }
    }
}

impl Report {
    /// Whether no property failed.
    pub fn passed(&self) -> bool {
        self.properties.iter().all(|property| property.outcome.reason().is_none())
    }

    /// The outcome of the property called `name`.
    pub fn outcome(&self, name: &str) -> Option<&Outcome> {
        let found = self.properties.iter().find(|property| property.name == name);
        found.map(|property| &property.outcome)
    }

    /// `{"passed": bool, "properties": [{"name", "outcome", "reason"}]}`, where `outcome` is
    /// [`Outcome::as_str`] and `reason` is null unless the property failed.
    pub fn to_json(&self) -> String {
        let properties = self.properties.iter().map(|Property { name, outcome }| {
            json!({"name": name, "outcome": outcome.as_str(), "reason": outcome.reason()})
        });
        json!({"passed": self.passed(), "properties": properties.collect::<Vec<_>>()}).to_string()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.properties.iter().map(|property| property.name.len()).max().unwrap_or(0);
        for (row, Property { name, outcome }) in self.properties.iter().enumerate() {
            write!(f, "{}{name:width$}  ", if row == 0 { "" } else { "\n" })?;
            match outcome {
                Outcome::Passed => f.write_str("passed")?,
                Outcome::NotOffered => f.write_str("not offered")?,
                // A plug-in's own words must not break the table or steer a terminal.
                Outcome::Failed(why) => {
                    write!(f, "FAILED: {}", why.replace(char::is_control, " "))?
                }
            }
        }
        Ok(())
    }
}
