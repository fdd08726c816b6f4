// @generated from revroll 0.1.0 by ../generator. Never edit it.
use super::*;
fields!([] GateOptions {probe_cidr: Vec<IpNet>, probe_image: String, max_restores: u32});
impls!([] GateOptions: [Args + Clone + Debug + Default + FromArgMatches + Send + Sync]);
fields!([] LiveGates {});
call!(fn [] {LiveGates::new} (a: GateOptions, b: &str) -> Result<LiveGates, Infallible>);
impls!([] LiveGates: [Gates + Send + Sync]);
fields!(['a] GateContext<'a> {reader: &'a dyn Reader, writer: &'a dyn Writer, catalog: &'a Catalog, promotion: &'a ClaimPromotion, subject: &'a Subject, variables: &'a Variables, probes: &'a Probes, error_grace: Duration, now: Timestamp});
impls!(['a] GateContext<'a>: [Clone + Copy + Send + Sync]);
impl Gates for Implementor {
    fn acts(self: &Self, _: &Gate, _: gates::contract::Stage) -> bool { unreachable!() }
    fn creates_objects(self: &Self, _: &Gate, _: &Probes) -> bool { unreachable!() }
    fn advance<'life0, 'life1, 'life2, 'life3, 'async_trait>(self: &'life0 Self, _: &'life1 Gate, _: gates::contract::Stage, _: &'life2 mut GateRecord, _: GateContext<'life3>) -> std::pin::Pin<Box<dyn Future<Output = Result<gates::contract::Progress, ApiError>> + Send + 'async_trait>> where Self: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait, 'life2: 'async_trait, 'life3: 'async_trait { unreachable!() }
    fn keeps_closed<'life0, 'life1, 'life2, 'async_trait>(self: &'life0 Self, _: &'life1 Gate, _: GateContext<'life2>) -> std::pin::Pin<Box<dyn Future<Output = Result<Option<Trouble>, ApiError>> + Send + 'async_trait>> where Self: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait, 'life2: 'async_trait { unreachable!() }
    fn clean_up<'life0, 'life1, 'life2, 'life3, 'life4, 'async_trait>(self: &'life0 Self, _: &'life1 [Gate], _: &'life2 ClaimPromotion, _: &'life3 dyn Reader, _: &'life4 dyn Writer) -> std::pin::Pin<Box<dyn Future<Output = Result<Vec<String>, ApiError>> + Send + 'async_trait>> where Self: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait, 'life2: 'async_trait, 'life3: 'async_trait, 'life4: 'async_trait { unreachable!() }
}
call!(fn [Z: Gates] {<Z as Gates>::acts} (a: &Z, b: &Gate, c: gates::contract::Stage) -> bool);
call!(fn [Z: Gates] {<Z as Gates>::creates_objects} (a: &Z, b: &Gate, c: &Probes) -> bool);
call!(fn ['life0, 'life1, 'life2, 'life3, 'async_trait, Z: Gates] {<Z as Gates>::advance} (a: &'life0 Z, b: &'life1 Gate, c: gates::contract::Stage, d: &'life2 mut GateRecord, e: GateContext<'life3>) -> std::pin::Pin<Box<dyn Future<Output = Result<gates::contract::Progress, ApiError>> + Send + 'async_trait>>, where Z: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait, 'life2: 'async_trait, 'life3: 'async_trait);
call!(fn ['life0, 'life1, 'life2, 'async_trait, Z: Gates] {<Z as Gates>::keeps_closed} (a: &'life0 Z, b: &'life1 Gate, c: GateContext<'life2>) -> std::pin::Pin<Box<dyn Future<Output = Result<Option<Trouble>, ApiError>> + Send + 'async_trait>>, where Z: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait, 'life2: 'async_trait);
call!(fn ['life0, 'life1, 'life2, 'life3, 'life4, 'async_trait, Z: Gates] {<Z as Gates>::clean_up} (a: &'life0 Z, b: &'life1 [Gate], c: &'life2 ClaimPromotion, d: &'life3 dyn Reader, e: &'life4 dyn Writer) -> std::pin::Pin<Box<dyn Future<Output = Result<Vec<String>, ApiError>> + Send + 'async_trait>>, where Z: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait, 'life2: 'async_trait, 'life3: 'async_trait, 'life4: 'async_trait);
impls!([] dyn Gates: [Gates]);
impls!([Z: Gates] Z: [Send + Sync]);
values!([] gates::contract::Progress: gates::contract::Progress::Passed);
variant!([] gates::contract::Progress: gates::contract::Progress::Running {again_at: Timestamp});
call!(fn [] {gates::contract::Progress::Failed} (a: Trouble) -> gates::contract::Progress);
impls!([] gates::contract::Progress: [Clone + Debug + PartialEq + Send + Sync]);
values!([] gates::contract::Stage: gates::contract::Stage::Before, gates::contract::Stage::After);
variant!([] gates::contract::Stage: gates::contract::Stage::Soak {since: Timestamp});
impls!([] gates::contract::Stage: [Clone + Copy + Debug + PartialEq + Send + Sync]);
use revroll::gates::contract::{self as _};
call!(fn [] {gates::error_of} (a: &Object) -> Option<String>);
values!([] gates::probe::Action: gates::probe::Action::Tcp);
call!(fn [] {gates::probe::Action::Postgres} (a: Query) -> gates::probe::Action);
call!(fn [] {gates::probe::Action::Mysql} (a: Query) -> gates::probe::Action);
call!(fn [] {gates::probe::Action::Redis} (a: Vec<String>) -> gates::probe::Action);
variant!([] gates::probe::Action: gates::probe::Action::Http {url: String, body: bool});
call!(fn [] {gates::probe::Action::describe} (a: &gates::probe::Action) -> String);
impls!([] gates::probe::Action: [Clone + Debug + DeserializeOwned + PartialEq + Send + Serialize + Sync]);
fields!([] Credentials {});
call!(fn [] {Credentials::from_environment} () -> Credentials);
call!(fn [] {Credentials::redactor} (a: &Credentials) -> impl Sized);
call!(fn [] {Credentials::same_target_as} (a: &Credentials, b: &Credentials) -> bool);
call!(fn [] {Credentials::fingerprint} (a: &Credentials, b: &str) -> String);
impls!([] Credentials: [Clone + Default + FromIterator<(gates::probe::Role, String)> + Send + Sync]);
fields!([] Fault {reason: decide::setback::Reason, message: String});
call!(fn [] {Fault::new} (a: decide::setback::Reason, b: impl Into<String>) -> Fault);
call!(fn [] {Fault::classify} (a: &(dyn std::error::Error + 'static), b: decide::setback::Reason) -> Fault);
impls!([] Fault: [Clone + Debug + DeserializeOwned + PartialEq + Send + Serialize + Sync]);
call!(fn [] {Marker::Write} (a: String) -> Marker);
call!(fn [] {Marker::Require} (a: String) -> Marker);
impls!([] Marker: [Clone + Debug + DeserializeOwned + PartialEq + Send + Serialize + Sync]);
fields!([] Query {text: String, params: Vec<String>, marker: Option<Marker>});
impls!([] Query: [Clone + Debug + DeserializeOwned + PartialEq + Send + Serialize + Sync]);
values!([] &str: gates::probe::REQUEST_VARIABLE);
values!([] Reach: Reach::Anywhere);
call!(fn [] {Reach::Within} (a: Vec<IpNet>) -> Reach);
call!(async fn [] {Reach::resolve} (a: &Reach, b: &str, c: u16) -> Result<Vec<SocketAddr>, Fault>);
call!(async fn [] {Reach::connect} (a: &Reach, b: &str, c: u16) -> Result<TcpStream, Fault>);
impls!([] Reach: [Clone + Debug + Send + Sync]);
same!([] gates::probe::Reply = Result<Value, Fault>);
fields!([] Request {action: gates::probe::Action, database: Option<String>, ssl_mode: Option<SslMode>, timeout: Duration});
impls!([] Request: [Clone + Debug + DeserializeOwned + PartialEq + Send + Serialize + Sync]);
values!([] gates::probe::Role: gates::probe::Role::Host, gates::probe::Role::Port, gates::probe::Role::Username, gates::probe::Role::Password, gates::probe::Role::Database, gates::probe::Role::Uri, gates::probe::Role::Ca, gates::probe::Role::SslMode);
values!([] [gates::probe::Role; 8]: gates::probe::Role::ALL);
call!(fn [] {gates::probe::Role::usual_keys} (a: gates::probe::Role) -> &'static [&'static str]);
call!(fn [] {gates::probe::Role::key_in} (a: gates::probe::Role, b: &Keys) -> Option<&str>);
call!(fn [] {gates::probe::Role::variable} (a: gates::probe::Role) -> String);
impls!([] gates::probe::Role: [Clone + Copy + Debug + Eq + Ord + PartialEq + PartialOrd + Send + Sync]);
call!(async fn [] {gates::probe::run} (a: &Request, b: &Credentials, c: &Reach) -> Reply);
use revroll::gates::probe::{self as _};
call!(async fn [] {gates::resource_tree} (a: &dyn Reader, b: &Object) -> Result<Vec<Object>, ApiError>);
use revroll::gates::{self as _};
