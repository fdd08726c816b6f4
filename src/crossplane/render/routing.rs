//! Finding the way to a function that a pipeline names.

use crate::{
    crossplane::{
        functions::{
            call::CallError,
            dial::{Address, Route},
            wire::{WireRequest, WireResponse},
        },
        render::Look,
        render_error::RenderError,
        revision::function_kind,
    },
    model::{object::Object, redact::Untrusted},
};

pub(super) async fn run_function(
    look: &Look<'_>,
    name: &str,
    request: &WireRequest,
    open: impl Fn(Untrusted) -> String,
) -> Result<WireResponse, RenderError> {
    let route = route(
        look,
        name,
        look.platform.functions_with(name).await?.get(name),
    )
    .await?;
    look.platform
        .functions
        .call(name, route, request)
        .await
        .map_err(|error| {
            if matches!(error, CallError::Silence(_)) {
                look.note_silence();
            }
            let (CallError::Silence(words) | CallError::Answer(words)) = error;
            RenderError::function_failed(format!("the function {name} {}", open(words)))
        })
}

/// One apply can bring a Function and its first caller, and the package manager takes a while.
async fn is_being_installed(look: &Look<'_>, name: &str) -> Result<bool, RenderError> {
    match look.reader().get(&function_kind().named(None, name)).await {
        Err(error) if error.is_transient() => Err(error.into()),
        function => Ok(function.is_ok_and(|function| function.is_some())),
    }
}

async fn route(
    look: &Look<'_>,
    name: &str,
    revision: Option<&Object>,
) -> Result<Route, RenderError> {
    let platform = look.platform;
    let functions = &platform.functions;
    let unusable = |why: &str| RenderError::function_failed(format!("the function {name} {why}"));
    let capabilities =
        revision.and_then(|revision| revision.0["status"]["capabilities"].as_array());
    let composes = |capability: &serde_json::Value| {
        capability
            .as_str()
            .is_some_and(|name| name.eq_ignore_ascii_case("composition"))
    };
    if capabilities.is_some_and(|capabilities| !capabilities.iter().any(composes)) {
        return Err(unusable("lacks the composition capability"));
    }
    let endpoint =
        revision.and_then(|revision| revision.text("/status/endpoint")?.parse::<Address>().ok());
    let given = functions.given_address(name);
    let Some(address) = given.or(endpoint.as_ref()).cloned() else {
        return Err(unusable(
            if revision.is_some() || is_being_installed(look, name).await? {
                look.note_silence();
                "has no endpoint yet"
            } else {
                "is not installed: it has no active FunctionRevision"
            },
        ));
    };
    let home = endpoint.as_ref().and_then(Address::namespace);
    let namespace = functions
        .namespace
        .as_deref()
        .or(home)
        .unwrap_or(functions.default_namespace);
    Ok(Route {
        server_name: endpoint.as_ref().unwrap_or(&address).host.clone(),
        identity: if given.is_some_and(|given| given.is_plaintext) {
            None
        } else {
            Some(platform.identity(namespace).await?)
        },
        pods: revision.filter(|_| given.is_none()).map(|revision| {
            (
                home.unwrap_or(namespace).to_owned(),
                revision.name().to_owned(),
            )
        }),
        address,
    })
}
