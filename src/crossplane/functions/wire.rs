//! The function protocol's messages, with the large parts left as bytes.
//!
//! Most of a request is the observed state, which is the same for every step, and the desired state, which one step
//! hands to the next unread.

use std::collections::{BTreeMap, HashMap};

use function_sdk_rust::proto::v1::{self, Credentials, RequestMeta, Requirements, Schema};
use prost::{Message, bytes::Bytes};
use serde_json::{Map, Value};

use crate::model::{object::Object, tree::ConnectionDetails};

#[derive(Clone, PartialEq, Message)]
pub(crate) struct WireRequest {
    #[prost(message, optional, tag = "1")]
    pub meta: Option<RequestMeta>,
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub observed: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "3")]
    pub desired: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "4")]
    pub input: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "5")]
    pub context: Option<Bytes>,
    #[prost(map = "string, message", tag = "6")]
    pub extra_resources: HashMap<String, WireResources>,
    #[prost(map = "string, message", tag = "7")]
    pub credentials: HashMap<String, Credentials>,
    #[prost(map = "string, message", tag = "8")]
    pub required_resources: HashMap<String, WireResources>,
    #[prost(map = "string, message", tag = "9")]
    pub required_schemas: HashMap<String, Schema>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct WireResponse {
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub desired: Option<Bytes>,
    #[prost(message, repeated, tag = "3")]
    pub results: Vec<v1::Result>,
    #[prost(bytes = "bytes", optional, tag = "4")]
    pub context: Option<Bytes>,
    #[prost(message, optional, tag = "5")]
    pub requirements: Option<Requirements>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Observed {
    #[prost(message, optional, tag = "1")]
    pub composite: Option<Resource>,
    #[prost(btree_map = "string, message", tag = "2")]
    pub resources: BTreeMap<String, Resource>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct WireResources {
    #[prost(message, repeated, tag = "1")]
    pub items: Vec<Resource>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Resource {
    #[prost(bytes = "bytes", optional, tag = "1")]
    resource: Option<Bytes>,
    #[prost(btree_map = "string, bytes", tag = "2")]
    connection_details: ConnectionDetails,
}

impl Resource {
    pub fn new(object: &Object, connection: &ConnectionDetails) -> Self {
        Self {
            resource: as_struct(&object.0),
            connection_details: connection.clone(),
        }
    }
}

/// A JSON object as an encoded `google.protobuf.Struct`. Going by way of the SDK's types would allocate for each field.
pub(crate) fn as_struct(value: &Value) -> Option<Bytes> {
    let mut encoded: Vec<u8> = Vec::new();
    put_fields(&mut encoded, value.as_object()?);
    Some(encoded.into())
}

fn put_fields(out: &mut Vec<u8>, fields: &Map<String, Value>) {
    for (key, value) in fields {
        put_delimited(out, 1, |out| {
            put_delimited(out, 1, |out| out.extend_from_slice(key.as_bytes()));
            put_delimited(out, 2, |out| put_value(out, value));
        });
    }
}

/// A tag is the field's number, and then three bits for its wire type.
fn put_value(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Null => out.extend([1 << 3, 0]),
        Value::Number(number) => {
            out.push(2 << 3 | 1);
            out.extend(number.as_f64().unwrap_or(f64::NAN).to_le_bytes());
        }
        Value::String(text) => put_delimited(out, 3, |out| out.extend_from_slice(text.as_bytes())),
        Value::Bool(flag) => out.extend([4 << 3, u8::from(*flag)]),
        Value::Object(fields) => put_delimited(out, 5, |out| put_fields(out, fields)),
        Value::Array(items) => put_delimited(out, 6, |out| {
            for item in items {
                put_delimited(out, 1, |out| put_value(out, item));
            }
        }),
    }
}

/// The length comes before the content, seven bits to a byte, so long content has to make room for it.
fn put_delimited(out: &mut Vec<u8>, field: u8, content: impl FnOnce(&mut Vec<u8>)) {
    out.extend([field << 3 | 2, 0]);
    let mut place = out.len() - 1;
    content(out);
    let mut length = out.len() - place - 1;
    while length >= 0x80 {
        out.insert(place, length as u8 | 0x80);
        (place, length) = (place + 1, length >> 7);
    }
    out[place] = length as u8;
}

#[cfg(test)]
mod tests {
    use function_sdk_rust::resource::json_to_struct;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_function_reads_what_the_sdk_would_have_sent() {
        let lengths = (120..132).chain(16_375..16_388).chain([0, 3 << 20]);
        for text in lengths.map(|length| "x".repeat(length)) {
            let object = json!({
                "": null, "é": [true, false, -0.5, 0, u64::MAX, "", [], {}, [[null]]],
                "deep": {"er": {&text: [{"text": text}]}},
            });
            let connection = ConnectionDetails::from([("password".to_owned(), vec![0, 255])]);
            let ours = Resource::new(&Object(object.clone()), &connection);
            let observed = Observed {
                composite: Some(ours.clone()),
                resources: [("db".to_owned(), ours)].into(),
            };
            let request = WireRequest {
                observed: Some(observed.encode_to_vec().into()),
                desired: Some(Bytes::new()),
                input: as_struct(&object),
                ..WireRequest::default()
            };
            let theirs = v1::Resource {
                resource: object.as_object().map(json_to_struct),
                connection_details: connection.into_iter().collect(),
                ready: 0,
            };
            let expected = v1::RunFunctionRequest {
                input: theirs.resource.clone(),
                observed: Some(v1::State {
                    composite: Some(theirs.clone()),
                    resources: [("db".to_owned(), theirs)].into(),
                }),
                desired: Some(v1::State::default()),
                ..Default::default()
            };
            let read = v1::RunFunctionRequest::decode(request.encode_to_vec().as_slice());
            assert!(read == Ok(expected), "with {} bytes", text.len());
        }
    }
}
