//! The `Inspector` that reads a real cluster and calls its functions.

use std::{sync::Arc, time::Instant};

use async_trait::async_trait;
use jiff::Timestamp;

use super::{
    inspector::{Aids, Inspector, Move},
    preview, verify,
};
use crate::{
    api::{duration::Duration, gate::Gate, plan::PlanRecord},
    cluster::{
        access::{ApiError, Reader},
        live::LiveCluster,
    },
    crossplane::{
        catalog::Catalog,
        functions::{
            call::{CallObserver, Functions},
            dial::FunctionAddress,
        },
        proposal::Proposal,
        render::{
            Look, Platform,
            candidate::{CandidateError, candidate},
            platform::DryRun,
        },
        revision::Revision,
        subject::Subject,
    },
    model::{
        health::Health,
        inspection::{Convergence, MoveProgress, Outlook, Preview},
        object::Object,
        problem::Problem,
    },
    providers::knowledge::Knowledge,
};

const DEFAULT_NAMESPACE: &str = "crossplane-system";
const DEFAULT_FUNCTION_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args, Clone, Debug, Default)]
pub struct InspectorOptions {
    /// The namespace of Crossplane's Secret crossplane-tls-client [default: the one in each function's endpoint, or
    /// crossplane-system]
    #[arg(long, value_name = "NAMESPACE", env = "REVROLL_CROSSPLANE_NAMESPACE")]
    pub crossplane_namespace: Option<String>,
    /// Reach a function at HOST:PORT with Crossplane's certificates, or at http://HOST:PORT without TLS. Repeatable
    #[arg(long = "function", value_name = "NAME=ADDRESS")]
    pub functions: Vec<FunctionAddress>,
    /// How long one call to a function may take [default: 30s]
    #[arg(long, value_name = "DURATION")]
    pub function_timeout: Option<Duration>,
}

pub struct LiveInspector {
    platform: Platform,
    may_ask_providers: bool,
    follows_precedents: bool,
}

impl LiveInspector {
    pub fn new(
        cluster: Arc<LiveCluster>,
        options: InspectorOptions,
        knowledge: Knowledge,
        dry_run: DryRun,
    ) -> Self {
        let functions = Functions {
            client: cluster.client().clone(),
            namespace: options.crossplane_namespace,
            default_namespace: DEFAULT_NAMESPACE,
            addresses: options.functions,
            timeout: options
                .function_timeout
                .unwrap_or(DEFAULT_FUNCTION_TIMEOUT)
                .std(),
            connections: Default::default(),
            observer: None,
        };
        Self {
            platform: Platform::new(cluster, functions, knowledge, dry_run),
            may_ask_providers: false,
            follows_precedents: true,
        }
    }

    /// Whether a look names the resources whose providers are worth asking to look again.
    #[must_use]
    pub(crate) fn asking_providers(self, may_ask_providers: bool) -> Self {
        Self {
            may_ask_providers,
            ..self
        }
    }

    /// Whether a claim is spared the trial renders that a like claim has come through.
    #[must_use]
    pub(crate) fn following_precedents(self, follows_precedents: bool) -> Self {
        Self {
            follows_precedents,
            ..self
        }
    }

    #[must_use]
    pub fn reporting_calls_to(mut self, observer: CallObserver) -> Self {
        self.platform.functions.observer = Some(observer);
        self
    }

    /// The revision that publishing this Composition would make, or why the API server would refuse it.
    pub async fn candidate(
        &self,
        composition: &Object,
    ) -> Result<Result<Revision, Problem>, ApiError> {
        match candidate(&self.platform, composition).await {
            Ok(revision) => Ok(Ok(revision)),
            Err(CandidateError::Refused(problem)) => Ok(Err(problem)),
            Err(CandidateError::Api(error)) => Err(error),
        }
    }

    pub(crate) fn platform(&self) -> &Platform {
        &self.platform
    }

    /// From now on, a plan's target side is rendered as it would be after the proposal.
    pub(crate) async fn propose(&mut self, proposal: Proposal) -> Result<(), ApiError> {
        self.platform.propose(proposal).await
    }

    /// One that sees nothing but the cluster after the proposal.
    pub(crate) fn after(&self, proposal: &Proposal) -> Self {
        Self {
            platform: self.platform.after(proposal),
            may_ask_providers: false,
            follows_precedents: self.follows_precedents,
        }
    }

    /// Reads through `reader` from now on.
    #[must_use]
    pub fn reading_from(mut self, reader: Arc<dyn Reader>) -> Self {
        self.platform.reader = reader;
        self
    }
}

#[async_trait]
impl Inspector for LiveInspector {
    async fn health(&self, catalog: &Catalog, subject: &Subject) -> Result<Health, ApiError> {
        verify::health(&Look::new(&self.platform, catalog), subject).await
    }

    async fn preview(&self, change: Move<'_>) -> Result<Preview, ApiError> {
        self.preview_with(change, Aids::default()).await
    }

    async fn preview_with(&self, change: Move<'_>, aids: Aids<'_>) -> Result<Preview, ApiError> {
        let (started, platform) = (Instant::now(), &self.platform);
        let look =
            Look::new(platform, change.catalog).through(aids.reader.unwrap_or(&*platform.reader));
        let precedents = aids.precedents.filter(|_| self.follows_precedents);
        let first = preview::preview_after(&look, change, precedents).await?;
        // No run is halted on the word of a schema or a function list that may have changed since it was read.
        // A function that hangs is not waited for twice.
        let is_doubtful = (first.objection.is_some() || first.unchecked.is_some())
            && started.elapsed() < platform.functions.timeout
            && platform.forget_old_reads();
        if is_doubtful || (aids.reader.is_some() && look.is_overtaken()) {
            return preview::preview(&Look::new(platform, change.catalog), change).await;
        }
        Ok(first)
    }

    async fn is_under_way(
        &self,
        change: Move<'_>,
        plan: &PlanRecord,
        moved_generation: i64,
        reader: &(dyn Reader + 'static),
    ) -> Result<bool, ApiError> {
        let look = Look::new(&self.platform, change.catalog).through(reader);
        let verification = verify::Verification {
            look: &look,
            change,
            plan,
            now: Timestamp::now(),
        };
        verification
            .is_under_way(moved_generation, self.may_ask_providers)
            .await
    }

    async fn convergence(
        &self,
        change: Move<'_>,
        plan: &PlanRecord,
        moved_generation: i64,
        gates: &[Gate],
        now: Timestamp,
    ) -> Result<Convergence, ApiError> {
        let look = Look::new(&self.platform, change.catalog);
        verify::Verification {
            look: &look,
            change,
            plan,
            now,
        }
        .convergence(moved_generation, gates)
        .await
    }

    async fn look(
        &self,
        change: Move<'_>,
        plan: &PlanRecord,
        progress: MoveProgress<'_>,
        gates: &[Gate],
        now: Timestamp,
    ) -> Result<(Convergence, Outlook), ApiError> {
        let look = Look::new(&self.platform, change.catalog);
        let (convergence, mut outlook) = verify::Verification {
            look: &look,
            change,
            plan,
            now,
        }
        .examine(progress, gates)
        .await?;
        outlook.awaiting_poll.retain(|_| self.may_ask_providers);
        Ok((convergence, outlook))
    }
}
