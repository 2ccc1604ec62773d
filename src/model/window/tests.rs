//! When cron lines fire, and how several windows combine.

use super::*;

fn at(time: &str) -> Timestamp {
    format!("{time}:00Z").parse().unwrap()
}

fn window(schedule: &str, length: &str, zone: &str, deny: bool) -> Result<Window, Diagnostic> {
    Window::parse(
        &WindowSpec { schedule: schedule.into(), length: length.into(), zone: zone.into(), deny },
        at("2027-01-01T00:00"),
    )
}

#[test]
fn each_dialect_has_its_own_weekdays() {
    // 1 January 2027 is a Friday.
    for (line, want) in [
        ("0 2 * * 1", "01-04T02:00"),
        ("0 2 * * 0", "01-03T02:00"),
        ("0 2 * * 7", "01-03T02:00"),
        ("0 2 * * 1-4", "01-04T02:00"),
        ("0 2 * * sat-mon", "01-02T02:00"),
        ("0 0 2 ? * 1", "01-03T02:00"),
        ("0 0 2 ? * 7", "01-02T02:00"),
        ("0 0 2 * * MON 2027", "01-04T02:00"),
        ("0 2 13 * TUE", "01-05T02:00"),
        ("0 2 */10 * 1", "01-11T02:00"),
        ("0 5/20 * * * ?", "01-01T12:05"),
        ("0 0 2 L 2 ?", "02-28T02:00"),
        ("0 0 2 L-2 * ?", "01-29T02:00"),
        ("0 0 2 LW * ?", "01-29T02:00"),
        ("0 0 2 3W * ?", "01-04T02:00"),
        ("0 0 2 ? * 6L", "01-29T02:00"),
        ("0 0 2 ? * 3#2", "01-12T02:00"),
        ("@midnight", "01-02T00:00"),
        ("@weekly", "01-03T00:00"),
    ] {
        assert_eq!(
            window(line, "", "", false).unwrap().next_start(at("2027-01-01T12:00")),
            Some(at(&format!("2027-{want}"))),
            "{line}"
        );
    }
}

#[test]
fn a_line_that_is_invalid_or_never_fires_is_an_error() {
    for (line, length, zone, want) in [
        ("0 2 * *", "", "", "five fields"),
        ("0 25 * * *", "", "", "check the time"),
        ("0 0 2 ? * 0", "", "", "Sunday is 1"),
        ("0 2 * * 8", "", "", "Sunday is 0 or 7"),
        ("0 0 2 13 * FRI", "", "", "must be ?"),
        ("0 0 30 2 *", "", "", "never fires"),
        ("0 0 0 1 1 ? 2020", "", "", "never fires"),
        ("0 2 * * *", "1d", "", "not a duration"),
        ("0 2 * * *", "", "Berlin", "not a time zone"),
    ] {
        assert!(window(line, length, zone, false).unwrap_err().message.contains(want), "{line}");
    }
    assert!(window("0 0 0 1 1 ? 2020", "", "", true).is_ok());
}

#[test]
fn daylight_saving_neither_skips_nor_repeats_a_tick() {
    let next = |line, after| window(line, "", "America/New_York", false).unwrap().next_start(at(after));
    assert_eq!(next("30 2 * * *", "2027-03-14T00:00"), Some(at("2027-03-14T07:00")));
    assert_eq!(next("30 2 * * *", "2027-03-14T07:00"), Some(at("2027-03-15T06:30")));
    assert_eq!(next("30 1 * * *", "2027-11-07T00:00"), Some(at("2027-11-07T05:30")));
    assert_eq!(next("30 1 * * *", "2027-11-07T06:10"), Some(at("2027-11-08T06:30")));
}

#[test]
fn allowing_windows_are_a_union_and_a_freeze_wins() {
    let windows = [("0 23 * * *", "2h", false), ("30 0 * * *", "2h", false), ("0 0 0 2 1 ? 2027", "30m", true)];
    let windows = windows.map(|(line, length, deny)| window(line, length, "", deny).unwrap());
    for (time, phase, until, opens_at) in [
        ("01T22:59", Phase::Closed, "01T23:00", Some("01T23:00")),
        ("01T23:00", Phase::Open, "02T00:00", None),
        ("02T00:10", Phase::Frozen, "02T00:30", Some("02T00:30")),
        ("02T00:45", Phase::Open, "02T02:30", None),
        ("02T02:30", Phase::Closed, "02T23:00", Some("02T23:00")),
        ("03T00:10", Phase::Open, "03T01:00", None),
    ] {
        let day = |time| at(&format!("2027-01-{time}"));
        assert_eq!(
            opening(&windows, day(time)),
            Opening { phase, until: Some(day(until)), opens_at: opens_at.map(day) },
            "{time}"
        );
    }
    assert_eq!(opening(&[], at("2027-01-01T00:00")), Opening::default());
}

#[test]
fn windows_that_overlap_themselves_count_as_one() {
    let window = window("0,20,40 2 * * *", "30m", "", false).unwrap();
    assert_eq!(window.open_until(at("2027-01-01T02:05")), Some(at("2027-01-01T03:10")));
}
