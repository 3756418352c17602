use std::io;

use nix::errno::Errno;
use serde::{Deserialize, Serialize};

/// A value read from the machine, or the reason why there is none.
pub type Fact<T> = Result<T, Unknown>;

/// Why a fact is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unknown {
    #[error("not there")]
    Absent,
    #[error("permission denied")]
    Denied,
    #[error("not reported by the device")]
    Unsupported,
    #[error("timed out")]
    TimedOut,
    #[error("not recorded")]
    NotRecorded,
    #[error("not understood")]
    Malformed,
    #[error("too large")]
    TooLarge,
    #[error("the read failed")]
    Failed,
}

impl From<Errno> for Unknown {
    fn from(errno: Errno) -> Self {
        match errno {
            Errno::ENOENT | Errno::ENOTDIR | Errno::ENODEV | Errno::ENXIO => Self::Absent,
            Errno::EACCES | Errno::EPERM => Self::Denied,
            // sysfs answers EINVAL for an empty GID slot, or the speed of a link that is down.
            Errno::EINVAL | Errno::EOPNOTSUPP | Errno::ENODATA => Self::Unsupported,
            Errno::ETIMEDOUT | Errno::EAGAIN => Self::TimedOut,
            _ => Self::Failed,
        }
    }
}

impl From<io::Error> for Unknown {
    fn from(error: io::Error) -> Self {
        error.raw_os_error().map_or(Self::Failed, |code| Errno::from_raw(code).into())
    }
}
