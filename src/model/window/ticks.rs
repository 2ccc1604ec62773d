//! The instants at which a cron line fires in a time zone. Five fields are read as crontab, and more as Quartz.

use chrono::{DateTime, Datelike, Days, NaiveDate, NaiveDateTime, TimeDelta, TimeZone};
use chrono_tz::Tz;
use k8s_openapi::jiff::Timestamp;

use crate::diagnostic::Diagnostic;

const DAY_NAMES: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
/// More days than lie between any two ticks, such as the fifth Monday of February.
const LONGEST_GAP_DAYS: usize = 15_000;

#[derive(Clone, Debug)]
pub struct Ticks {
    /// The times of day, the months and the years. It fires on every day; `days` picks among them.
    times: cron::Schedule,
    days: DayRules,
    zone: Tz,
}

/// The days on which a line fires: those in either list. `None` stands for any day.
#[derive(Clone, Debug)]
struct DayRules {
    of_month: Option<Vec<DayOfMonth>>,
    of_week: Option<Vec<DayOfWeek>>,
    /// A day must be in both lists, as crontab requires when one of the two fields starts with `*`.
    both: bool,
}

#[derive(Clone, Debug)]
enum DayOfMonth {
    Listed(Box<cron::Schedule>),
    /// `L`, or `L-3`.
    BeforeLast(u32),
    /// The working day nearest to this day, `15W`. 0 stands for the last day, `LW`.
    WeekdayNear(u32),
}

/// Sunday is 0.
#[derive(Clone, Debug)]
enum DayOfWeek {
    Every(u32),
    Nth(u32, u32),
    Last(u32),
}

impl Ticks {
    pub fn parse(line: &str, zone: Tz) -> Result<Self, Diagnostic> {
        let invalid = |what: &str| Diagnostic::new(format!("{line:?} is not a cron line: {what}"));
        let upper = line.trim().to_uppercase();
        let mut fields: Vec<&str> = match upper.as_str() {
            "@YEARLY" | "@ANNUALLY" => "0 0 1 1 *",
            "@MONTHLY" => "0 0 1 * *",
            "@WEEKLY" => "0 0 * * 0",
            "@DAILY" | "@MIDNIGHT" => "0 0 * * *",
            "@HOURLY" => "0 * * * *",
            other => other,
        }
        .split_whitespace()
        .collect();
        let is_quartz = fields.len() > 5;
        if !is_quartz {
            fields.insert(0, "0");
        }
        if fields.len() == 6 {
            fields.push("*");
        }
        let [second, minute, hour, day, month, weekday, year] = fields[..] else {
            return Err(invalid(
                "write five fields as in a crontab, or six or seven, with seconds first, as in Quartz",
            ));
        };
        let days = DayRules::parse(day, weekday, is_quartz).map_err(|error| invalid(&error.message))?;
        let times = format!("{second} {minute} {hour} * {month} * {year}")
            .parse()
            .map_err(|_| invalid("check the time, the month and the year"))?;
        Ok(Self { times, days, zone })
    }

    /// The first tick after `instant`. One in the hour that spring skips fires when the gap ends, and one in the
    /// hour that autumn repeats fires the first time.
    pub fn after(&self, instant: Timestamp) -> Option<Timestamp> {
        let mut local = DateTime::from_timestamp(instant.as_second(), 0)?.with_timezone(&self.zone).naive_local();
        for _ in 0..LONGEST_GAP_DAYS {
            local = self.times.after(&local.and_utc()).next()?.naive_utc();
            if !self.days.fit(local.date()) {
                local = local.date().and_hms_opt(23, 59, 59)?;
            } else if let Some(tick) = self.instant_of(local).filter(|tick| *tick > instant) {
                return Some(tick);
            }
        }
        None
    }

    /// The first instant with this local time or, if daylight saving skips it, the first minute after the gap.
    fn instant_of(&self, local: NaiveDateTime) -> Option<Timestamp> {
        let to_minute = local - TimeDelta::seconds(local.and_utc().timestamp().rem_euclid(60));
        let mut candidates =
            std::iter::once(local).chain((1..=24 * 60).map(|minutes| to_minute + TimeDelta::minutes(minutes)));
        Timestamp::from_second(candidates.find_map(|time| self.zone.from_local_datetime(&time).earliest())?.timestamp())
            .ok()
    }
}

fn day_of_month(item: &str) -> Option<DayOfMonth> {
    let day = |text: &str| text.parse().ok().filter(|day| (1..=31).contains(day));
    Some(match (item, item.strip_prefix("L-"), item.strip_suffix('W')) {
        ("L", ..) => DayOfMonth::BeforeLast(0),
        ("LW", ..) => DayOfMonth::WeekdayNear(0),
        (_, Some(before), _) => DayOfMonth::BeforeLast(day(before)?),
        (.., Some(near)) => DayOfMonth::WeekdayNear(day(near)?),
        _ => DayOfMonth::Listed(Box::new(format!("0 0 0 {item} * *").parse().ok()?)),
    })
}

/// Parses one item of the weekday field. `sunday` is the number that the dialect gives to Sunday.
fn days_of_week(item: &str, sunday: u32) -> Option<Vec<DayOfWeek>> {
    let day = |text: &str| match DAY_NAMES.iter().position(|name| *name == text) {
        Some(index) => u32::try_from(index).ok(),
        None => text.parse::<u32>().ok().filter(|number| *number <= 7)?.checked_sub(sunday),
    };
    if let Some((weekday, nth)) = item.split_once('#') {
        return Some(vec![DayOfWeek::Nth(day(weekday)? % 7, nth.parse().ok().filter(|nth| (1..=5).contains(nth))?)]);
    }
    if let Some(weekday) = item.strip_suffix('L') {
        return Some(vec![if weekday.is_empty() { DayOfWeek::Every(6) } else { DayOfWeek::Last(day(weekday)? % 7) }]);
    }
    let (range, step) = match item.split_once('/') {
        Some((range, step)) => (range, Some(step.parse().ok().filter(|step| *step > 0)?)),
        None => (item, None),
    };
    let (first, last) = match range.split_once('-') {
        Some((first, last)) => (day(first)?, day(last)?),
        None if range == "*" => (0, 6),
        None => (day(range)?, if step.is_some() { 6.max(day(range)?) } else { day(range)? }),
    };
    let last = if last < first { last + 7 } else { last };
    Some((first..=last).step_by(step.unwrap_or(1)).map(|day| DayOfWeek::Every(day % 7)).collect())
}

impl DayRules {
    fn parse(day: &str, weekday: &str, is_quartz: bool) -> Result<Self, Diagnostic> {
        let is_any = |field: &str| matches!(field, "*" | "?");
        if is_quartz && !is_any(day) && !is_any(weekday) {
            return Err("with seconds, either the day of the month or the weekday must be ?".into());
        }
        let both = day.starts_with(['*', '?']) || weekday.starts_with(['*', '?']);
        let mut rules = Self { of_month: None, of_week: None, both };
        if !is_any(day) {
            let days: Option<Vec<_>> = day.split(',').map(day_of_month).collect();
            rules.of_month = Some(days.ok_or("check the day of the month")?);
        }
        if !is_any(weekday) {
            let sunday = u32::from(is_quartz);
            let days: Option<Vec<_>> = weekday.split(',').map(|item| days_of_week(item, sunday)).collect();
            let range = if is_quartz { "1 to 7, and Sunday is 1" } else { "0 to 7, and Sunday is 0 or 7" };
            rules.of_week = Some(days.ok_or(format!("weekdays are {range}"))?.concat());
        }
        Ok(rules)
    }

    fn fit(&self, date: NaiveDate) -> bool {
        let day = date.day();
        let weekday = date.weekday().num_days_from_sunday();
        let last = u32::from(date.num_days_in_month());
        let in_month = |rule: &DayOfMonth| match rule {
            DayOfMonth::Listed(days) => {
                date.and_hms_opt(0, 0, 0).is_some_and(|midnight| days.includes(midnight.and_utc()))
            }
            DayOfMonth::BeforeLast(before) => day + before == last,
            DayOfMonth::WeekdayNear(near) => weekday_near(date, if *near == 0 { last } else { *near }) == Some(date),
        };
        let in_week = |rule: &DayOfWeek| match *rule {
            DayOfWeek::Every(wanted) => weekday == wanted,
            DayOfWeek::Nth(wanted, nth) => weekday == wanted && day.div_ceil(7) == nth,
            DayOfWeek::Last(wanted) => weekday == wanted && day + 7 > last,
        };
        let by_month = self.of_month.as_ref().is_none_or(|rules| rules.iter().any(in_month));
        let by_week = self.of_week.as_ref().is_none_or(|rules| rules.iter().any(in_week));
        if self.both { by_month && by_week } else { by_month || by_week }
    }
}

/// The working day of the same month that is nearest to `day`.
fn weekday_near(month: NaiveDate, day: u32) -> Option<NaiveDate> {
    let target = month.with_day(day)?;
    let around = [
        Some(target),
        target.pred_opt(),
        target.succ_opt(),
        target.checked_sub_days(Days::new(2)),
        target.checked_add_days(Days::new(2)),
    ];
    around.into_iter().flatten().find(|date| date.month() == month.month() && date.weekday().num_days_from_monday() < 5)
}
