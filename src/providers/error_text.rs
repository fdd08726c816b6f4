//! Names for what can go wrong between a composite resource and its providers.

use crate::model::reason::Reason;

/// Phrases in the errors of providers and clouds, in lower case without spaces or underscores. The first match wins.
const SIGNS: [(Reason, &[&str]); 7] = [
    (
        Reason::PartialCreate,
        &["cannotdeterminecreationresult", "external-create-pending"],
    ),
    (
        Reason::Throttled,
        &[
            "throttl",
            "rateexceeded",
            "ratelimit",
            "requestlimitexceeded",
            "toomanyrequests",
            "slowdown",
            "code:429",
            "error429",
            "response429",
        ],
    ),
    (
        Reason::QuotaExceeded,
        &[
            "quota",
            "limitexceeded",
            "insufficientdbinstancecapacity",
            "insufficientcapacity",
        ],
    ),
    (
        Reason::ImmutableField,
        &[
            "requiresreplacing",
            "resourcereplacement",
            "preventdestroy",
            "immutable",
            "cannotbechanged",
            "cannotbemodified",
        ],
    ),
    (
        Reason::PolicyDenied,
        &[
            "accessdenied",
            "notauthorized",
            "unauthorizedoperation",
            "authorizationfailed",
            "disallowedbypolicy",
            "permissiondenied",
            "orgpolicy",
            "deniedtherequest",
            "deniedrequest",
            "deniedbypolicy",
            "forbidden",
        ],
    ),
    (
        Reason::DependencyNotReady,
        &[
            "cannotresolvereferences",
            "referencedfieldwasempty",
            "noresourcesmatchedselector",
        ],
    ),
    (
        Reason::ChangeDeferred,
        &["nextmaintenancewindow", "pendingmaintenance"],
    ),
];

/// The name for a provider's or an API server's error, where its text gives one away.
pub fn recognise(message: &str) -> Option<Reason> {
    let text = message.to_lowercase().replace([' ', '_'], "");
    SIGNS
        .iter()
        .find(|(_, signs)| signs.iter().any(|sign| text.contains(sign)))
        .map(|(reason, _)| *reason)
}

/// Whether that message says that a function gave no answer at all.
pub(crate) fn is_silent_function(message: &str) -> bool {
    let signs = [
        "code = Unavailable",
        "code = DeadlineExceeded",
        "cannot get gRPC client connection",
    ];
    of_composite(message) == Reason::FunctionFailed
        && signs.iter().any(|sign| message.contains(sign))
}

/// The name for the message of a composite resource's `Synced=False`.
pub fn of_composite(message: &str) -> Reason {
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    if has(&["pipeline step", "fatal result", "cannot run Function"]) {
        Reason::FunctionFailed
    } else if let Some(
        reason @ (Reason::PolicyDenied | Reason::QuotaExceeded | Reason::ImmutableField),
    ) = recognise(message)
    {
        reason
    } else if has(&[
        "Unsynced resources",
        "Invalid resources",
        "typed patch object",
        "is invalid",
    ]) {
        Reason::InvalidResource
    } else {
        Reason::CannotCompose
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn provider_errors_get_their_names() {
        let cases = [
            (
                "cannot determine creation result - remove the annotation if it is safe",
                Some(Reason::PartialCreate),
            ),
            (
                "api error RequestLimitExceeded: Request limit exceeded",
                Some(Reason::Throttled),
            ),
            (
                "googleapi: Error 429: Quota exceeded for queries per minute, rateLimitExceeded",
                Some(Reason::Throttled),
            ),
            (
                "api error VpcLimitExceeded: The maximum number of VPCs has been reached",
                Some(Reason::QuotaExceeded),
            ),
            (
                "refuse to update the external resource because it requires replacing it",
                Some(Reason::ImmutableField),
            ),
            (
                "RequestDisallowedByPolicy: Resource 'db' was disallowed",
                Some(Reason::PolicyDenied),
            ),
            (
                "cannot resolve references: mg.Spec.ForProvider.VPCID: referenced field was empty",
                Some(Reason::DependencyNotReady),
            ),
            ("dial tcp 10.0.0.1:5429: connection refused", None),
        ];
        for (message, expected) in cases {
            assert_eq!(recognise(message), expected, "{message}");
        }
    }

    #[test]
    fn a_function_is_not_taken_for_a_provider_by_the_words_of_its_error() {
        assert_eq!(
            of_composite("pipeline step \"a\" returned a fatal result: quota is forbidden"),
            Reason::FunctionFailed
        );
        assert_eq!(
            of_composite("Unsynced resources: instance"),
            Reason::InvalidResource
        );
    }
}
