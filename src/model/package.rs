//! The reference to a Function's package, and when two of them stand for the same code.

/// Crossplane names a package's revision after this many digits of its digest.
const DIGITS_IN_A_NAME: usize = 12;

/// `registry/repository`, with a `:tag`, a `@sha256:digest` or both.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Package<'a>(pub &'a str);

impl<'a> Package<'a> {
    pub fn digest(self) -> Option<&'a str> {
        Some(self.0.split_once("@sha256:")?.1)
    }

    pub fn tag(self) -> Option<&'a str> {
        let last = self.0.split('@').next()?.rsplit('/').next()?;
        Some(last.split_once(':')?.1)
    }

    pub fn repository(self) -> &'a str {
        let tagged = self.0.split('@').next().unwrap_or(self.0);
        let untagged = self
            .tag()
            .and_then(|tag| tagged.strip_suffix(tag)?.strip_suffix(':'));
        untagged.unwrap_or(tagged)
    }

    /// The start of the digest where that is known, and else the reference. `revision` is the name of the
    /// FunctionRevision that was made from this reference, or empty.
    pub fn code(self, revision: &'a str) -> &'a str {
        let is_digest = |end: &&str| {
            end.len() == DIGITS_IN_A_NAME && end.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        let named = revision.rsplit('-').next().filter(is_digest);
        self.digest()
            .and_then(|digest| digest.get(..DIGITS_IN_A_NAME))
            .or(named)
            .unwrap_or(self.0)
    }

    /// Whether `other` is sure to be the code that this was installed as, in `revision`.
    pub fn is_same_code(self, revision: &str, other: Package<'_>) -> bool {
        match (self.digest(), other.digest()) {
            (Some(own), Some(other)) => own == other,
            _ => self.0 == other.0 || self.code(revision) == other.code(""),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_digest_decides_and_otherwise_the_reference() {
        let [one, other] = ["0123456789ab", "ba9876543210"]
            .map(|start| format!("@sha256:{start}{}", "0".repeat(52)));
        for (installed, revision, new, is_same) in [
            ("r.io/f:v1".to_owned(), "", "r.io/f:v1".to_owned(), true),
            (
                "r.io/f:v1".to_owned(),
                "f-0123456789ab",
                "r.io/f:v2".to_owned(),
                false,
            ),
            (
                "r.io/f:v1".to_owned(),
                "f-0123456789ab",
                format!("r.io/f{one}"),
                true,
            ),
            (
                "r.io/f:v1".to_owned(),
                "f-0123456789ab",
                format!("r.io/f:v1{other}"),
                false,
            ),
            ("r.io/f:v1".to_owned(), "f-1", format!("r.io/f{one}"), false),
            (
                format!("r.io/f:v1{one}"),
                "",
                format!("mirror:5000/g{one}"),
                true,
            ),
            (format!("r.io/f:v1{one}"), "", "r.io/f:v1".to_owned(), false),
        ] {
            assert_eq!(
                Package(&installed).is_same_code(revision, Package(&new)),
                is_same,
                "{installed} {new}"
            );
        }
        assert_eq!(
            [
                Package("r:5000/f").tag(),
                Package("r:5000/f:v1@sha256:0").tag()
            ],
            [None, Some("v1")]
        );
    }
}
