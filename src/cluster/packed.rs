//! Objects that are kept for later, in a fraction of the memory that they take when parsed.

use std::collections::HashMap;

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};
use serde::{Serialize, de::DeserializeOwned};

/// JSON that is compressed against a sample. Objects of one kind differ in little but their names.
pub(crate) struct Packed(Box<[u8]>);

impl Packed {
    pub fn new(value: &impl Serialize, sample: &[u8]) -> Self {
        let text = serde_json::to_vec(value).unwrap_or_default();
        // A copy, since the result has room for text that does not compress.
        Self(
            compress_prepend_size_with_dict(&text, sample)
                .as_slice()
                .into(),
        )
    }

    /// `sample` is the one that it was made with.
    pub fn open<T: DeserializeOwned>(&self, sample: &[u8]) -> Option<T> {
        serde_json::from_slice(&decompress_size_prepended_with_dict(&self.0, sample).ok()?).ok()
    }
}

/// Many values that are much alike, by name. The first is the sample.
#[derive(Default)]
pub(crate) struct Shelf {
    sample: Vec<u8>,
    values: HashMap<Box<str>, Packed>,
}

impl Shelf {
    pub fn put(&mut self, name: &str, value: &impl Serialize) {
        if self.sample.is_empty() {
            self.sample = serde_json::to_vec(value).unwrap_or_default();
        }
        self.values
            .insert(name.into(), Packed::new(value, &self.sample));
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.values.get(name)?.open(&self.sample)
    }

    pub fn remove(&mut self, name: &str) {
        self.values.remove(name);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::object::Object;

    #[test]
    fn an_object_comes_back_whole_with_a_sample_of_any_size() {
        let object = |count: usize| {
            Object(json!({"spec": {"é": 0.5, "list": (0..count).collect::<Vec<_>>()}}))
        };
        for sample in [
            String::new(),
            "{}".into(),
            object(500).0.to_string(),
            object(50_000).0.to_string(),
        ] {
            for object in [object(0), object(501), object(60_000)] {
                assert!(
                    Packed::new(&object, sample.as_bytes()).open(sample.as_bytes()) == Some(object)
                );
            }
        }
        assert!(
            Packed::new(&object(501), object(500).0.to_string().as_bytes())
                .0
                .len()
                < 200
        );
    }
}
