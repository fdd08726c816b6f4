//! What each family of composed resources means: its health, what shows that a change has taken effect, and what
//! cannot be undone. Each family is one file or folder behind [`family::Family`]. Pure.

mod cloudnative_pg;
pub(crate) mod composite;
pub(crate) mod conditions;
pub(crate) mod connection_keys;
mod custom;
pub(crate) mod deletion;
pub(crate) mod error_text;
pub(crate) mod family;
mod habits;
mod helm;
pub(crate) mod irreversible;
pub(crate) mod knowledge;
mod kstatus;
pub(crate) mod managed;
pub(crate) mod object;
mod replacements;
pub(crate) mod running;
#[cfg(test)]
mod tests;
pub(crate) mod undo;
pub(crate) mod window;
mod workload;
use self::{
    cloudnative_pg::CloudNativePg,
    composite::Composite,
    family::{Family, ResourceView},
    helm::HelmRelease,
    kstatus::OtherKind,
    managed::ManagedResource,
    object::WrappingObject,
    workload::Workload,
};

impl<'a> ResourceView<'a> {
    /// A team's own rule comes first.
    pub fn family(self) -> &'a dyn Family {
        match self.knowledge.custom_kind(&self.object().kind()) {
            Some(custom) if !self.tree.is_composite => custom,
            _ => self.built_in_family(),
        }
    }

    fn built_in_family(self) -> &'static dyn Family {
        let kind = self.object().kind();
        if self.tree.is_composite {
            &Composite
        } else if WrappingObject::is(&kind) {
            &WrappingObject
        } else if HelmRelease::is(&kind) {
            &HelmRelease
        } else if CloudNativePg::is(&kind) {
            &CloudNativePg
        } else if let Some(workload) = Workload::of(&kind) {
            workload
        } else if self.tree.is_managed() {
            &ManagedResource
        } else {
            &OtherKind
        }
    }
}
