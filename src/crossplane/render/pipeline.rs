//! One run of a function pipeline, request for request as Crossplane makes it.

use std::collections::{BTreeMap, HashMap};

use function_sdk_rust::{
    proto::v1::{
        Capability, CredentialData, Credentials, Ready, RequestMeta, Requirements, Resource,
        ResourceSelector, Schema, Severity, State, credentials::Source, resource_selector::Match,
    },
    resource::{json_to_struct, struct_to_json},
};
use prost::{DecodeError, Message, bytes::Bytes};
use serde::Deserialize;
use serde_json::Value;

use super::{Look, look::Wanted, platform::Edition, routing::run_function, written::Written};
use crate::{
    api::{reference::Kind, selector::as_query},
    crossplane::{
        functions::wire::{self, Observed, WireRequest, WireResources, WireResponse, as_struct},
        render_error::RenderError,
    },
    model::{
        health::Trouble,
        object::Object,
        redact::Untrusted,
        tree::{ConnectionDetails, Tree},
    },
};

/// Crossplane gives up on a function whose requirements still change after this many calls.
const MAX_CALLS: usize = 6;
const CAPABILITIES: [Capability; 5] = [
    Capability::Capabilities,
    Capability::RequiredResources,
    Capability::Credentials,
    Capability::Conditions,
    Capability::RequiredSchemas,
];

/// What a pipeline asks for.
pub struct Rendered {
    pub resources: BTreeMap<String, Object>,
    pub status: Value,
    pub connection: ConnectionDetails,
    pub warnings: Vec<String>,
    /// The keys that the pipeline does not call ready.
    pub unready: Vec<String>,
}

/// `composite` is the tree's root as the functions are to see it.
pub async fn run(
    look: &Look<'_>,
    written: &Written,
    steps: &[Value],
    composite: &Object,
    tree: &Tree,
) -> Result<Rendered, RenderError> {
    if steps.is_empty() {
        return Err(RenderError::cannot_compose(
            "the revision's pipeline has no steps",
        ));
    }
    let observed = tree.children.iter().map(|(key, child)| {
        (
            key.clone(),
            wire::Resource::new(&child.object, &child.connection),
        )
    });
    let observed = Observed {
        composite: Some(wire::Resource::new(composite, &tree.connection)),
        resources: observed.collect(),
    };
    let mut request = WireRequest {
        observed: Some(observed.encode_to_vec().into()),
        desired: Some(Bytes::new()),
        context: Some(Bytes::new()),
        ..WireRequest::default()
    };
    let mut warnings = Vec::new();
    for step in steps {
        let name = step["step"].as_str().unwrap_or_default();
        let response = run_step(look, written, tree, step, &mut request)
            .await
            .map_err(|stop| match stop {
                RenderError::Cannot(trouble) => RenderError::Cannot(Trouble {
                    message: format!("pipeline step {name:?}: {}", trouble.message),
                    ..trouble
                }),
                other => other,
            })?;
        let warned = response
            .results
            .iter()
            .filter(|result| result.severity != i32::from(Severity::Normal));
        for result in warned {
            let states = [&request.desired, &response.desired];
            warnings.push(format!(
                "pipeline step {name:?} warns: {}",
                quoted(look, tree, states, (&result.message).into())
            ));
        }
        request.desired = response.desired;
        request.context = response.context;
    }
    let desired = state(&request.desired).map_err(|error| {
        RenderError::function_failed(format!(
            "the pipeline's desired state cannot be read: {error}"
        ))
    })?;
    let composite = desired.composite.unwrap_or_default();
    let unready = desired
        .resources
        .iter()
        .filter(|(_, desired)| desired.ready != i32::from(Ready::True));
    Ok(Rendered {
        unready: unready.map(|(key, _)| key.clone()).collect(),
        resources: desired
            .resources
            .iter()
            .map(|(key, desired)| (key.clone(), object(desired)))
            .collect(),
        status: object(&composite).0["status"].take(),
        connection: composite.connection_details.into_iter().collect(),
        warnings,
    })
}

fn state(encoded: &Option<Bytes>) -> Result<State, DecodeError> {
    State::decode(encoded.clone().unwrap_or_default())
}

/// A function's words, without the secrets that it was given or has just rendered.
fn quoted<'a>(
    look: &Look<'_>,
    tree: &Tree,
    desired: impl IntoIterator<Item = &'a Option<Bytes>>,
    words: Untrusted,
) -> String {
    let mut redactor = look.redactor(&[tree]);
    for state in desired.into_iter().map(state) {
        let Ok(state) = state else {
            return "(withheld, since its desired state cannot be searched for secrets)".to_owned();
        };
        for resource in state.composite.iter().chain(state.resources.values()) {
            redactor.learn_object(&object(resource).0);
            resource
                .connection_details
                .iter()
                .for_each(|(key, value)| redactor.learn(key, value));
        }
    }
    redactor.open(&words)
}

async fn run_step(
    look: &Look<'_>,
    written: &Written,
    tree: &Tree,
    step: &Value,
    request: &mut WireRequest,
) -> Result<WireResponse, RenderError> {
    let edition = look.platform.edition().await?;
    let function = step["functionRef"]["name"].as_str().unwrap_or_default();
    request.input = as_struct(&step["input"]);
    request.credentials = credentials(look, step).await?;
    supply(
        look,
        written,
        step,
        &Requirements::default(),
        edition,
        request,
    )
    .await?;
    let capabilities = CAPABILITIES
        .into_iter()
        .filter(|_| edition == Edition::TwoWithCapabilities)
        .map(i32::from);
    // A tag need only tell requests apart. Hashing the request, as Crossplane does, would mean encoding it twice.
    let tag = hex::encode(rand::random::<[u8; 32]>());
    request.meta = Some(RequestMeta {
        tag,
        capabilities: capabilities.collect(),
    });

    let mut previous = Requirements::default();
    for _ in 0..MAX_CALLS {
        let open = |words| quoted(look, tree, [&request.desired], words);
        let mut response = run_function(look, function, request, open).await?;
        if let Some(fatal) = response
            .results
            .iter()
            .find(|result| result.severity == i32::from(Severity::Fatal))
        {
            return Err(RenderError::function_failed(format!(
                "the function {function} returned a fatal result: {}",
                quoted(
                    look,
                    tree,
                    [&request.desired, &response.desired],
                    (&fatal.message).into()
                )
            )));
        }
        let requirements = response.requirements.take().unwrap_or_default();
        if requirements == previous {
            return Ok(response);
        }
        supply(look, written, step, &requirements, edition, request).await?;
        request.context = response.context;
        previous = requirements;
    }
    Err(RenderError::function_failed(format!(
        "the requirements of the function {function} still change after {MAX_CALLS} calls"
    )))
}

async fn credentials(
    look: &Look<'_>,
    step: &Value,
) -> Result<HashMap<String, Credentials>, RenderError> {
    let mut all = HashMap::new();
    for entry in list(&step["credentials"])
        .iter()
        .filter(|entry| entry["source"] == "Secret" && entry["secretRef"].is_object())
    {
        let data = CredentialData {
            data: look.credentials(entry).await?.into_iter().collect(),
        };
        all.insert(
            text(entry, "name").unwrap_or_default(),
            Credentials {
                source: Some(Source::CredentialData(data)),
            },
        );
    }
    Ok(all)
}

/// Fills in what the step declares and what its function has asked for, and nothing from an earlier round.
async fn supply(
    look: &Look<'_>,
    written: &Written,
    step: &Value,
    asked: &Requirements,
    edition: Edition,
    request: &mut WireRequest,
) -> Result<(), RenderError> {
    let declared = |field: &str| {
        list(&step["requirements"][field])
            .iter()
            .map(|entry| (text(entry, "requirementName").unwrap_or_default(), entry))
    };
    let selected = |selectors: &HashMap<String, ResourceSelector>| -> Vec<(String, Wanted)> {
        selectors
            .iter()
            .map(|(name, selector)| (name.clone(), wanted(selector, edition)))
            .collect()
    };
    let mut resources: Vec<(String, Wanted)> = declared("requiredResources")
        .map(|(name, entry)| (name, declared_resource(entry)))
        .collect();
    let mut schemas: Vec<(String, Kind)> = declared("requiredSchemas")
        .map(|(name, entry)| (name, Kind::deserialize(entry).unwrap_or_default()))
        .collect();
    if edition >= Edition::Two {
        resources.extend(selected(&asked.resources));
    }
    if edition == Edition::TwoWithCapabilities {
        schemas.extend(asked.schemas.iter().map(|(name, selector)| {
            (
                name.clone(),
                Kind::new(&selector.api_version, &selector.kind),
            )
        }));
    }
    request.extra_resources = fetch(look, written, selected(&asked.extra_resources)).await?;
    request.required_resources = fetch(look, written, resources).await?;
    request.required_schemas.clear();
    for (name, kind) in schemas {
        let openapi_v3 = look
            .platform
            .published_schema(&kind)
            .await?
            .as_object()
            .map(json_to_struct);
        request.required_schemas.insert(name, Schema { openapi_v3 });
    }
    Ok(())
}

async fn fetch(
    look: &Look<'_>,
    written: &Written,
    all: Vec<(String, Wanted)>,
) -> Result<HashMap<String, WireResources>, RenderError> {
    let mut fetched = HashMap::new();
    for (name, wanted) in all {
        let found = look.required(wanted.clone()).await?;
        look.note_input(&wanted, &found);
        let items = written
            .over(&wanted, &found)
            .into_iter()
            .map(|found| wire::Resource::new(found, &ConnectionDetails::new()))
            .collect();
        fetched.insert(name, WireResources { items });
    }
    Ok(fetched)
}

fn wanted(selector: &ResourceSelector, edition: Edition) -> Wanted {
    let (name, labels) = match &selector.r#match {
        Some(Match::MatchName(name)) => (Some(name.clone()), String::new()),
        Some(Match::MatchLabels(labels)) => {
            (None, as_query(&labels.labels.clone().into_iter().collect()))
        }
        None => (None, String::new()),
    };
    let namespace = selector
        .namespace
        .clone()
        .filter(|namespace| !namespace.is_empty() && edition >= Edition::Two);
    Wanted {
        kind: Kind::new(&selector.api_version, &selector.kind),
        namespace,
        name,
        labels,
    }
}

fn declared_resource(entry: &Value) -> Wanted {
    Wanted {
        kind: Kind::deserialize(entry).unwrap_or_default(),
        namespace: text(entry, "namespace"),
        name: text(entry, "name"),
        labels: as_query(&BTreeMap::deserialize(&entry["matchLabels"]).unwrap_or_default()),
    }
}

fn object(resource: &Resource) -> Object {
    Object(
        resource
            .resource
            .as_ref()
            .map_or_else(|| serde_json::json!({}), struct_to_json),
    )
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(entry: &Value, field: &str) -> Option<String> {
    entry[field]
        .as_str()
        .filter(|text| !text.is_empty())
        .map(str::to_owned)
}
