//! The console: a local web page that shows the platform live, and steers runs with its user's own rights.

mod access;
pub mod actions;
mod page;
mod server;

pub use self::server::{Backend, ConsoleView, Reading, serve};
