//! A schedule is data: a small cluster, and what goes wrong when. A seed gives one, and any part of one is another.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedRandom};
use serde::{Deserialize, Serialize};

use crate::crossplane::{Flaw, Quality};

pub type Rng = Xoshiro256PlusPlus;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    pub setup: Setup,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setup {
    pub claims: Vec<Shape>,
    /// Of the first run's target.
    pub target: Quality,
    pub options: Vec<Feature>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    Composite,
    Claim,
    AutomaticComposite,
    AutomaticClaim,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Feature {
    /// A first cohort, of one claim.
    Canary,
    /// The last cohort moves two claims at once, waits for an approval, soaks, or bears one failure.
    Parallel,
    Approval,
    Soak,
    Tolerant,
    LoginGate,
    JobGate,
    RollBack,
    HoldBlocked,
    /// The target is older than the claims' revision, so that Automatic claims have not jumped to it.
    Downgrade,
    /// A RolloutPolicy pins the claims.
    Pinning,
    /// The policy also starts the runs.
    OnPublish,
    /// Claims may start only in even minutes.
    Windows,
    /// The claim `c0` composes `c1`, if that is a composite.
    Family,
    /// Odd and even revisions give the instance different keys, and runs have `moved`.
    Moved,
    /// Even revisions are those of a second Composition, and runs go from one to the other.
    Crossing,
    /// A backup is taken before each move.
    Backup,
}

/// What happens to all claims at once.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum PlatformEdit {
    /// Begins, or ends if it is under way.
    Outage(Part),
    /// The XRD gets a new default, which changes every claim's settings, and the watches of its kinds start over.
    ChangeXrd,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, PartialOrd, Ord, Eq)]
pub enum Part {
    Database,
    Function,
    Crossplane,
}

/// Let the system work, in an order that `order` seeds, until a moment; then do something to it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub until: Moment,
    pub order: u16,
    pub then: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Moment {
    Ticks(u8),
    /// A write is on its way, after so many others to the same.
    Before(Topic, u8),
    After(Topic, u8),
    /// Nothing is left to do but to wait.
    Rest,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Topic {
    Claim,
    Promotion,
    Run,
    Lock,
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Nothing,
    Fault(Fault),
    /// The newest run is number 0.
    Run(u8, RunEdit),
    Claim(u8, ClaimEdit),
    Platform(PlatformEdit),
}

/// Those that concern one call take the one that the step waited for, or else the newest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    Crash,
    /// The call fails, and has no effect.
    Refuse,
    /// The call has its effect, and reports a failure.
    LoseAnswer,
    /// The call reports a failure, and has its effect after a `Release`.
    TimeOut,
    /// The call, and the pass that made it, wait for a `Release`.
    Delay,
    /// The call has its effect, and its answer waits for a `Release`.
    DelayAnswer,
    /// The leader is frozen past its Lease, and another takes over. What it had sent arrives after a `Release`.
    Freeze,
    /// As `Delay`, and a second leader starts while the first goes on.
    Rival,
    /// A watch reports nothing until a `Release`.
    Stall(Topic),
    /// The events that a watch has not reported are dropped, and it lists again.
    Drop(Topic),
    /// A watch lists again from a server that is so many changes behind.
    Rewind(Topic, u8),
    /// The wall clock jumps by so many seconds.
    Jump(i16),
    Release,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RunEdit {
    Suspend,
    Resume,
    Approve,
    Abort,
    Delete,
    /// Deletes it, or creates it again if it is gone.
    Recreate,
    Retry,
    RollBack,
    RollBackUnsafe,
    /// A new revision, and a run to it that supersedes this one.
    Supersede(Quality),
    /// A new revision, and a run to it that does not.
    Follow(Quality),
    DeleteTarget,
    /// Goes on without the claim of that number.
    Skip(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ClaimEdit {
    /// These five are undone by doing them again.
    Window,
    Hold,
    Pause,
    Customise,
    Outage,
    Resize,
    /// The owner pins it to the revision of that number.
    Pin(u8),
    Automate,
    Delete,
    /// Deletes it if it exists, and creates it.
    Create(Shape),
}

impl Setup {
    pub fn has(&self, feature: Feature) -> bool {
        self.options.contains(&feature)
    }

    /// Whether some claim goes to the target by itself.
    pub fn jumps(&self) -> bool {
        let has_automatic = self
            .claims
            .iter()
            .any(|shape| !matches!(shape, Shape::Claim | Shape::Composite));
        has_automatic && !self.has(Feature::Downgrade) && !self.has(Feature::Pinning)
    }

    fn random(rng: &mut Rng) -> Self {
        use Feature::*;
        let odds = [
            (Canary, 0.5),
            (Parallel, 0.5),
            (Approval, 0.15),
            (Soak, 0.15),
            (Tolerant, 0.1),
            (LoginGate, 0.4),
            (JobGate, 0.2),
            (RollBack, 0.3),
            (HoldBlocked, 0.1),
            (Downgrade, 0.25),
            (Pinning, 0.15),
            (OnPublish, 0.5),
            (Windows, 0.08),
            (Family, 0.15),
            (Moved, 0.25),
            (Crossing, 0.12),
            (Backup, 0.1),
        ];
        let mut options: Vec<Feature> = odds
            .iter()
            .filter(|(_, odds)| rng.random_bool(*odds))
            .map(|pair| pair.0)
            .collect();
        // A policy's own runs have neither `moved` nor another Composition.
        if options.contains(&Pinning) {
            options.retain(|option| !matches!(option, Crossing | Moved));
        }
        let is_automatic = if options.contains(&Downgrade) || options.contains(&Pinning) {
            0.7
        } else {
            0.03
        };
        let claims = (0..pick(rng, &[1, 2, 2, 2, 3, 3, 4]))
            .map(|_| shape(rng, is_automatic))
            .collect();
        Self {
            claims,
            target: quality(rng),
            options,
        }
    }
}

impl Schedule {
    pub fn random(seed: u64) -> Self {
        let rng = &mut Rng::seed_from_u64(seed);
        let setup = Setup::random(rng);
        // Each schedule draws on a few kinds of trouble, which then meet far more often than in an even mix.
        let faults_only = rng.random_bool(0.2);
        let mut palette: Vec<Action> = (0..rng.random_range(2..7))
            .map(|_| action(rng, faults_only))
            .collect();
        palette.push(Action::Fault(Fault::Release));
        let step = |index: u64| Step {
            until: moment(rng, index == 0),
            order: rng.random(),
            then: pick(rng, &palette),
        };
        Self {
            steps: (0..2 + seed % 9).map(step).collect(),
            setup,
        }
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    *choices.choose(rng).unwrap()
}

fn shape(rng: &mut Rng, is_automatic: f64) -> Shape {
    use Shape::*;
    let shapes = if rng.random_bool(is_automatic) {
        [AutomaticComposite, AutomaticClaim]
    } else {
        [Composite, Claim]
    };
    pick(rng, &shapes)
}

fn quality(rng: &mut Rng) -> Quality {
    use Flaw::*;
    let flaw = pick(
        rng,
        &[
            Destructive,
            Refused,
            Stuck,
            Surprising,
            Surprising,
            Unreachable,
            Unreachable,
            Decaying,
        ],
    );
    let flaw = rng.random_bool(0.5).then_some(flaw);
    Quality {
        flaw,
        spares_canary: flaw.is_some() && rng.random_bool(0.4),
        irreversible: rng.random_bool(0.25),
        asynchronous: rng.random_bool(0.15),
        // From a plan that just fits its promotion to one that is far too large for it.
        bulk: rng
            .random_bool(0.12)
            .then(|| 2_f64.powf(rng.random_range(1.7_f64..3.16).powi(2)) as u16),
    }
}

fn watched(rng: &mut Rng) -> Topic {
    use Topic::*;
    pick(rng, &[Claim, Promotion, Promotion, Run, Run, Any])
}

/// The first moment is anywhere in a run. Later ones follow closely, so that their troubles overlap.
fn moment(rng: &mut Rng, is_first: bool) -> Moment {
    let (topic, others) = match rng.random_range(0..10) {
        0..=1 => (Topic::Claim, pick(rng, &[0, 0, 1])),
        2 => (
            pick(rng, &[Topic::Promotion, Topic::Run, Topic::Lock]),
            rng.random_range(0..3),
        ),
        _ if is_first => (Topic::Any, rng.random_range(0..20)),
        _ => (Topic::Any, pick(rng, &[0, 0, 1, 1, 2, 3, 4, 6, 9])),
    };
    match rng.random_range(0..if is_first { 8 } else { 12 }) {
        0..=4 => Moment::Before(topic, others),
        5..=7 => Moment::After(topic, others),
        8..=10 => Moment::Ticks(pick(rng, &[0, 0, 2, 5, 10, 20, 40])),
        _ => Moment::Rest,
    }
}

fn action(rng: &mut Rng, faults_only: bool) -> Action {
    match if faults_only {
        0
    } else {
        rng.random_range(0..13)
    } {
        11 | 12 => {
            use Part::*;
            use PlatformEdit::*;
            Action::Platform(pick(
                rng,
                &[
                    Outage(Database),
                    Outage(Database),
                    Outage(Function),
                    Outage(Crossplane),
                    ChangeXrd,
                ],
            ))
        }
        0..=3 => {
            use Fault::*;
            let (topic, behind) = (watched(rng), pick(rng, &[1, 2, 4, 8, 30]));
            let jump = Jump(pick(rng, &[-600, -5, 5, 15, 4000]));
            let faults = [
                Crash,
                Refuse,
                LoseAnswer,
                TimeOut,
                Delay,
                DelayAnswer,
                Freeze,
                Rival,
                jump,
            ];
            Action::Fault(pick(
                rng,
                &[
                    &faults[..],
                    &[Stall(topic), Drop(topic), Rewind(topic, behind)],
                ]
                .concat(),
            ))
        }
        4..=6 => {
            use RunEdit::*;
            let (fix, next) = (Supersede(quality(rng)), Follow(quality(rng)));
            let steering = [
                Suspend,
                Resume,
                Approve,
                Abort,
                Abort,
                Delete,
                Recreate,
                DeleteTarget,
                Skip(rng.random_range(0..2)),
            ];
            let edit = pick(
                rng,
                &[&steering[..], &[Retry, RollBack, RollBackUnsafe, fix, next]].concat(),
            );
            Action::Run(pick(rng, &[0, 0, 0, 1]), edit)
        }
        _ => {
            use ClaimEdit::*;
            let (pin, create) = (Pin(rng.random_range(1..4)), Create(shape(rng, 0.3)));
            let edit = pick(
                rng,
                &[
                    Hold, Pause, Window, Customise, Outage, Resize, Resize, pin, Automate, Delete,
                    create, create,
                ],
            );
            Action::Claim(pick(rng, &[0, 0, 0, 1, 1, 2, 4]), edit)
        }
    }
}
