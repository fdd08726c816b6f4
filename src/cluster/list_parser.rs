//! Reads the API server's answer to a list as it arrives, so that only one object is in memory at a time.

use serde::de::{DeserializeOwned, DeserializeSeed, Error as _, IgnoredAny};
use serde_json::{Deserializer, Error, Value};

use super::projection::Outline;

/// An object that is cut off is parsed again, so parsing waits for this many bytes.
const BATCH: usize = 128 << 10;

#[derive(Clone, Copy, PartialEq)]
enum ListPlace {
    Start,
    Fields,
    Items,
    End,
}

pub struct Page {
    /// What is kept of each item.
    outline: Outline,
    unread: Vec<u8>,
    /// How many bytes the last attempt left, at the start of an object.
    left: usize,
    place: ListPlace,
    metadata: Value,
}

impl Page {
    pub fn new(outline: Outline) -> Self {
        Self {
            outline,
            unread: Vec::new(),
            left: 0,
            place: ListPlace::Start,
            metadata: Value::Null,
        }
    }

    pub fn feed(&mut self, bytes: &[u8], visit: &mut dyn FnMut(Value)) -> Result<(), Error> {
        self.unread.extend_from_slice(bytes);
        if self.unread.len() < BATCH.max(2 * self.left) {
            Ok(())
        } else {
            self.read(visit)
        }
    }

    /// The list's metadata. An answer that was cut short is an error, never a shorter list.
    pub fn finish(mut self, visit: &mut dyn FnMut(Value)) -> Result<Value, Error> {
        self.read(visit)?;
        if self.place == ListPlace::End {
            Ok(self.metadata)
        } else {
            Err(Error::custom("it ends in the middle"))
        }
    }

    fn read(&mut self, visit: &mut dyn FnMut(Value)) -> Result<(), Error> {
        let mut unread = std::mem::take(&mut self.unread);
        let mut rest = unread.as_slice();
        while let Some(after) = self.step(rest.trim_ascii_start(), visit)? {
            rest = after;
        }
        self.left = rest.len();
        unread.drain(..unread.len() - self.left);
        self.unread = unread;
        Ok(())
    }

    /// Reads one item, field or punctuation mark. `None` if that has not arrived in full.
    fn step<'a>(
        &mut self,
        text: &'a [u8],
        visit: &mut dyn FnMut(Value),
    ) -> Result<Option<&'a [u8]>, Error> {
        let (place, rest) = match (self.place, text) {
            (_, []) => return Ok(None),
            (ListPlace::Start, [b'{', rest @ ..]) | (ListPlace::Items, [b']', rest @ ..]) => {
                (ListPlace::Fields, rest)
            }
            (ListPlace::Fields, [b'}', rest @ ..]) => (ListPlace::End, rest),
            (ListPlace::Fields | ListPlace::Items, [b',', rest @ ..]) => (self.place, rest),
            (ListPlace::Fields, _) => return self.field(text),
            (ListPlace::Items, _) => {
                let Some((item, rest)) = item(text, self.outline)? else {
                    return Ok(None);
                };
                visit(item);
                (ListPlace::Items, rest)
            }
            (ListPlace::Start | ListPlace::End, _) => {
                return Err(Error::custom("it is not one JSON object"));
            }
        };
        self.place = place;
        Ok(Some(rest))
    }

    fn field<'a>(&mut self, text: &'a [u8]) -> Result<Option<&'a [u8]>, Error> {
        let Some((name, rest)) = value::<String>(text)? else {
            return Ok(None);
        };
        let rest = match rest.trim_ascii_start() {
            [] => return Ok(None),
            [b':', rest @ ..] => rest.trim_ascii_start(),
            _ => return Err(Error::custom(format!("{name:?} has no value"))),
        };
        if let ("items", [b'[', rest @ ..]) = (name.as_str(), rest) {
            self.place = ListPlace::Items;
            return Ok(Some(rest));
        }
        let Some((content, rest)) = value::<Value>(rest)? else {
            return Ok(None);
        };
        if name == "metadata" {
            self.metadata = content;
        }
        Ok(Some(rest))
    }
}

/// As `value`, for an object.
fn item(text: &[u8], outline: Outline) -> Result<Option<(Value, &[u8])>, Error> {
    // While it skips a value, serde_json takes a number that is cut off for a wrong one.
    let unfinished = text
        .iter()
        .rev()
        .take_while(|byte| b"+-.eE".contains(byte))
        .count();
    let mut input = Deserializer::from_slice(&text[..text.len() - unfinished]);
    match outline.deserialize(&mut input) {
        Ok(item) => Ok(Some((
            item,
            text.get(input.into_iter::<IgnoredAny>().byte_offset()..)
                .unwrap_or_default(),
        ))),
        Err(error) if error.is_eof() => Ok(None),
        Err(error) => Err(error),
    }
}

/// The JSON value that `text` starts with, and what follows it.
fn value<T: DeserializeOwned>(text: &[u8]) -> Result<Option<(T, &[u8])>, Error> {
    let mut values = Deserializer::from_slice(text).into_iter::<T>();
    match values.next() {
        Some(Ok(value)) => Ok(Some((
            value,
            text.get(values.byte_offset()..).unwrap_or_default(),
        ))),
        Some(Err(error)) if !error.is_eof() => Err(error),
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(parts: &[&[u8]]) -> Result<(Vec<Value>, Value), Error> {
        let (mut page, mut items) = (
            Page::new(Outline::Trimmed(&[("skipped", Outline::Nothing)])),
            Vec::new(),
        );
        for part in parts {
            page.feed(part, &mut |item| items.push(item))?;
            page.read(&mut |item| items.push(item))?;
        }
        let metadata = page.finish(&mut |item| items.push(item))?;
        Ok((items, metadata))
    }

    #[test]
    fn a_list_reads_the_same_wherever_it_is_split_and_never_when_cut_short() {
        let items = json!([{"a": "]}\"é\u{1}😀", "items": [-1.5, null, true]}, {"metadata": {"name": "b"}}]);
        let mut list = json!({"apiVersion": "v1", "items": items, "metadata": {"continue": "x"}});
        list["items"][0]["skipped"] = json!({"b": [-1.5e-20, "\u{1}", false, null]});
        for text in [list.to_string(), format!("{list:#}")] {
            for at in 0..text.len() {
                let (first, second) = text.as_bytes().split_at(at);
                let (found, metadata) = parse(&[first, second]).unwrap();
                assert_eq!(
                    (json!(found), metadata),
                    (items.clone(), list["metadata"].clone()),
                    "at {at}"
                );
                assert!(parse(&[first]).is_err(), "at {at}");
            }
        }
    }

    #[test]
    fn an_empty_list_is_fine_and_a_proxys_page_is_not() {
        assert!(parse(&[b"{\"items\":null}\n"]).unwrap().0.is_empty());
        assert!(parse(&[b"<html>"]).is_err());
        assert!(parse(&[b"{}{}"]).is_err());
    }
}
