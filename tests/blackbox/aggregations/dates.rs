//! Tests of `date_histogram` and `auto_date_histogram`.

use serde_json::json;

use super::{counts, index, run, sales};

#[test]
fn calendar_intervals_have_empty_buckets_and_an_offset() {
    let months = json!({"field": "day", "calendar_interval": "month", "format": "MM-dd"});
    let expected = json!([["01-01", 2], ["02-01", 1], ["03-01", 0], ["04-01", 2]]);
    assert_eq!(counts(&run(sales(), json!({"date_histogram": months}))), expected);
    let quarters = json!({
        "field": "day", "calendar_interval": "1q", "offset": "+10d", "format": "yyyy-MM-dd",
        "extended_bounds": {"max": "2024-07-01"},
    });
    let expected =
        json!([["2023-10-11", 1], ["2024-01-11", 3], ["2024-04-11", 1], ["2024-07-11", 0]]);
    assert_eq!(counts(&run(sales(), json!({"date_histogram": quarters}))), expected);
}

#[test]
fn days_and_hours_follow_daylight_saving_time() {
    // Every hour for 49 hours, from midnight on the day before Berlin's clocks went back.
    let hours = (0..49).map(|hour| json!({"at": 1_729_893_600_000u64 + hour * 3_600_000}));
    index("aggs-clocks", json!({"at": {"type": "date"}}), hours);
    let days = json!({"field": "at", "calendar_interval": "day", "time_zone": "Europe/Berlin"});
    let expected =
        json!([["2024-10-26T00:00:00.000+02:00", 24], ["2024-10-27T00:00:00.000+02:00", 25]]);
    assert_eq!(counts(&run("aggs-clocks", json!({"date_histogram": days}))), expected);
    let hours = json!({
        "field": "at", "fixed_interval": "1h", "time_zone": "Europe/Berlin", "format": "HHxx",
        "hard_bounds": {"min": 1_729_987_200_000u64, "max": 1_729_998_000_000u64},
    });
    let expected = json!([["02+0200", 1], ["02+0100", 1], ["03+0100", 1]]);
    assert_eq!(counts(&run("aggs-clocks", json!({"date_histogram": hours}))), expected);
}

#[test]
fn nanoseconds_and_dates_before_1970_fall_in_their_days() {
    index(
        "aggs-when-millis",
        json!({"at": {"type": "date"}}),
        [json!({"at": "1969-12-31T23:59:59Z"})],
    );
    index(
        "aggs-when-nanos",
        json!({"at": {"type": "date_nanos"}}),
        [json!({"at": "1970-01-01T00:00:00.000000001Z"})],
    );
    let days =
        json!({"date_histogram": {"field": "at", "fixed_interval": "1d", "format": "yyyy-MM-dd"}});
    assert_eq!(counts(&run("aggs-when-*", days)), json!([["1969-12-31", 1], ["1970-01-01", 1]]));
}

#[test]
fn an_automatic_interval_is_the_finest_that_fits() {
    let auto = run(
        sales(),
        json!({"auto_date_histogram": {"field": "day", "buckets": 3, "format": "MM"}}),
    );
    assert_eq!((&auto["interval"], counts(&auto)), (&json!("3M"), json!([["01", 3], ["04", 2]])));
}

#[test]
fn interval_is_a_calendar_unit_or_else_a_fixed_time() {
    for (meant, interval) in [("calendar_interval", "1M"), ("fixed_interval", "45d")] {
        let buckets =
            |key: &str| run(sales(), json!({"date_histogram": {"field": "day", key: interval}}));
        assert_eq!(buckets("interval"), buckets(meant));
    }
}
