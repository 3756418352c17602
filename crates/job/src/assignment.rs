use std::fmt;

use serde::{Deserialize, Serialize};

/// Where a value came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    /// One of fabdoctor's own flags, such as `--env`.
    Flag(String),
    /// A job file, such as a batch script or a manifest.
    File {
        path: String,
        line: usize,
    },
    Environment,
    Process(u32),
    /// One of the node's `nccl.conf` files.
    Conf {
        path: String,
        line: usize,
    },
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => f.write_str(flag),
            Self::File { path, line } | Self::Conf { path, line } => write!(f, "{path}:{line}"),
            Self::Environment => f.write_str("environment"),
            Self::Process(pid) => write!(f, "process {pid}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Value {
    Text(String),
    /// It needs a shell or a cluster to work out. This is how it was written.
    Unresolved(String),
    Unset,
}

/// One place that sets or unsets a variable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assignment {
    pub name: String,
    pub value: Value,
    pub origin: Origin,
}

impl Assignment {
    pub fn new(name: impl Into<String>, value: Value, origin: Origin) -> Self {
        Self { name: name.into(), value, origin }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }
}
