//! Runs the built command as a user would. One test binary, because each costs a link.

mod bad_input;
mod capture;
mod conformance;
mod driver;
mod gdr;
mod golden;
mod support;
mod topo;
