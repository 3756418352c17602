//! One file for each command.

pub mod capture;
pub mod env;
pub mod gdr;
pub mod gids;
pub mod topo;
