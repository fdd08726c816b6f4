//! The console's HTTP side. It reads the cluster only while somebody looks.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use axum::{
    Json, Router,
    body::Bytes,
    extract::{Path, Request, State},
    http::{HeaderValue, Method, StatusCode, header},
    middleware::{self, Next},
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use serde::Deserialize;
use tokio::{net::TcpListener, sync::Mutex};

use super::{
    access::{Doorkeeper, is_from_own_page},
    actions::Offer,
    page,
};
use crate::{api::text::error_chain, cluster::ttl_cache::locked, model::name::is_object_name};

const FRESH_FOR: Duration = Duration::from_secs(1);
/// A large view is read less often, so that at most a third of the time goes on reading it.
const REST_PER_READ: u32 = 2;
const VIEWS_KEPT: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ConsoleView {
    Platform,
    /// A run or a fleet.
    Run(String),
}

/// JSON, or why there is none.
pub type Reading = anyhow::Result<Vec<u8>>;

#[async_trait]
pub trait Backend: Send + Sync + 'static {
    async fn read(&self, view: &ConsoleView) -> Reading;
    /// As the run stands now.
    async fn offers(&self, run: &str) -> anyhow::Result<Vec<Offer>>;
    /// Runs a revroll command, and returns what it prints.
    async fn perform(&self, arguments: &[String]) -> anyhow::Result<String>;
    /// Tells the user of an address that works once.
    fn announce(&self, address: &str);
}

type Rejection = (StatusCode, String);
/// The last answer, and until when it serves every reader.
type LastAnswer = Arc<Mutex<Option<(Result<Bytes, String>, Instant)>>>;

struct Console {
    backend: Box<dyn Backend>,
    origin: String,
    doorkeeper: Doorkeeper,
    answers: std::sync::Mutex<HashMap<ConsoleView, LastAnswer>>,
}

pub async fn serve(listener: TcpListener, backend: impl Backend) -> std::io::Result<()> {
    let origin = format!("http://{}", listener.local_addr()?);
    let console = Arc::new(Console {
        backend: Box::new(backend),
        origin,
        doorkeeper: Doorkeeper::default(),
        answers: Default::default(),
    });
    console.invite();
    let (html, policy) = page::with_policy();
    let routes = Router::new()
        .route(
            "/",
            get(async move || ([(header::CONTENT_SECURITY_POLICY, policy)], Html(html))),
        )
        .route("/session", post(session))
        .route(
            "/api/platform",
            get(async |State(console): State<Arc<Console>>| {
                console.answer(ConsoleView::Platform).await
            }),
        )
        .route("/api/runs/{name}", get(run))
        .route("/api/act", post(act))
        .layer(middleware::from_fn_with_state(console.clone(), guard));
    axum::serve(listener, routes.with_state(console)).await
}

impl Console {
    fn invite(&self) {
        self.backend.announce(&format!(
            "{}/#token={}",
            self.origin,
            self.doorkeeper.new_token()
        ));
    }

    async fn answer(&self, view: ConsoleView) -> Result<Response, Rejection> {
        let slot = {
            let mut answers = locked(&self.answers);
            if answers.len() >= VIEWS_KEPT && !answers.contains_key(&view) {
                answers.clear();
            }
            answers.entry(view.clone()).or_default().clone()
        };
        let (mut last, asked) = (slot.lock().await, Instant::now());
        let (answer, _) = match last.take().filter(|(_, until)| asked < *until) {
            Some(fresh) => last.insert(fresh),
            None => {
                let read = self
                    .backend
                    .read(&view)
                    .await
                    .map(Bytes::from)
                    .map_err(|error| error_chain(error.as_ref()));
                last.insert((
                    read,
                    Instant::now() + FRESH_FOR.max(asked.elapsed() * REST_PER_READ),
                ))
            }
        };
        let body = answer
            .clone()
            .map_err(|error| (StatusCode::BAD_GATEWAY, error))?;
        Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
    }
}

async fn guard(State(console): State<Arc<Console>>, request: Request, next: Next) -> Response {
    let mut response = if !is_from_own_page(request.headers(), request.method() != Method::GET) {
        (
            StatusCode::FORBIDDEN,
            "open the console as localhost or by its IP address",
        )
            .into_response()
    } else if !["/", "/session"].contains(&request.uri().path())
        && !console.doorkeeper.knows(request.headers())
    {
        (
            StatusCode::UNAUTHORIZED,
            "open the latest address that `revroll ui` printed",
        )
            .into_response()
    } else {
        next.run(request).await
    };
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn session(
    State(console): State<Arc<Console>>,
    Json(token): Json<String>,
) -> Result<Json<String>, Rejection> {
    let spent = || {
        (
            StatusCode::UNAUTHORIZED,
            "this address has been used; open the latest one that `revroll ui` printed".to_owned(),
        )
    };
    let session = console.doorkeeper.admit(&token).ok_or_else(spent)?;
    console.invite();
    Ok(Json(session))
}

fn named(name: &str) -> Result<(), Rejection> {
    is_object_name(name).then_some(()).ok_or((
        StatusCode::BAD_REQUEST,
        "that is not the name of a run".to_owned(),
    ))
}

async fn run(
    State(console): State<Arc<Console>>,
    Path(name): Path<String>,
) -> Result<Response, Rejection> {
    named(&name)?;
    console.answer(ConsoleView::Run(name)).await
}

#[derive(Deserialize)]
struct ActionRequest {
    offer: Offer,
    preview: bool,
}

async fn act(
    State(console): State<Arc<Console>>,
    Json(order): Json<ActionRequest>,
) -> Result<Json<String>, Rejection> {
    named(&order.offer.run)?;
    let refused = |error: anyhow::Error| (StatusCode::CONFLICT, error_chain(error.as_ref()));
    if !console
        .backend
        .offers(&order.offer.run)
        .await
        .map_err(refused)?
        .contains(&order.offer)
    {
        return Err((
            StatusCode::CONFLICT,
            "the run has changed since this was shown; look again".to_owned(),
        ));
    }
    let Some(arguments) = order.offer.arguments(order.preview) else {
        return Ok(Json(String::new()));
    };
    let printed = console.backend.perform(&arguments).await.map_err(refused)?;
    if !order.preview {
        locked(&console.answers).clear();
    }
    Ok(Json(printed))
}
