//! What the lab needs from the machine it runs on: programs, processes, ports and certificates.

pub mod pki;
pub mod ports;
pub mod process;
mod promtool;
pub mod tools;
