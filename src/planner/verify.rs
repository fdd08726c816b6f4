//! The health of a claim's tree, and whether a move has taken effect in it.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{dry_run, inspector::Move, preview};
use crate::{
    api::{
        blame::MisgivingCause,
        gate::Gate,
        plan::{Action, Basis, Change, PlanRecord, RANDOM, Rollback, RollbackVerdict},
        reference::Kind,
    },
    cluster::{access::ApiError, live::with_query},
    crossplane::{
        catalog::Layout,
        render::{Look, pipeline::list, simulate::Simulator},
        subject::Subject,
    },
    decide::{
        plan::{allow_list, allow_list::DiffGate},
        resources::{
            blame::Replanned,
            classify::Classifier,
            convergence::{Planned, confirmations, evidence, is_outstanding, not_applied},
            diff::{Difference, differences},
            fingerprint::{losses, unplanned_knowing},
            forecast::{Forecast, Simulation},
            health::{awaiting_poll, of_claim, of_families},
            invent::Inventor,
            measure,
            rollback::{not_cancelled, not_restored},
        },
    },
    model::{
        health::{Health, Trouble, pending, worst},
        inspection::{Convergence, MoveProgress, Outlook},
        key_map::KeyMap,
        object::Object,
        reason::Reason,
        redact::Redactor,
        tree::{self, Tree},
    },
    providers::{
        composite::composite_ran, conditions::of_deletion, error_text::of_composite,
        knowledge::Knowledge,
    },
};

pub async fn health(look: &Look<'_>, subject: &Subject) -> Result<Health, ApiError> {
    let Some(composite) = &subject.composite else {
        return Ok(unbound());
    };
    let tree = look.tree(composite).await?;
    explained(
        look,
        subject,
        of_all(subject, &tree, &look.platform.knowledge),
        tree,
    )
    .await
}

fn unbound() -> Health {
    pending(Reason::NotReady, "the claim has no composite resource")
}

/// Without a team's own kinds.
pub fn of_subject(subject: &Subject, tree: &Tree) -> Health {
    of_all(subject, tree, &Knowledge::default())
}

pub(super) fn of_all(subject: &Subject, tree: &Tree, knowledge: &Knowledge) -> Health {
    worst(
        [
            Some(of_families(tree, knowledge)),
            subject.is_claimed().then(|| of_claim(&subject.claim)),
        ]
        .into_iter()
        .flatten(),
    )
}

/// Adds the cause that Crossplane puts only in an event, and takes out any secret that a provider or function quoted.
async fn explained(
    look: &Look<'_>,
    subject: &Subject,
    mut health: Health,
    mut tree: Tree,
) -> Result<Health, ApiError> {
    let (Health::Pending(trouble)
    | Health::Throttled(trouble)
    | Health::BreakerOpen(trouble)
    | Health::Retrying(trouble)
    | Health::Failing(trouble)) = &mut health
    else {
        return Ok(health);
    };
    if Reason::InvalidResource.is(&trouble.reason)
        && let Some(cause) = refused_apply(look, &tree).await
    {
        let reason = Some(of_composite(&cause))
            .filter(|reason| *reason != Reason::CannotCompose)
            .unwrap_or(Reason::InvalidResource);
        *trouble = Trouble::new(reason, format!("{}: {cause}", trouble.message));
    }
    look.attach_connections(&mut tree).await?;
    if let Some(name) = subject.revision()
        && let Ok(Some(revision)) = look.platform.revision(name).await
    {
        for entry in revision
            .object
            .items("/spec/pipeline")
            .iter()
            .flat_map(|step| list(&step["credentials"]))
        {
            // Credentials that cannot be read are a matter for the render.
            look.credentials(entry).await.ok();
        }
    }
    trouble.message = look.redactor(&[&tree]).text(&trouble.message);
    Ok(health)
}

/// The latest event about an apply that the API server refused, if events can be read.
async fn refused_apply(look: &Look<'_>, root: &Tree) -> Option<String> {
    let is_unsynced = |tree: &&Tree| tree.is_composite && tree.object.is_unsynced();
    let composite = &root
        .resources()
        .into_values()
        .rev()
        .chain([root])
        .find(is_unsynced)?
        .object;
    let events = format!(
        "/api/v1/namespaces/{}/events",
        composite.namespace().unwrap_or("default")
    );
    let selector = format!("involvedObject.uid={},type=Warning", composite.uid());
    let events = look
        .reader()
        .document(&with_query(&events, &[("fieldSelector", &selector)]))
        .await
        .ok()?;
    let refusals = list(&events["items"])
        .iter()
        .filter_map(|event| Some((event["lastTimestamp"].as_str(), event["message"].as_str()?)));
    refusals
        .filter(|(_, message)| message.contains("cannot apply"))
        .max()
        .map(|(_, message)| message.to_owned())
}

fn not_yet(health: Health) -> Convergence {
    Convergence {
        health,
        plan: None,
        gates: Vec::new(),
        objection: None,
    }
}

/// How a fresh render of the target compares with the live tree.
enum FreshRender {
    Applied(Tree),
    /// What is still missing.
    Unapplied(Health),
}

pub struct Verification<'a> {
    pub look: &'a Look<'a>,
    pub change: Move<'a>,
    pub plan: &'a PlanRecord,
    pub now: Timestamp,
}

impl Verification<'_> {
    pub async fn convergence(
        &self,
        moved_generation: i64,
        gates: &[Gate],
    ) -> Result<Convergence, ApiError> {
        let progress = MoveProgress {
            moved_generation,
            started_at: self.now,
            has_converged: false,
            previous: None,
            is_edited: false,
            as_planned: None,
        };
        Ok(self.examine(progress, gates).await?.0)
    }

    /// Whether Crossplane or a provider is simply at work. It only puts off `examine`, to the next timed look at most.
    pub(super) async fn is_under_way(
        &self,
        moved_generation: i64,
        may_ask_providers: bool,
    ) -> Result<bool, ApiError> {
        let (subject, knowledge) = (self.change.subject, &self.look.platform.knowledge);
        let Some(composite) = &subject.composite else {
            return Ok(false);
        };
        let mut health = self.ran(composite, moved_generation);
        if health == Health::Healthy {
            let live = self.look.tree(composite).await?;
            if may_ask_providers && !awaiting_poll(&live, knowledge).is_empty() {
                return Ok(false);
            }
            let confirmed = confirmations(self.plan, &live, knowledge, false);
            health = worst([
                of_all(subject, &live, knowledge),
                worst(confirmed.into_iter().map(|each| each.health)),
            ]);
        }
        Ok(
            matches!(health, Health::Pending(trouble) if !Reason::ChangeDeferred.is(&trouble.reason)),
        )
    }

    pub(super) async fn examine(
        &self,
        progress: MoveProgress<'_>,
        gates: &[Gate],
    ) -> Result<(Convergence, Outlook), ApiError> {
        let (look, subject, knowledge) = (
            self.look,
            self.change.subject,
            &self.look.platform.knowledge,
        );
        let Some(composite) = &subject.composite else {
            return Ok((not_yet(unbound()), Outlook::default()));
        };
        look.use_keys_of(self.change.target.name(), KeyMap::of_plan(self.plan));
        let ran = self.ran(composite, progress.moved_generation);
        if ran != Health::Healthy {
            let excuse = Some((
                MisgivingCause::Outage,
                "Crossplane has not tried the target".to_owned(),
            ));
            return Ok((
                not_yet(ran),
                Outlook {
                    excuse,
                    ..Outlook::default()
                },
            ));
        }
        let mut live = look.tree(composite).await?;
        let confirmed = confirmations(self.plan, &live, knowledge, progress.has_converged);
        let outlook = Outlook {
            settles: self.plan.settles || confirmed.iter().any(|each| each.settles),
            deferred_until: confirmed
                .iter()
                .filter_map(|each| Some(each.window?.next_end(progress.started_at)))
                .max(),
            awaiting_poll: awaiting_poll(&live, knowledge),
            losses: losses(self.plan, &live, knowledge),
            ..Outlook::default()
        };
        let confirmed = worst(confirmed.into_iter().map(|each| each.health));
        let health = worst([
            of_all(subject, &live, knowledge),
            confirmed,
            self.departures(&live).await?,
        ]);
        let is_error = matches!(health, Health::Failing(_));
        if health == Health::Healthy || is_error {
            look.attach_connections(&mut live).await?;
        }
        let health = match health {
            Health::Healthy => match self.render(&live).await? {
                FreshRender::Applied(rendered) => {
                    return self
                        .conclude(&live, &rendered, progress, gates, outlook)
                        .await;
                }
                FreshRender::Unapplied(health) => health,
            },
            unwell => unwell,
        };
        let excuse = match &health {
            Health::Failing(trouble) => self.excuse(&live, trouble, progress).await?,
            _ => None,
        };
        Ok((
            not_yet(explained(look, subject, health, live).await?),
            Outlook { excuse, ..outlook },
        ))
    }

    /// The verdict on a tree that has converged. If something other than the move has reached it, it is planned again.
    async fn conclude(
        &self,
        live: &Tree,
        rendered: &Tree,
        progress: MoveProgress<'_>,
        gates: &[Gate],
        outlook: Outlook,
    ) -> Result<(Convergence, Outlook), ApiError> {
        let (knowledge, surroundings) =
            (&self.look.platform.knowledge, self.look.surroundings(live));
        let unplanned = unplanned_knowing(self.plan, rendered, knowledge);
        let is_edit_news = self.has_new_settings() && !self.plan.settings.is_empty();
        let is_disturbed =
            progress.is_edited || self.has_new_settings() || surroundings != self.plan.surroundings;
        if !self.plan.is_whole() || !(is_edit_news || (is_disturbed && !unplanned.is_empty())) {
            return Ok((self.verdicts(self.plan, live, &unplanned, gates), outlook));
        }
        let excused = |cause, why: &str, trouble| {
            (
                not_yet(Health::Failing(trouble)),
                Outlook {
                    excuse: Some((cause, why.to_owned())),
                    ..outlook.clone()
                },
            )
        };
        let redactor = self.look.redactor(&[live]);
        let Replanned {
            plan,
            further,
            blamed,
            unclear,
        } = match self.plan_in_hindsight(live, progress, surroundings).await {
            Ok(replanned) => replanned,
            Err(error) => {
                let trouble = error.into_trouble()?;
                let trouble = Trouble {
                    message: redactor.text(&trouble.message),
                    ..trouble
                };
                return Ok(if self.look.has_met_silence() {
                    excused(
                        MisgivingCause::Outage,
                        "it cannot be planned again",
                        trouble,
                    )
                } else if is_edit_news && !unplanned.is_empty() {
                    excused(
                        MisgivingCause::Edit,
                        "its owner has edited it, and there is nothing to compare the target with",
                        trouble,
                    )
                } else {
                    (self.verdicts(self.plan, live, &unplanned, gates), outlook)
                });
            }
        };
        let outlook_anew = Outlook {
            losses: losses(&plan, live, knowledge),
            ..outlook.clone()
        };
        let mut convergence = self.verdicts(&plan, live, &blamed, gates);
        let diff_gates = DiffGate::among(
            gates,
            &self.change.subject.claim.reference(),
            self.change.undoes,
        );
        convergence.objection = convergence
            .objection
            .or_else(|| allow_list::judge(&diff_gates, &further, None));
        if convergence.objection.is_some() {
            return Ok((convergence, outlook_anew));
        }
        if let Some(unclear) = unclear {
            let change = self.describe(live, live, &unclear, &redactor);
            let trouble = Trouble::new(
                Reason::UnexpectedDiff,
                format!("the plan did not predict this: {change}"),
            );
            return Ok(excused(
                MisgivingCause::Edit,
                "its owner's edit and the move could each have done this",
                trouble,
            ));
        }
        let is_planned_anew =
            is_edit_news || !further.is_empty() || plan.fingerprints != self.plan.fingerprints;
        Ok((
            convergence,
            Outlook {
                is_planned_anew,
                ..outlook_anew
            },
        ))
    }

    fn ran(&self, composite: &Object, moved_generation: i64) -> Health {
        let (title, target) = (
            format!("{} {}", composite.kind().kind, composite.name()),
            self.change.target,
        );
        if self.change.subject.revision() != Some(target.name()) {
            return pending(
                Reason::NotApplied,
                format!("{title} does not refer to {}", target.name()),
            );
        }
        // With this setting Crossplane updates such a composite in every pass, which drops its Responsive stamp.
        let loses_stamp = self.change.subject.layout == Layout::Modern
            && target
                .object
                .text("/spec/writeConnectionSecretsToNamespace")
                .is_some();
        composite_ran(&title, composite, moved_generation, !loses_stamp)
    }

    /// Crossplane drops a resource from `resourceRefs` at once, so only the plan knows to wait for it to go.
    async fn departures(&self, live: &Tree) -> Result<Health, ApiError> {
        let kept: BTreeSet<&str> = live
            .resources()
            .into_values()
            .chain([live])
            .map(|tree| tree.object.uid())
            .collect();
        let mut findings = Vec::new();
        for (kind, names) in self.plan.leaving_by_kind() {
            let remaining = match self.remaining(&kind, names, live, &kept).await {
                Err(ApiError::UnknownKind(_)) => continue,
                other => other?,
            };
            let remaining = remaining
                .iter()
                .filter(|object| !kept.contains(object.uid()));
            findings.extend(remaining.map(|object| {
                of_deletion(&format!("{} {}", kind.kind, object.reference()), object)
            }));
        }
        Ok(worst(findings))
    }

    async fn remaining(
        &self,
        kind: &Kind,
        names: &[String],
        live: &Tree,
        kept: &BTreeSet<&str>,
    ) -> Result<Vec<Object>, ApiError> {
        let mut found = Vec::new();
        for name in names {
            let (namespace, name) = name
                .split_once('/')
                .map_or((None, name.as_str()), |(namespace, name)| {
                    (Some(namespace), name)
                });
            found.extend(self.look.reader().get(&kind.named(namespace, name)).await?);
        }
        if names.is_empty() {
            // Crossplane strips the labels of what it deletes itself; what goes with a nested composite keeps them.
            let root = |object: &Object| object.label("crossplane.io/composite").map(str::to_owned);
            let is_ours = |object: &Object| {
                object
                    .controller()
                    .is_some_and(|owner| kept.contains(owner.uid.as_str()))
                    || root(object) == root(&live.object)
            };
            found = self
                .look
                .reader()
                .list(kind, live.object.namespace(), "")
                .await?;
            found.retain(|object| object.is_deleting() && is_ours(object));
        }
        Ok(found)
    }

    async fn render(&self, live: &Tree) -> Result<FreshRender, ApiError> {
        // A nested composite may also change for what it reads.
        let is_touched = |key: &str, tree: &Tree| {
            let is_within = |change: &Change| tree::is_below(&change.resource, key);
            Planned::of(self.plan, key, &tree.object).is_touched()
                || self.plan.changes.iter().any(is_within)
        };
        let simulation = Simulator::new(self.look, Inventor::First)
            .descending(&is_touched)
            .run(live, self.change.target)
            .await;
        let simulation = match simulation {
            Ok(simulation) => simulation,
            Err(error) => {
                return Ok(FreshRender::Unapplied(Health::Failing(
                    error.into_trouble()?,
                )));
            }
        };
        let nested_failure = preview::refusal(&simulation.tree)
            .filter(|trouble| !Reason::InvalidResource.is(&trouble.reason));
        if let Some(trouble) = nested_failure {
            return Ok(FreshRender::Unapplied(Health::Failing(trouble)));
        }
        Ok(match self.outstanding(live, &simulation).await?.first() {
            Some(difference) => {
                let redactor = self.look.redactor(&[live, &simulation.tree]);
                FreshRender::Unapplied(not_applied(
                    live,
                    &self.describe(live, &simulation.tree, difference, &redactor),
                ))
            }
            None => FreshRender::Applied(simulation.tree),
        })
    }

    /// What the render still calls for, less what is random and what admission would undo anyway.
    async fn outstanding(
        &self,
        live: &Tree,
        simulation: &Simulation,
    ) -> Result<Vec<Difference>, ApiError> {
        let resources = live.resources();
        let mut open = differences(live, &simulation.tree);
        open.retain(|difference| is_outstanding(self.plan, &resources, difference));
        if open.is_empty()
            || open
                .iter()
                .any(|difference| difference.action != Action::Update)
        {
            return Ok(open);
        }
        let again = match preview::again(self.look, live, self.change.target, simulation).await {
            Ok(again) => Some(again),
            Err(error) => error.into_trouble().map(|_| None)?,
        };
        if let Some(again) = again {
            let forecast = Forecast {
                live,
                target: simulation,
                again: &again.tree,
                current: None,
                now: self.now,
            };
            let masked = forecast.causes(&simulation.tree).changes;
            open.retain(|found| {
                found.from.is_none()
                    || !masked.contains(&Difference {
                        to: Some(RANDOM.into()),
                        ..found.clone()
                    })
            });
        }
        let keys = open
            .iter()
            .map(|difference| difference.resource.as_str())
            .collect();
        let Some(confirmed) = dry_run::confirm(self.look, &simulation.tree, keys, None).await?
        else {
            return Ok(open);
        };
        let real = differences(live, &confirmed);
        open.retain(|found| {
            real.iter()
                .any(|real| real.resource == found.resource && real.path.overlaps(&found.path))
        });
        Ok(open)
    }

    fn describe(
        &self,
        before: &Tree,
        after: &Tree,
        difference: &Difference,
        redactor: &Redactor,
    ) -> Change {
        let (knowledge, abandoned) = (&self.look.platform.knowledge, &BTreeSet::new());
        let classifier = Classifier {
            before: before.resources(),
            after: after.resources(),
            abandoned,
            knowledge,
            redactor,
        };
        Change {
            note: String::new(),
            ..classifier.classify(difference).change
        }
    }

    fn verdicts(
        &self,
        plan: &PlanRecord,
        live: &Tree,
        unplanned: &[Difference],
        gates: &[Gate],
    ) -> Convergence {
        let (resources, redactor) = (live.resources(), self.look.redactor(&[live]));
        let mut plan = plan.clone();
        plan.changes
            .iter_mut()
            .for_each(|change| change.evidence = evidence(change, &resources));
        let left = |undone| {
            [
                not_cancelled(undone, self.plan),
                not_restored(undone, &resources, &redactor),
            ]
            .concat()
        };
        plan.not_restored = self.change.undoes.map(left).unwrap_or_default();
        let describe = |difference: &Difference| {
            // The old value is not stored, so any change to a delicate field counts as irreversible.
            let kind = resources
                .get(&difference.resource)
                .map(|tree| tree.object.kind())
                .unwrap_or_default();
            let reversible = !self
                .look
                .platform
                .knowledge
                .is_delicate(&kind, &difference.path);
            Change {
                reversible,
                ..self.describe(live, live, difference, &redactor)
            }
        };
        let unplanned: Vec<Change> = unplanned.iter().map(describe).collect();
        let lasting = unplanned
            .iter()
            .filter(|change| change.action == Action::Update && !change.reversible);
        let lasting: Vec<String> = lasting
            .map(|change| {
                format!(
                    "{} {} changed, which was not planned",
                    change.resource, change.path
                )
            })
            .collect();
        plan.rollback.worsen(RollbackVerdict::Unknown, &lasting);
        let unproven = unplanned
            .iter()
            .filter(|change| change.action != Action::Create || change.basis != Some(Basis::Rule));
        let because: Vec<String> = unproven
            .take(1)
            .map(|change| format!("no rule covers {}, which was not planned", change.subject()))
            .collect();
        if !because.is_empty() {
            plan.rollback.include(&Rollback {
                verdict: RollbackVerdict::Safe,
                because,
                basis: Some(Basis::Nothing),
                backup: None,
            });
        }
        measure::observe(self.change.measures, live, &mut plan.measures);
        let gates = DiffGate::among(
            gates,
            &self.change.subject.claim.reference(),
            self.change.undoes,
        );
        let records: Vec<_> = gates
            .iter()
            .map(|gate| gate.record(&plan, &unplanned, self.now))
            .collect();
        let objection = gates
            .iter()
            .zip(&records)
            .find_map(|(gate, record)| gate.objection(record));
        Convergence {
            health: Health::Healthy,
            plan: Some(plan),
            gates: records,
            objection,
        }
    }
}
