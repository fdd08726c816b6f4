//! A notice in each receiver's format. A provider's or a tenant's words go only where they cannot become markup.

use serde_json::{Value, json};

use super::notice::{Notice, NoticeKind, Origin};
use crate::api::text::clip;

/// Slack refuses a longer header.
const TITLE_BYTES: usize = 150;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Receiver {
    Slack,
    Teams,
    Webhook,
}

impl Receiver {
    pub fn name(self) -> &'static str {
        match self {
            Self::Slack => "slack",
            Self::Teams => "teams",
            Self::Webhook => "webhook",
        }
    }

    pub fn message(self, notice: &Notice, origin: &Origin) -> Value {
        let link = notice.playbook.and_then(|playbook| origin.link(playbook));
        let title = match &origin.cluster {
            Some(cluster) => format!("{cluster}: {}", notice.title),
            None => notice.title.clone(),
        };
        match self {
            Self::Slack => slack(notice, &title, link),
            Self::Teams => teams(notice, &title, link),
            Self::Webhook => {
                let mut document = json!(notice);
                for (key, value) in [("cluster", origin.cluster.clone()), ("playbookUrl", link)] {
                    if let Some(value) = value {
                        document[key] = value.into();
                    }
                }
                document
            }
        }
    }
}

fn facts(notice: &Notice) -> Vec<String> {
    let halt = notice.halt.clone().unwrap_or_default();
    let cohort = notice.cohort.clone().unwrap_or_default();
    let facts = [
        ("Composition", &notice.composition),
        ("Cohort", &cohort),
        ("Claim", &halt.claim),
        ("Gate", &halt.gate),
    ];
    facts
        .iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| format!("{name}: {value}"))
        .collect()
}

fn slack(notice: &Notice, title: &str, link: Option<String>) -> Value {
    let plain = |text: &str| json!({"type": "plain_text", "text": text, "emoji": false});
    let escaped = |text: &str| {
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
    };
    let link = link
        .map(|link| format!("  <{}|Playbook>", escaped(&link)))
        .unwrap_or_default();
    let message = if notice.message.is_empty() {
        title
    } else {
        &notice.message
    };
    json!({
        "text": escaped(title),
        "blocks": [
            {"type": "header", "text": plain(&clip(title, TITLE_BYTES))},
            {"type": "section", "text": plain(message), "fields": Vec::from_iter(facts(notice).iter().map(|fact| plain(fact)))},
            {"type": "section", "text": {"type": "mrkdwn", "text": format!("`{}`{link}", escaped(&notice.command))}},
        ],
    })
}

/// An Adaptive Card. A `TextRun`, unlike a `TextBlock`, is never read as Markdown.
fn teams(notice: &Notice, title: &str, link: Option<String>) -> Value {
    let line = |text: &str, mut style: Value| {
        (style["type"], style["text"]) = ("TextRun".into(), text.into());
        json!({"type": "RichTextBlock", "inlines": [style]})
    };
    let color = match notice.event {
        NoticeKind::Halted | NoticeKind::NeedsAttention => "Attention",
        NoticeKind::ApprovalNeeded => "Warning",
        NoticeKind::Completed => "Good",
    };
    let body = [
        line(
            title,
            json!({"size": "Medium", "weight": "Bolder", "color": color}),
        ),
        line(&notice.message, json!({})),
        line(&facts(notice).join(" · "), json!({"isSubtle": true})),
        line(&notice.command, json!({"fontType": "Monospace"})),
    ];
    let actions = Vec::from_iter(
        link.map(|url| json!({"type": "Action.OpenUrl", "title": "Playbook", "url": url})),
    );
    json!({"type": "message", "attachments": [{
        "contentType": "application/vnd.microsoft.card.adaptive",
        "content": {"type": "AdaptiveCard", "version": "1.4", "body": body, "actions": actions},
    }]})
}
