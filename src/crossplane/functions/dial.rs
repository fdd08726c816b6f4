//! Reaching a function: at its own endpoint if that answers, else by port-forward, or where the user says.

use std::{
    io,
    net::SocketAddr,
    str::FromStr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::ListParams};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, lookup_host},
    time::timeout,
};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};

use crate::{api::text::error_chain, cluster::access::SecretData};

const DIRECT_DEADLINE: Duration = Duration::from_secs(3);
const KEEP_ALIVE: Duration = Duration::from_secs(30);
/// `plan` has no more calls under way than this.
const MAX_LANES: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub host: String,
    pub port: u16,
    pub is_plaintext: bool,
}

impl FromStr for Address {
    type Err = String;

    /// Also reads the gRPC target `dns:///host:port`, in which Crossplane publishes endpoints.
    fn from_str(text: &str) -> Result<Self, String> {
        let rest = ["dns:///", "https://", "http://"]
            .iter()
            .find_map(|scheme| text.strip_prefix(scheme))
            .unwrap_or(text);
        let authority = rest
            .trim_end_matches('/')
            .parse::<http::uri::Authority>()
            .ok();
        let (host, port) = authority
            .as_ref()
            .and_then(|authority| Some((authority.host(), authority.port_u16()?)))
            .filter(|(host, _)| !host.is_empty())
            .ok_or_else(|| format!("{text:?} is not HOST:PORT or http://HOST:PORT"))?;
        Ok(Self {
            host: host.trim_matches(['[', ']']).to_owned(),
            port,
            is_plaintext: text.starts_with("http://"),
        })
    }
}

impl Address {
    /// The namespace in a Service's name, `service.namespace`.
    pub fn namespace(&self) -> Option<&str> {
        let mut labels = self.host.split('.').skip(1);
        labels
            .next()
            .filter(|_| matches!(labels.next(), None | Some("svc")))
    }
}

/// The value of `--function`.
#[derive(Clone, Debug, PartialEq)]
pub struct FunctionAddress {
    pub name: String,
    pub address: Address,
}

impl FromStr for FunctionAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, address) = text
            .split_once('=')
            .filter(|(name, _)| !name.is_empty())
            .ok_or("write NAME=ADDRESS")?;
        Ok(Self {
            name: name.to_owned(),
            address: address.parse()?,
        })
    }
}

/// Everything that a connection depends on.
#[derive(Clone, PartialEq)]
pub struct Route {
    pub address: Address,
    /// The name in the function's certificate.
    pub server_name: String,
    /// `None` for plaintext.
    pub identity: Option<Arc<SecretData>>,
    /// The namespace and FunctionRevision of the Pods to fall back on.
    pub pods: Option<(String, String)>,
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// A connection to each of a function's Pods. They take turns, as they do with Crossplane.
#[derive(Default)]
pub(super) struct Lanes {
    channels: Vec<Channel>,
    /// As many as the last attempt to connect found.
    pods: Arc<AtomicUsize>,
    calls: usize,
}

impl Lanes {
    pub fn next(
        &mut self,
        route: &Route,
        client: &kube::Client,
    ) -> Result<Channel, tonic::transport::Error> {
        self.calls = self.calls.wrapping_add(1);
        let index = self.calls % self.pods.load(Ordering::Relaxed).clamp(1, MAX_LANES);
        while self.channels.len() <= index {
            let lane = Lane {
                index: self.channels.len(),
                pods: Arc::clone(&self.pods),
            };
            self.channels.push(route.channel(lane, client.clone())?);
        }
        Ok(self.channels[index].clone())
    }
}

#[derive(Clone, Default)]
struct Lane {
    index: usize,
    pods: Arc<AtomicUsize>,
}

impl Lane {
    /// Its own Pod first, and the others to fall back on.
    fn order<T: Ord>(&self, mut pods: Vec<T>) -> Vec<T> {
        self.pods.store(pods.len(), Ordering::Relaxed);
        pods.sort();
        let own = self.index % pods.len().max(1);
        pods.rotate_left(own);
        pods
    }
}

impl Route {
    /// It connects on first use, and again whenever the connection is lost.
    fn channel(
        &self,
        lane: Lane,
        client: kube::Client,
    ) -> Result<Channel, tonic::transport::Error> {
        let scheme = if self.identity.is_some() {
            "https"
        } else {
            "http"
        };
        let host = if self.server_name.contains(':') {
            format!("[{}]", self.server_name)
        } else {
            self.server_name.clone()
        };
        let mut endpoint =
            Endpoint::from_shared(format!("{scheme}://{host}:{}", self.address.port))?;
        if let Some(secret) = &self.identity {
            let pem = |key: &str| secret.0.get(key).map(Vec::as_slice).unwrap_or_default();
            let tls = ClientTlsConfig::new()
                .domain_name(&self.server_name)
                .ca_certificate(Certificate::from_pem(pem("ca.crt")))
                .identity(Identity::from_pem(pem("tls.crt"), pem("tls.key")));
            endpoint = endpoint.tls_config(tls)?;
        }
        let route = self.clone();
        let connector = tower::service_fn(move |_| {
            let (route, lane, client) = (route.clone(), lane.clone(), client.clone());
            async move {
                route
                    .open(&lane, client)
                    .await
                    .map(TokioIo::new)
                    .map_err(io::Error::other)
            }
        });
        Ok(endpoint
            .http2_keep_alive_interval(KEEP_ALIVE)
            .connect_with_connector_lazy(connector))
    }

    async fn open(&self, lane: &Lane, client: kube::Client) -> Result<Box<dyn Stream>, String> {
        let Address { host, port, .. } = &self.address;
        // A function's Service is headless, so its name has an address for each Pod.
        let connect = async {
            let addresses: Vec<SocketAddr> = lookup_host((host.as_str(), *port)).await?.collect();
            TcpStream::connect(lane.order(addresses).as_slice()).await
        };
        let direct = timeout(DIRECT_DEADLINE, connect).await;
        let refusal = match direct.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())) {
            Ok(stream) => {
                return stream
                    .set_nodelay(true)
                    .map(|()| Box::new(stream) as _)
                    .map_err(|error| error.to_string());
            }
            Err(error) => format!("{host}:{port} does not answer ({error})"),
        };
        let Some((namespace, revision)) = &self.pods else {
            return Err(refusal);
        };
        forward(Api::namespaced(client, namespace), revision, *port, lane).await.map_err(|error| {
            format!("{refusal}, and a port-forward failed ({error}); --function NAME=ADDRESS gives another address")
        })
    }
}

async fn forward(
    pods: Api<Pod>,
    revision: &str,
    port: u16,
    lane: &Lane,
) -> Result<Box<dyn Stream>, String> {
    let selector = ListParams::default().labels(&format!("pkg.crossplane.io/revision={revision}"));
    let listed = pods
        .list(&selector)
        .await
        .map_err(|error| error_chain(&error))?;
    let is_running = |pod: &&Pod| {
        pod.metadata.deletion_timestamp.is_none()
            && pod
                .status
                .as_ref()
                .and_then(|status| status.phase.as_deref())
                == Some("Running")
    };
    let running = listed.iter().filter(is_running);
    let names = lane.order(
        running
            .filter_map(|pod| pod.metadata.name.as_deref())
            .collect(),
    );
    let name = names.first().ok_or("no Pod of it is running")?;
    let mut forwarder = pods
        .portforward(name, &[port])
        .await
        .map_err(|error| error_chain(&error))?;
    let stream = forwarder
        .take_stream(port)
        .ok_or("the port was not forwarded")?;
    // The forwarder must live as long as its stream is in use.
    tokio::spawn(forwarder.join());
    Ok(Box::new(stream))
}

#[cfg(test)]
mod tests {
    use futures::{SinkExt, StreamExt};
    use serde_json::json;
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpListener,
    };
    use tokio_tungstenite::tungstenite::{
        Message,
        handshake::server::{Request, Response},
    };

    use super::*;

    #[test]
    fn crossplanes_endpoint_gives_a_host_a_port_and_a_namespace() {
        let address: Address = "dns:///function-kcl.upbound-system:9443".parse().unwrap();
        assert_eq!(
            (address.host.as_str(), address.port),
            ("function-kcl.upbound-system", 9443)
        );
        assert_eq!(
            (address.namespace(), address.is_plaintext),
            (Some("upbound-system"), false)
        );
        assert_eq!("127.0.0.1:1".parse::<Address>().unwrap().namespace(), None);
    }

    #[test]
    fn only_an_http_address_goes_without_tls() {
        let plaintext = |text: &str| {
            text.parse::<FunctionAddress>()
                .map(|given| given.address.is_plaintext)
        };
        assert_eq!(
            (plaintext("a=http://localhost:1"), plaintext("a=[::1]:1")),
            (Ok(true), Ok(false))
        );
        for text in [
            "localhost:1",
            "=localhost:1",
            "a=localhost",
            "a=:1",
            "a=ftp://localhost:1",
        ] {
            assert!(plaintext(text).is_err(), "{text}");
        }
    }

    #[tokio::test]
    async fn each_pod_gets_a_connection_of_its_own_once_their_number_is_known() {
        rustls::crypto::aws_lc_rs::default_provider()
            .install_default()
            .ok();
        let route = Route {
            address: "http://127.0.0.1:1".parse().unwrap(),
            server_name: "function".into(),
            identity: None,
            pods: None,
        };
        let client: kube::Client = kube::Config::new("http://127.0.0.1:1".parse().unwrap())
            .try_into()
            .unwrap();
        let mut lanes = Lanes::default();
        let connections = |lanes: &mut Lanes| {
            (0..6).for_each(|_| drop(lanes.next(&route, &client).unwrap()));
            lanes.channels.len()
        };
        assert_eq!(connections(&mut lanes), 1);
        let order = |index| {
            Lane {
                index,
                pods: lanes.pods.clone(),
            }
            .order(vec!["c", "a", "b"])
            .concat()
        };
        assert_eq!([0, 1, 2, 3].map(order), ["abc", "bca", "cab", "abc"]);
        assert_eq!(connections(&mut lanes), 3);
    }

    /// An API server with one running Pod, whose forwarded port echoes. Returns the two requests that it got.
    async fn api_server(listener: TcpListener, port: u16) -> [String; 2] {
        let (mut stream, _) = listener.accept().await.unwrap();
        let mut list = Vec::new();
        while !list.ends_with(b"\r\n\r\n") {
            list.push(stream.read_u8().await.unwrap());
        }
        let pod = |name: &str, phase: &str| json!({"metadata": {"name": name}, "status": {"phase": phase}});
        let pods =
            json!({"metadata": {}, "items": [pod("starting", "Pending"), pod("serving", "Running")]}).to_string();
        let reply = format!(
            "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{pods}",
            pods.len()
        );
        stream.write_all(reply.as_bytes()).await.unwrap();

        let mut forward = String::new();
        let agree = |request: &Request, mut response: Response| {
            forward = request.uri().to_string();
            response.headers_mut().insert(
                "Sec-WebSocket-Protocol",
                "v4.channel.k8s.io".parse().unwrap(),
            );
            Ok(response)
        };
        let mut socket =
            tokio_tungstenite::accept_hdr_async(listener.accept().await.unwrap().0, agree)
                .await
                .unwrap();
        // The data channel and the error channel each begin with the port.
        for channel in [0, 1] {
            socket
                .send(Message::binary(
                    [&[channel][..], &port.to_le_bytes()].concat(),
                ))
                .await
                .unwrap();
        }
        let data = socket.next().await.unwrap().unwrap();
        socket.send(data).await.unwrap();
        tokio::spawn(socket.count());
        [String::from_utf8(list).unwrap(), forward]
    }

    #[tokio::test]
    async fn an_endpoint_that_does_not_answer_is_reached_through_a_running_pod() {
        rustls::crypto::aws_lc_rs::default_provider()
            .install_default()
            .ok();
        // Bound but not listening, so that it refuses and nothing else can take the port.
        let silent = tokio::net::TcpSocket::new_v4().unwrap();
        silent.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let address: Address = silent.local_addr().unwrap().to_string().parse().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = kube::Config::new(
            format!("http://{}", listener.local_addr().unwrap())
                .parse()
                .unwrap(),
        );
        let server = tokio::spawn(api_server(listener, address.port));

        let pods = Some((
            "crossplane-system".to_owned(),
            "function-kcl-1a2b".to_owned(),
        ));
        let route = Route {
            address,
            server_name: String::new(),
            identity: None,
            pods,
        };
        let mut stream = route
            .open(&Lane::default(), config.try_into().unwrap())
            .await
            .unwrap();
        stream.write_u32(42).await.unwrap();
        assert_eq!(stream.read_u32().await.unwrap(), 42);
        let [list, forward] = server.await.unwrap();
        assert!(
            list.contains("/namespaces/crossplane-system/pods?")
                && list.contains("function-kcl-1a2b"),
            "{list}"
        );
        assert!(forward.contains("/pods/serving/portforward"), "{forward}");
    }
}
