//! Stores objects straight in the lab's etcd. The API server serves and watches them like any others.

use anyhow::Result;
use prost::Message;
use tonic::transport::Channel;

use super::grpc;

#[derive(Clone, PartialEq, Message)]
pub struct Put {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Clone, PartialEq, Message)]
struct Operation {
    #[prost(message, optional, tag = "2")]
    put: Option<Put>,
}

#[derive(Clone, PartialEq, Message)]
struct Transaction {
    #[prost(message, repeated, tag = "2")]
    success: Vec<Operation>,
}

#[derive(Clone)]
pub struct Etcd(Channel);

impl Etcd {
    pub async fn connect(url: &str) -> Result<Self> {
        Ok(Self(Channel::from_shared(url.to_owned())?.connect().await?))
    }

    /// The objects get the same resource version, so no two may be of one kind.
    pub async fn store(&self, puts: impl IntoIterator<Item = Put>) -> Result<()> {
        let success = puts
            .into_iter()
            .map(|put| Operation { put: Some(put) })
            .collect();
        grpc::call(
            &self.0,
            "/etcdserverpb.KV/Txn",
            Transaction { success }.encode_to_vec().into(),
        )
        .await
        .map(drop)
    }
}
