//! Unpinned inputs as people read them.

use crate::{
    api::text::some_of,
    model::unpinned::{InputKind, UnpinnedInput},
};

/// An entry for each kind. An XRD can have hundreds of defaults, so they go by name alone.
pub(crate) fn by_kind(inputs: &[UnpinnedInput]) -> Vec<String> {
    let name = |input: &UnpinnedInput| match input.kind {
        InputKind::Function if !input.detail.is_empty() => {
            format!("{} ({})", input.name, input.detail)
        }
        _ => input.name.clone(),
    };
    let entry = |alike: &[UnpinnedInput]| {
        let names: Vec<String> = alike.iter().map(name).collect();
        Some(format!("{} {}", alike.first()?.kind, some_of(&names)))
    };
    inputs
        .chunk_by(|one, other| one.kind == other.kind)
        .filter_map(entry)
        .collect()
}

pub(super) fn brief(inputs: &[UnpinnedInput]) -> String {
    by_kind(inputs).join("; ")
}
