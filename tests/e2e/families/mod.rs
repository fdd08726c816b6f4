//! What "verified" means for each family of resources that people compose. The lab's own view decides who is right.

mod deferred;
mod false_alarms;
mod helm;
mod never_applied;
mod objects;
mod upjet;
mod workloads;

use crate::{manifests::*, pair::*, runs::*, support::*};
