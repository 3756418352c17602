//! One file for each command.

pub mod capture;
pub mod gdr;
pub mod topo;
