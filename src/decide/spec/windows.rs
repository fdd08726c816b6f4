//! When claims may start.

use std::str::FromStr;

use croner::{Cron, parser::CronParser};
use jiff::{Timestamp, tz::TimeZone};

use crate::api::{
    duration::Duration,
    strategy::{Window, WindowKind},
};

/// How far ahead an opening is searched for.
const HORIZON: Duration = Duration::from_secs(400 * 86_400);
/// Bounds the search where windows open often and never together.
const MAX_STEPS: usize = 2000;

/// A span of time that recurs.
#[derive(Clone, Debug)]
pub struct Recurring {
    starts: Cron,
    length: Duration,
    zone: TimeZone,
}

impl Recurring {
    pub fn new(schedule: &str, length: Duration, zone: &str) -> Result<Self, String> {
        let is_nickname = schedule.trim().starts_with('@') && !schedule.trim().contains(' ');
        if schedule.split_whitespace().count() != 5 && !is_nickname {
            return Err(format!(
                "{schedule:?} is not five cron fields, such as \"0 2 * * SAT\""
            ));
        }
        if length == Duration::ZERO {
            return Err("a window of no length never opens".to_owned());
        }
        Ok(Self {
            starts: // A CronJob takes `0/15` too.
CronParser::builder().sloppy_ranges(true).build().parse(&schedule.replace("@midnight", "@daily"))
                .map_err(|error| format!("{schedule:?} is not a cron schedule: {error}"))?,
            length,
            zone: TimeZone::get(zone)
                .map_err(|_| format!("{zone:?} is not an IANA zone, such as Europe/Berlin"))?,
        })
    }

    fn start_after(&self, moment: Timestamp) -> Option<Timestamp> {
        let moment = Timestamp::from_second(moment.as_second()).ok()?;
        // In a repeated hour the search can answer with the first pass, which is already over.
        let probes =
            [0, 1800, 3600, 7200].map(|seconds| Duration::from_secs(seconds).after(moment));
        probes.into_iter().find_map(|probe| {
            let start = self
                .starts
                .find_next_occurrence(&probe.to_zoned(self.zone.clone()), probe != moment)
                .ok()?;
            Some(start.timestamp()).filter(|start| *start > moment)
        })
    }

    /// The end of a span that covers `moment`, if one does.
    fn covering(&self, moment: Timestamp) -> Option<Timestamp> {
        self.start_after(self.length.before(moment))
            .filter(|start| *start <= moment)
            .map(|at| self.length.after(at))
    }

    fn next_open(&self, moment: Timestamp) -> Option<Timestamp> {
        if self.covering(moment).is_some() {
            Some(moment)
        } else {
            self.start_after(moment)
        }
    }
}

/// An owner's annotation: `<cron>;<duration>;<zone>`, where the zone defaults to UTC.
impl FromStr for Recurring {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split(';').map(str::trim).collect::<Vec<&str>>()[..] {
            [schedule, length] => Self::new(schedule, length.parse()?, "UTC"),
            [schedule, length, zone] => Self::new(schedule, length.parse()?, zone),
            _ => Err(format!(
                "{text:?} is not <cron>;<duration>;<zone>, such as \"0 2 * * SAT;4h;Europe/Berlin\""
            )),
        }
    }
}

/// A run's windows.
#[derive(Clone, Debug, Default)]
pub struct Calendar {
    allow: Vec<Recurring>,
    deny: Vec<Recurring>,
}

impl Calendar {
    pub fn add(&mut self, window: &Window) -> Result<(), String> {
        let recurring = Recurring::new(&window.schedule, window.duration, &window.time_zone)?;
        match window.kind {
            WindowKind::Allow => self.allow.push(recurring),
            WindowKind::Deny => self.deny.push(recurring),
        }
        Ok(())
    }

    /// The first moment from `now` on that the run's windows and the owner's all allow.
    pub fn next_opening(&self, owner: Option<&Recurring>, now: Timestamp) -> Option<Timestamp> {
        self.next_opening_of(owner.map_or(&[], std::slice::from_ref), now)
    }

    /// The same for several owners.
    pub(crate) fn next_opening_of(
        &self,
        owners: &[Recurring],
        now: Timestamp,
    ) -> Option<Timestamp> {
        let mut moment = now;
        for _ in 0..MAX_STEPS {
            let allowed = match self.allow.as_slice() {
                [] => moment,
                windows => windows
                    .iter()
                    .filter_map(|window| window.next_open(moment))
                    .min()?,
            };
            let wished = owners.iter().try_fold(moment, |latest, window| {
                Some(latest.max(window.next_open(moment)?))
            })?;
            let freed = self
                .deny
                .iter()
                .filter_map(|window| window.covering(moment))
                .max()
                .unwrap_or(moment);
            let earliest = allowed.max(wished).max(freed);
            if earliest == moment {
                return Some(moment);
            }
            moment = Some(earliest).filter(|earliest| *earliest <= HORIZON.after(now))?;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedule_may_be_written_as_for_a_cron_job() {
        let after = |schedule: &str| {
            let window = Recurring::new(schedule, Duration::from_secs(60), "UTC").unwrap();
            window
                .start_after("2027-01-01T00:01:00Z".parse().unwrap())
                .unwrap()
                .to_string()
        };
        assert_eq!(
            ["0/15 * * * *", "@weekly", "@midnight"].map(after),
            [
                "2027-01-01T00:15:00Z",
                "2027-01-03T00:00:00Z",
                "2027-01-02T00:00:00Z"
            ]
        );
        assert!(Recurring::new("@every 1h", Duration::from_secs(60), "UTC").is_err());
    }

    fn opening(
        windows: &[(WindowKind, &str, &str)],
        owner: Option<&str>,
        now: &str,
    ) -> Option<String> {
        let mut calendar = Calendar::default();
        for (kind, schedule, duration) in windows {
            let (schedule, duration) = (schedule.to_string(), duration.parse().unwrap());
            calendar
                .add(&Window {
                    kind: *kind,
                    schedule,
                    duration,
                    time_zone: "Europe/Berlin".into(),
                })
                .unwrap();
        }
        let owner = owner.map(|text| text.parse().unwrap());
        calendar
            .next_opening(owner.as_ref(), now.parse().unwrap())
            .map(|moment| moment.to_string())
    }

    #[test]
    fn a_window_includes_its_start_and_not_its_end() {
        let office = [(WindowKind::Allow, "0 9 * * MON-FRI", "8h")];
        assert_eq!(
            opening(&office, None, "2027-01-08T07:59:59.5Z").unwrap(),
            "2027-01-08T08:00:00Z"
        );
        assert_eq!(
            opening(&office, None, "2027-01-08T15:59:59.5Z").unwrap(),
            "2027-01-08T15:59:59.5Z"
        );
        assert_eq!(
            opening(&office, None, "2027-01-08T16:00:00Z").unwrap(),
            "2027-01-11T08:00:00Z"
        );
    }

    #[test]
    fn deny_wins_and_the_owner_must_agree() {
        let windows = [
            (WindowKind::Allow, "0 9 * * *", "8h"),
            (WindowKind::Deny, "0 0 20 12 *", "14d"),
        ];
        assert_eq!(
            opening(&windows, None, "2026-12-25T10:00:00Z").unwrap(),
            "2027-01-03T08:00:00Z"
        );
        let owner = Some("0 10 * * TUE;1h;America/New_York");
        assert_eq!(
            opening(&windows, owner, "2026-12-25T10:00:00Z").unwrap(),
            "2027-01-05T15:00:00Z"
        );
        assert_eq!(
            opening(&windows, Some("0 2 * * *;1h"), "2026-12-25T10:00:00Z"),
            None
        );
    }

    #[test]
    fn clock_changes_neither_lose_nor_repeat_a_window() {
        let night = [(WindowKind::Allow, "30 2 * * *", "20m")];
        // 02:30 does not exist on 28 March, and comes twice on 31 October.
        assert_eq!(
            opening(&night, None, "2027-03-27T12:00:00Z").unwrap(),
            "2027-03-28T01:00:00Z"
        );
        assert_eq!(
            opening(&night, None, "2027-03-28T01:10:00Z").unwrap(),
            "2027-03-28T01:10:00Z"
        );
        assert_eq!(
            opening(&night, None, "2027-10-30T12:00:00Z").unwrap(),
            "2027-10-31T00:30:00Z"
        );
        assert_eq!(
            opening(&night, None, "2027-10-31T01:10:00Z").unwrap(),
            "2027-11-01T01:30:00Z"
        );
    }

    #[test]
    fn refuses_what_is_no_window() {
        for text in [
            "",
            "nightly",
            "0 2 * *;1h",
            "0 2 * * *;0s",
            "0 2 * * *;1h;Mars/Olympus",
            "61 2 * * *;1h",
        ] {
            assert!(text.parse::<Recurring>().is_err(), "{text}");
        }
    }
}
