//! The Rust paths of earlier releases, for items that have since moved or been renamed. Nothing inside uses them.
//!
//! A module that still exists takes its part of this tree with one hidden glob.

pub mod decide {

    pub mod admission {
        pub use crate::decide::run::slots::Admission;
    }

    pub mod allow {
        pub use crate::decide::{
            plan::allow_list::{DEFAULT_GATE, DiffGate, judge},
            spec::validate_allow::problems,
        };
    }

    pub mod assessment {
        pub use crate::model::{
            health::{Health, Trouble},
            inspection::{Convergence, Objection, Preview},
        };
    }

    pub mod burn {
        pub use crate::decide::gate::burn_rate::{Burn, measurable, shortest};
    }

    pub mod claim {
        pub use crate::model::claim::{
            AppliedEvidence as Evidence, Claim, Facet, FacetRole as Role, ParentRef, UpdatePolicy,
            Wishes,
        };
    }

    pub mod cohorts {
        pub use crate::decide::plan::cohorts::{assign, selecting};
    }

    pub mod conditions {
        pub use crate::model::conditions::Conditions;
    }

    pub mod course {
        pub use crate::decide::spec::rules::{
            CompiledConflict, RunRules as Course, effective_rules, inherit, skips_windows,
        };
    }

    pub mod destination {
        pub use crate::decide::plan::rollback_target::rollback_hold;
    }

    pub mod findings {
        pub use crate::model::findings::{
            DELETING, Finding, FindingKind, PAUSED, RevisionSummary, Revisions, findings,
            why_unbound,
        };
    }

    pub mod fleet {

        pub mod waves {
            pub use crate::decide::fleet::waves::WaveProgress as Progress;
        }
    }

    pub mod follow_up {
        pub use crate::decide::run::follow_up::{free_name, retry, rollback};
    }

    pub mod gate_spec {
        pub use crate::decide::spec::validate_gates::{creates, probes_problems, problems};
    }

    pub mod history {
        pub use crate::{
            decide::plan::history::{History, Legacy, PastMove as Attempt},
            model::promotion_index::attempted_at,
        };
    }

    pub mod holds {
        pub use crate::decide::plan::holds::{
            Disagreements, Hold, conflict, outside_window, owner_hold, owner_window, remedy,
            standing,
        };
    }

    pub mod moving {
        pub use crate::decide::promotion::patch::{MAX_WRITES, MoveStep, next_step, pin_patch};
    }

    pub mod object {
        pub use crate::model::object::{Condition, Object};
    }

    pub mod patience {
        pub use crate::decide::{
            plan::provisional::LONGEST_BLIP,
            promotion::deadlines::{Standing, poll_after, soak_round, weigh},
        };
    }

    pub mod playbook {
        pub use crate::decide::run::playbook::{FLEET_HALTED, for_halt};
    }

    pub mod problem {
        pub use crate::model::problem::Problem;
    }

    pub mod promotion {
        pub use crate::decide::promotion::record::{
            Ending, end, essentials, from_plan, name_for, seal,
        };
    }

    pub mod resources {

        pub mod apply {
            pub use crate::decide::resources::apply::ComposedWrite as Write;
        }

        pub mod convergence {
            pub use crate::providers::{composite::composite_ran, managed::equal::agrees};
            use crate::{
                api::plan::PlanRecord,
                decide::resources::convergence::confirmations,
                model::{
                    health::{Health, worst},
                    tree::Tree,
                },
                providers::knowledge::Knowledge,
            };

            pub fn providers_confirm(plan: &PlanRecord, root: &Tree) -> Health {
                let confirmed =
                    confirmations(plan, root, &Knowledge::shipped().unwrap_or_default(), false);
                worst(confirmed.into_iter().map(|each| each.health))
            }
        }

        pub mod health {
            pub use crate::{
                model::health::{pending, worst},
                providers::conditions::{is_in_use, of_deletion, of_resource, open_breaker},
            };
        }

        pub mod classify {
            pub use crate::providers::deletion::is_orphaned;
        }

        pub mod conflict {
            pub use crate::decide::resources::conflict::Disturbance as Probe;
        }

        pub mod diff {
            pub use crate::model::value::{is_zero, quantity};
        }

        pub mod invent {
            pub use crate::model::stand_in::{is_invented, mask_key};
        }

        pub mod irreversible {
            pub use crate::providers::{
                irreversible::{Effect, Rule},
                knowledge::Knowledge,
            };
        }

        pub mod path {
            pub use crate::model::field_path::{BadPath, FieldPath, Segment as Step, glob};
        }

        pub mod redact {
            pub use crate::model::redact::{Redactor, is_secret_field};
        }

        pub mod schema {
            pub use crate::model::schema::{Schema, field};
        }

        pub mod tree {
            pub use crate::model::tree::{
                Applied, ConnectionDetails, EXTERNAL_NAME, INHERITED_LABELS, KEY_ANNOTATION,
                Resources, Tree, child_key,
            };
        }

        pub mod trouble {
            pub use crate::{
                model::reason::Reason,
                providers::error_text::{of_composite, recognise},
            };
        }
    }

    pub mod retention {
        pub use crate::decide::policy::retention::expired;
    }

    pub mod rollout {
        pub const TARGET_CHANGED: &str = "TargetChanged";
        pub const COHORT_UNHEALTHY: &str = "CohortUnhealthy";

        pub use crate::decide::run::progress::{
            RunStage as Stage, begin, finish, halt, halt_after_stop, is_behind, settle, stage, stop,
        };
    }

    pub mod roster {
        pub use crate::model::claim_index::{ClaimIndex as Roster, Kin, lineage, short_id};
    }

    pub mod run_plan {
        pub const ESCAPED: &str = "Escaped";
        pub const EMPTY_COHORT: &str = "EmptyCohort";

        pub use crate::decide::plan::run_plan::{
            ClaimPlan, Fit, RunPlan, Verdict, empty_cohort, foreseen_halt,
        };
    }

    pub mod setback {
        pub use crate::{
            decide::gate::retry::{
                RetryPolicy as Patience, Sequel, Setback, Severity, Span, next_poll,
            },
            model::reason::Reason,
        };
    }

    pub mod succession {
        use crate::{
            api::{reference::RunRef, rollout::RevisionRollout},
            decide::run::lock_order,
        };

        pub type Turn<'a> = lock_order::LockTurn<'a, RevisionRollout>;

        pub fn turn<'a>(
            run: &RevisionRollout,
            holder: Option<&RunRef>,
            others: &'a [RevisionRollout],
        ) -> Turn<'a> {
            lock_order::turn(run, holder, others)
        }

        pub fn is_older(run: &RevisionRollout, other: &RevisionRollout) -> bool {
            lock_order::is_older(run, other)
        }

        pub fn releases_lock(run: &RevisionRollout) -> bool {
            lock_order::releases_lock(run)
        }
    }

    pub mod summary {
        pub use crate::decide::run::status::{count, describe};
    }

    pub mod tally {
        pub use crate::model::promotion_index::{
            PromotionEntry as Entry, PromotionGroup as Group, PromotionIndex as Tally,
        };
    }

    pub mod validate {
        pub use crate::decide::spec::validate::{
            policy_problems, problems, selector_problems, strategy_problems,
        };
    }

    pub mod windows {
        pub use crate::decide::spec::windows::{Calendar, Recurring};
    }
}

pub mod observe {

    pub mod assess {
        pub use crate::{
            decide::plan::claim_plan::Assessment,
            planner::one_claim::{Case, assess, variables},
        };
    }

    pub mod catalog {
        pub use crate::crossplane::catalog::{Catalog, EXTENSIONS, Layout, Xrd, xrd_kind};
    }

    pub mod cluster {
        pub use crate::cluster::access::{ApiError, Reader, SecretData, Served, Writer, typed};
    }

    pub mod facet {
        pub use crate::crossplane::claim_reader::{OUTLINE, claim_of, read};
    }

    pub mod fleet {
        pub use crate::cluster::members::{Dialer, Link, MemberOptions, Members, open, patiently};

        pub mod sighting {
            pub use crate::crossplane::member::{behaviour, local_target, revision, run};
        }
    }

    pub mod inspect {
        pub use crate::planner::inspector::{Inspector, Move};
    }

    pub mod inspector {
        pub use crate::{
            crossplane::render::platform::DryRun,
            planner::live_inspector::{InspectorOptions, LiveInspector},
        };
    }

    pub mod inventory {
        pub use crate::crossplane::inventory::{
            Inventory, Unlisted, list_claims, list_without_labels, summarise,
        };
    }

    pub mod lists {
        pub use crate::cluster::lists::Detail;
    }

    pub mod live {
        pub use crate::cluster::live::{LiveCluster, with_query};
    }

    pub mod outline {
        pub use crate::cluster::projection::{Fields, Outline};
    }

    pub mod planner {
        pub use crate::planner::whole_run::{OnProgress, Planner};
    }

    pub mod render {
        pub use crate::crossplane::{
            functions::{
                call::{CallObserver, Functions},
                dial::FunctionAddress,
            },
            render::{Look, Platform},
            render_error::RenderError as Stop,
        };
        use crate::{
            cluster::access::ApiError,
            crossplane::{
                render::candidate::{self as inner, CandidateError},
                revision::Revision,
            },
            model::{object::Object, problem::Problem},
        };

        pub async fn candidate(
            platform: &Platform,
            composition: &Object,
        ) -> Result<Result<Revision, Problem>, ApiError> {
            match inner::candidate(platform, composition).await {
                Ok(revision) => Ok(Ok(revision)),
                Err(CandidateError::Refused(problem)) => Ok(Err(problem)),
                Err(CandidateError::Api(error)) => Err(error),
            }
        }

        pub mod preview {
            pub use crate::planner::preview::{again, preview, refusal};
        }

        pub mod verify {
            pub use crate::planner::verify::{Verification, health, of_subject};
        }
    }

    pub mod revision {
        pub use crate::crossplane::revision::{
            COMPOSITION_LABEL, PACKAGE_LABEL, Revision, active_functions, behaviour,
            composition_kind, revision_kind,
        };
    }

    pub mod snapshot {
        pub use crate::cluster::cached_reader::CachedReader as Snapshot;
    }

    pub mod subject {
        pub use crate::crossplane::subject::{Subject, claim_of, is_bound_to};
    }

    pub mod survey {
        pub use crate::planner::survey::{Survey, composed_kind};
    }

    pub mod target {
        use crate::{
            api::rollout_status::ResolvedTarget,
            cluster::access::{ApiError, Reader},
            crossplane::{
                revision::Revision,
                target::{TargetCheck, check, check_digest},
            },
        };
        pub use crate::{
            crossplane::target::{Resolution, fix, prepare, resolve},
            model::name::is_name_for_label as is_label_value,
        };

        pub async fn unchanged(
            reader: &dyn Reader,
            name: &str,
            digest: &str,
        ) -> Result<Result<Revision, String>, ApiError> {
            check_digest(reader, name, digest).await.map(as_result)
        }

        pub async fn verify(
            reader: &dyn Reader,
            fixed: &ResolvedTarget,
        ) -> Result<Result<Revision, String>, ApiError> {
            check(reader, fixed).await.map(as_result)
        }

        fn as_result(check: TargetCheck) -> Result<Revision, String> {
            match check {
                TargetCheck::Unchanged(revision) => Ok(revision),
                TargetCheck::Changed(how) => Err(how),
            }
        }
    }
}

pub mod gates {

    pub mod probe {
        pub use crate::gates::probe::{
            KeyRole as Role, ProbeAction as Action, ProbeFault as Fault,
        };
    }
}

/// For `decide::fleet::summary`.
pub mod fleet_summary {
    use crate::{
        api::{
            fleet::FleetRollout,
            fleet_status::FleetStatus,
            rollout::{RevisionRollout, RevisionRolloutSpec},
            rollout_status::RolloutStatus,
        },
        decide::{fleet::rollout::is_busy, run::rollout::Overview},
    };

    pub fn as_run(fleet: &FleetRollout) -> RevisionRollout {
        let spec = &fleet.spec;
        RevisionRollout {
            metadata: fleet.metadata.clone(),
            spec: RevisionRolloutSpec {
                supersedes: spec.supersedes.clone(),
                suspend: spec.suspend,
                abort: spec.abort,
                ..spec.template.to_spec()
            },
            status: fleet.status.as_ref().map(as_run_status),
        }
    }

    fn as_run_status(status: &FleetStatus) -> RolloutStatus {
        let overview = Overview::from(status);
        let busy = status.slots.iter().filter(|slot| is_busy(slot));
        RolloutStatus {
            phase: status.phase,
            waiting_for: status.waiting_for.clone(),
            counts: status.counts,
            cohorts: overview.batches.into_owned(),
            halt: overview.halt,
            slots: busy.map(|slot| slot.cluster.name.clone()).collect(),
            superseded_by: status.superseded_by.clone(),
            conditions: status.conditions.clone(),
            ..RolloutStatus::default()
        }
    }
}

/// For `report::status`.
pub mod report_status {
    pub use crate::decide::run::rollback::{rollback_verdict, was_moved};
    use crate::{api::rollout::RevisionRollout, decide::run::rollout::Rollout};

    pub fn stall(run: &RevisionRollout) -> Option<&str> {
        run.overview().stall()
    }
}

/// For `cli::runs`.
pub mod runs {
    use crate::api::rollout::RevisionRollout;

    pub fn require_running(run: &RevisionRollout, verb: &str) -> anyhow::Result<()> {
        crate::cli::runs::refuse_stopped(run, verb)
    }
}

pub mod cli {

    pub mod manifest {
        pub use crate::manifest::{Document, Invalid, MAX_FILE_BYTES, Manifest, Mistake};

        pub mod scalar {
            pub use crate::manifest::scalar::resolve;
        }
    }
}
