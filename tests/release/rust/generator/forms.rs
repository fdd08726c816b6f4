//! Lists the values whose stored or printed form is pinned: defaults, unit variants and the API's names.

use serde_json::Value;

use super::{list, names::Names, tagged, text};

/// Its own fields are public, but its `Debug` text shows the private fields of theirs.
const HOLDS_PRIVATE_FIELDS: &str = "observe::inventory::Inventory";

pub fn pins(names: &Names, path: &str, item: &Value) -> Vec<String> {
    let (kind, inner) = tagged(&item["inner"]);
    if kind == "constant"
        && path.starts_with("api::")
        && inner["type"]["borrowed_ref"]["type"]["primitive"] == "str"
    {
        return vec![format!("stored!({path}),")];
    }
    if names.home(&item["id"]) != Some(path) || !list(&inner["generics"]["params"]).is_empty() {
        return Vec::new();
    }
    let blocks = list(&inner["impls"])
        .iter()
        .map(|id| &names.item(id)["inner"]["impl"]);
    let traits: Vec<&str> = blocks
        .filter(|block| block["blanket_impl"].is_null())
        .filter_map(|block| block["trait"]["path"].as_str()?.rsplit("::").next())
        .collect();

    let variants = list(&inner["variants"]).iter().map(|id| names.item(id));
    let mut values: Vec<String> = variants
        .filter(|variant| variant["inner"]["variant"]["kind"] == "plain")
        .map(|variant| format!("{path}::{}", text(&variant["name"])))
        .collect();
    let mut lines = Vec::new();
    if traits.contains(&"Default") {
        values.push(format!("{path}::default()"));
        let has_private_fields = inner["kind"]["plain"]["has_stripped_fields"] == true
            || list(&inner["kind"]["tuple"]).contains(&Value::Null);
        if traits.contains(&"Debug") && !has_private_fields && path != HOLDS_PRIVATE_FIELDS {
            lines.push(format!("debugged!({path}::default()),"));
        }
    }
    // What an error prints is prose.
    let is_spelt = traits.contains(&"Display") && !traits.contains(&"Error");
    for (form, applies) in [
        ("stored", traits.contains(&"Serialize")),
        ("displayed", is_spelt),
    ] {
        lines.extend(
            values
                .iter()
                .filter(|_| applies)
                .map(|value| format!("{form}!({value}),")),
        );
    }
    lines
}
