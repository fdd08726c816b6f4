//! A cloud's weekly maintenance window.

use jiff::{SignedDuration, Timestamp, tz::TimeZone};

const WEEK: i64 = 7 * 24 * 60;
const DAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/// In minutes since Monday began, in UTC. The default stands for a window that is not known: any time within a week.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct MaintenanceWindow(Option<(i64, i64)>);

impl MaintenanceWindow {
    /// From AWS's form, `sun:05:00-sun:05:30`.
    pub fn read(text: &str) -> Self {
        let minute = |moment: &str| {
            let [day, hour, minute] = moment.split(':').collect::<Vec<&str>>().try_into().ok()?;
            let day = DAYS
                .iter()
                .position(|known| known.eq_ignore_ascii_case(day))? as i64;
            Some(
                (day * 24 + i64::from(hour.parse::<u8>().ok()?)) * 60
                    + i64::from(minute.parse::<u8>().ok()?),
            )
        };
        Self(
            text.split_once('-')
                .and_then(|(start, end)| minute(start).zip(minute(end))),
        )
    }

    /// The end of the first window that begins after `moment`. One that is open already may have passed a change by.
    pub fn next_end(self, moment: Timestamp) -> Timestamp {
        let civil = moment.to_zoned(TimeZone::UTC);
        let now = (i64::from(civil.weekday().to_monday_zero_offset()) * 24
            + i64::from(civil.hour()))
            * 60
            + i64::from(civil.minute());
        let minutes = self.0.map_or(WEEK, |(start, end)| {
            (start - now - 1).rem_euclid(WEEK) + 1 + (end - start).rem_euclid(WEEK)
        });
        let wait = SignedDuration::from_secs(minutes * 60 - i64::from(civil.second()));
        moment.saturating_add(wait).unwrap_or(Timestamp::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_waits_for_the_next_window_to_begin() {
        let tuesday: Timestamp = "2027-01-05T10:00:30Z".parse().unwrap();
        let table = [
            ("tue:11:00-tue:11:30", "2027-01-05T11:30:00Z"),
            ("Tue:10:00-Tue:10:30", "2027-01-12T10:30:00Z"),
            ("sun:23:45-mon:00:15", "2027-01-11T00:15:00Z"),
            ("whenever", "2027-01-12T10:00:00Z"),
        ];
        for (window, end) in table {
            assert_eq!(
                MaintenanceWindow::read(window)
                    .next_end(tuesday)
                    .to_string(),
                end
            );
        }
    }
}
