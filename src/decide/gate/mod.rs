//! What a gate's findings come to.

pub(crate) mod burn_rate;
pub(crate) mod evidence;
pub(crate) mod kept_backup;
pub(crate) mod retry;
pub(crate) mod secret_choice;
pub(crate) mod stage;
