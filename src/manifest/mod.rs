//! The files that `-f` names, as people save them, read the way kubectl and the API server would read them.

mod encoding;
pub(crate) mod folder;

pub(crate) mod lint;
mod node;
pub mod scalar;
mod schema;
#[cfg(test)]
mod tests;
mod wording;
pub(crate) mod write;
mod yaml;

use std::{fmt, io::Read, path::Path};

use anyhow::{Context, bail};
use serde::{Serialize, de::DeserializeOwned};

use self::node::Node;
use crate::{
    api::{names::GROUP, policy::RolloutPolicy, rollout::RevisionRollout},
    decide::spec::{rules::with_policy, validate},
    model::{object::Object, problem::Problem},
};

pub const MAX_FILE_BYTES: usize = 16 << 20;

/// Something wrong in a file, and where.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Mistake {
    pub file: String,
    pub line: usize,
    /// Empty where the file is not YAML at all.
    pub field: String,
    pub message: String,
}

impl Mistake {
    /// The file is filled in by whoever knows it.
    fn new(line: usize, field: &str, message: impl ToString) -> Self {
        Self {
            file: String::new(),
            line,
            field: field.to_owned(),
            message: message.to_string(),
        }
    }

    fn in_file(self, file: &str) -> Self {
        Self {
            file: file.to_owned(),
            ..self
        }
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.field.is_empty() { "" } else { ": " };
        write!(
            formatter,
            "{}:{}: {}{separator}{}",
            self.file, self.line, self.field, self.message
        )
    }
}

/// Why a file was refused, one mistake to a line.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.iter().map(Mistake::to_string).collect::<Vec<String>>().join("\n"))]
pub struct Invalid(pub Vec<Mistake>);

impl Invalid {
    pub(crate) fn unless_sound(document: &Document, problems: &[Problem]) -> Result<(), Self> {
        let mistakes: Vec<Mistake> = problems
            .iter()
            .map(|problem| document.locate(problem))
            .collect();
        if mistakes.is_empty() {
            Ok(())
        } else {
            Err(Self(mistakes))
        }
    }
}

/// One object in a file.
#[derive(Debug)]
pub struct Document {
    pub object: Object,
    file: String,
    node: Node,
}

impl Document {
    /// Whether it is, or is meant to be, one of revroll's kinds.
    pub fn is_ours(&self) -> bool {
        let kind = self.object.kind();
        kind.group() == GROUP || kind.api_version == GROUP || schema::is_our_kind(&kind)
    }

    /// The object as one of revroll's kinds, once it has passed that kind's schema.
    pub fn typed<K: DeserializeOwned>(&self) -> Result<K, Invalid> {
        self.refuse(schema::check(&self.node, &self.object.kind()))?;
        let stored = Object(schema::as_stored(&self.node, &self.object.kind()));
        stored.parse().map_err(|problem| self.invalid(&problem))
    }

    /// An object of someone else's kind. Its metadata is the only part whose schema is known without a cluster.
    pub fn with_sound_metadata(&self) -> Result<&Object, Invalid> {
        self.refuse(schema::check_metadata(&self.node))
            .map(|()| &self.object)
    }

    fn refuse(&self, mut mistakes: Vec<Mistake>) -> Result<(), Invalid> {
        if mistakes.is_empty() {
            return Ok(());
        }
        mistakes.sort();
        Err(Invalid(
            mistakes
                .into_iter()
                .map(|mistake| mistake.in_file(&self.file))
                .collect(),
        ))
    }

    pub fn invalid(&self, problem: &Problem) -> Invalid {
        Invalid(vec![self.locate(problem)])
    }

    /// The problem at its field's line, or at that of the nearest field above it that the file has.
    pub fn locate(&self, problem: &Problem) -> Mistake {
        Mistake::new(
            self.node
                .line_of(&problem.field.parse().unwrap_or_default()),
            &problem.field,
            &problem.message,
        )
        .in_file(&self.file)
    }
}

/// Every object in one file.
#[derive(Debug)]
pub struct Manifest {
    pub file: String,
    pub documents: Vec<Document>,
}

impl Manifest {
    /// Reads a file, or standard input for `-`. Where its content is at fault, the error is an [`Invalid`].
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let (file, bytes) = load(path)?;
        Ok(Self::parse(&file, &bytes)?)
    }

    /// As [`Self::read`], for a file whose documents are plain maps and no Kubernetes objects.
    pub fn read_settings(path: &Path) -> anyhow::Result<Self> {
        let (file, bytes) = load(path)?;
        Ok(Self::parse_settings(&file, &bytes)?)
    }

    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, Invalid> {
        Self::collect(file, bytes, Node::collect_objects)
    }

    pub fn parse_settings(file: &str, bytes: &[u8]) -> Result<Self, Invalid> {
        Self::collect(file, bytes, Node::collect_settings)
    }

    fn collect(file: &str, bytes: &[u8], collector: Collector) -> Result<Self, Invalid> {
        let nodes =
            nodes(bytes, collector).map_err(|mistake| Invalid(vec![mistake.in_file(file)]))?;
        let document = |node: Node| Document {
            object: Object(node.value()),
            file: file.to_owned(),
            node,
        };
        Ok(Self {
            file: file.to_owned(),
            documents: nodes.into_iter().map(document).collect(),
        })
    }

    /// The file's one object of this kind. Objects of other kinds are passed over.
    pub fn only(&self, kind: &str) -> anyhow::Result<&Document> {
        let found: Vec<&Document> = self.of_kind(kind).collect();
        let describe = |document: &Document| {
            format!(
                "{} {} (line {})",
                document.object.kind().kind,
                document.object.name(),
                document.node.line
            )
        };
        let list = |documents: &mut dyn Iterator<Item = &Document>| {
            documents
                .take(5)
                .map(describe)
                .collect::<Vec<String>>()
                .join(", ")
        };
        match found[..] {
            [document] => Ok(document),
            [] if self.documents.is_empty() => {
                bail!("{} is empty; it should hold a {kind}", self.file)
            }
            [] => bail!(
                "{} holds no {kind}, but {}",
                self.file,
                list(&mut self.documents.iter())
            ),
            _ => bail!(
                "{} holds more than one {kind}; keep one of {}",
                self.file,
                list(&mut found.iter().copied())
            ),
        }
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Document> {
        self.documents
            .iter()
            .filter(move |document| document.object.kind().kind == kind)
    }

    /// The file's one object of one of revroll's kinds, checked against its schema.
    pub fn one<K>(&self) -> anyhow::Result<(K, &Document)>
    where
        K: kube::Resource<DynamicType = ()> + DeserializeOwned,
    {
        let document = self.only(&K::kind(&()))?;
        Ok((document.typed()?, document))
    }

    /// The file's one run as it would start once the file is applied: with the rules that it omits taken from its
    /// Composition's policy, where the file holds that too.
    pub fn run(&self) -> anyhow::Result<(RevisionRollout, &Document)> {
        let (mut run, document) = self.one::<RevisionRollout>()?;
        if let Some(beside) = self
            .of_kind("RolloutPolicy")
            .find(|policy| policy.object.name() == run.spec.composition)
        {
            let policy: RolloutPolicy = beside.typed()?;
            self.refuse(beside, validate::policy_problems(&policy.spec))?;
            run.spec.strategy.rules = with_policy(&run.spec.strategy.rules, Some(&policy));
            run.spec.require_policy = false;
        }
        Ok((run, document))
    }

    /// Fails, with line numbers, if there are any problems.
    pub fn refuse(&self, document: &Document, problems: Vec<Problem>) -> Result<(), Invalid> {
        Invalid::unless_sound(document, &problems)
    }
}

/// What to call the file, and its bytes up to one past the limit.
fn load(path: &Path) -> anyhow::Result<(String, Vec<u8>)> {
    let (file, source): (String, std::io::Result<Box<dyn Read>>) = if path == Path::new("-") {
        ("<stdin>".to_owned(), Ok(Box::new(std::io::stdin())))
    } else {
        (
            path.display().to_string(),
            std::fs::File::open(path).map(|file| Box::new(file) as Box<dyn Read>),
        )
    };
    let mut bytes: Vec<u8> = Vec::new();
    source
        .and_then(|source| {
            source
                .take(MAX_FILE_BYTES as u64 + 1)
                .read_to_end(&mut bytes)
        })
        .with_context(|| format!("cannot read {file}"))?;
    Ok((file, bytes))
}

/// Adds what is wanted of one YAML document.
type Collector = fn(Node, &mut Vec<Node>) -> Result<(), Mistake>;

fn nodes(bytes: &[u8], collector: Collector) -> Result<Vec<Node>, Mistake> {
    if bytes.len() > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(Mistake::new(
            1,
            "",
            format!("the file is larger than the limit of {limit} MiB; split it"),
        ));
    }
    let mut nodes: Vec<Node> = Vec::new();
    for document in yaml::parse(&encoding::decode(bytes)?)? {
        collector(document, &mut nodes)?;
    }
    Ok(nodes)
}
