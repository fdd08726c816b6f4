//! `revroll controller`

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context as _, bail};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use super::{Answer, Usage, connection::Connection, inspector::InspectorArgs};
use crate::{
    api::duration::Duration,
    cluster::{
        access::{ApiError, Reader},
        live::LiveCluster,
        members::MemberOptions,
        renewal::renewing_client,
    },
    controller::{
        cache::{Cache, fixed_kinds},
        leader::Election,
        run::Replica,
    },
    crossplane::render::platform::DryRun,
    gates::{GateOptions, LiveGates},
    planner::live_inspector::LiveInspector,
    telemetry::{self, Telemetry, TelemetryOptions, api_calls::ApiCalls},
};

/// Run the controller, in a cluster or outside it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  revroll controller --namespace revroll-system
  revroll controller --listen 127.0.0.1:8080 --probe-cidr 10.0.0.0/8")]
pub struct ControllerArgs {
    /// Where the controller keeps its Leases and reads its own Secrets [default: the context's or the Pod's]
    #[arg(short, long, value_name = "NAMESPACE", env = "REVROLL_NAMESPACE")]
    namespace: Option<String>,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// How long other replicas wait for a silent leader
    #[arg(long, value_name = "DURATION", default_value = "15s")]
    lease_duration: Duration,
    /// Annotate a Helm Release or an Object when its provider has news, so that it need not be waited for until its
    /// next poll. It needs the right to patch them
    #[arg(long)]
    refresh_providers: bool,
    #[command(flatten)]
    archive: super::records::ArchiveArgs,
    #[command(flatten)]
    gates: GateOptions,
    #[command(flatten)]
    inspector: InspectorArgs,
    #[command(flatten)]
    members: MemberOptions,
    #[command(flatten)]
    telemetry: TelemetryOptions,
}

pub async fn run(args: ControllerArgs, connection: &Connection) -> anyhow::Result<Answer> {
    if args.lease_duration < Duration::from_secs(1) {
        return Err(Usage("--lease-duration must be at least 1s".to_owned()).into());
    }
    let knowledge = args.inspector.knowledge()?;
    let archive = args.archive.open()?.map(Arc::new);
    let telemetry = Arc::new(Telemetry::start(args.telemetry)?);
    let mut config = connection.config().await?;
    let namespace = args
        .namespace
        .unwrap_or_else(|| config.default_namespace.clone());
    let plain =
        renewing_client(config.clone()).context("cannot use the kubeconfig's credentials")?;
    let send = tower::service_fn(move |request| {
        let client = plain.clone();
        async move { client.send(request).await }
    });
    let client = kube::client::ClientBuilder::new(send, config.default_namespace.clone());
    let cluster = Arc::new(
        LiveCluster::new(client.with_layer(&ApiCalls(telemetry.clone())).build())
            .limited_to(connection.qps),
    );
    check_installed(cluster.as_ref()).await?;
    // A renewal that is retried behind our back could land after its term has ended.
    config.default_retry = false;
    let direct = Arc::new(LiveCluster::new(renewing_client(config)?));
    let election = Arc::new(Election::new(direct, &namespace, args.lease_duration.std()));
    let calls = telemetry.clone();
    let inspector = LiveInspector::new(
        cluster.clone(),
        args.inspector.options,
        knowledge,
        DryRun::WhereAllowed,
    )
    .asking_providers(args.refresh_providers)
    .reporting_calls_to(Box::new(move |function, took, ok| {
        calls.function_called(function, took, ok)
    }));
    let inspector = Arc::new(inspector);
    let gates = Arc::new(LiveGates::new(args.gates, &namespace)?);
    let cache = Arc::new(Cache::default());
    let listener = TcpListener::bind(args.listen).await;
    let listener = listener
        .with_context(|| format!("cannot listen on {}; choose another --listen", args.listen))?;
    let server = telemetry::server::serve(listener, telemetry.clone(), cache.clone());

    let replica = Replica {
        cluster,
        election: election.clone(),
        inspector,
        gates,
        members: args.members,
        archive,
        telemetry,
        cache,
        namespace,
    };
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        () = replica.campaign() => {}
        served = server => served.context("the --listen server failed")?,
        _ = terminate.recv() => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    if !matches!(
        tokio::time::timeout(std::time::Duration::from_secs(5), election.resign()).await,
        Ok(Ok(()))
    ) {
        tracing::warn!("cannot give up the Lease; another replica takes over when it expires");
    }
    Ok(Answer::Yes)
}

/// A missing kind is a mistake in the installation. An API server that is away is waited for.
async fn check_installed(cluster: &dyn Reader) -> anyhow::Result<()> {
    for kind in fixed_kinds() {
        if let Err(ApiError::UnknownKind(kind)) = cluster.served(&kind).await {
            let is_ours = kind.group() == crate::api::names::GROUP;
            let fix = if is_ours {
                "run `revroll crds | kubectl apply --server-side -f -`"
            } else {
                "install Crossplane"
            };
            bail!("the cluster does not serve {kind}; {fix}");
        }
    }
    Ok(())
}
