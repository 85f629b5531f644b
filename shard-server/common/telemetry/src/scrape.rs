//! Builds the reply to a Prometheus scrape, from counters that are kept elsewhere.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::registry::Registry;

use crate::{BOUNDS_MICROS, Distribution};

/// Values are `'static` so that no name from a client or a manifest can become a label, which is
/// what bounds the number of series.
type Label = (&'static str, &'static str);

/// The metrics of one scrape.
#[derive(Debug, Default)]
pub struct Scrape(Vec<Family>);

/// The series of one metric.
#[derive(Debug)]
pub struct Family {
    name: &'static str,
    help: &'static str,
    kind: MetricType,
    series: Vec<(Vec<Label>, Sample)>,
}

#[derive(Debug)]
enum Sample {
    Number(f64),
    Durations(Distribution),
}

impl Scrape {
    pub const CONTENT_TYPE: &str = prometheus_text::CONTENT_TYPE;

    pub fn gauge(&mut self, name: &'static str, help: &'static str) -> &mut Family {
        self.family(name, help, MetricType::Gauge)
    }

    /// `_total` is added to the name.
    pub fn counter(&mut self, name: &'static str, help: &'static str) -> &mut Family {
        self.family(name, help, MetricType::Counter)
    }

    pub fn histogram(&mut self, name: &'static str, help: &'static str) -> &mut Family {
        self.family(name, help, MetricType::Histogram)
    }

    fn family(&mut self, name: &'static str, help: &'static str, kind: MetricType) -> &mut Family {
        self.0.push_mut(Family { name, help, kind, series: Vec::new() })
    }

    pub fn into_text(self) -> Result<String, fmt::Error> {
        let (mut registry, mut text) = (Registry::default(), String::new());
        registry.register_collector(Box::new(self));
        prometheus_text::encode(&mut text, &registry).map(|()| text)
    }
}

impl Family {
    pub fn count(&mut self, labels: &[Label], count: u64) -> &mut Self {
        self.number(labels, count as f64)
    }

    pub fn number(&mut self, labels: &[Label], number: f64) -> &mut Self {
        self.series.push((labels.into(), Sample::Number(number)));
        self
    }

    pub fn durations(&mut self, labels: &[Label], durations: Distribution) -> &mut Self {
        self.series.push((labels.into(), Sample::Durations(durations)));
        self
    }
}

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let seconds = |micros: u64| micros as f64 / 1e6;
        for Family { name, help, kind, series } in &self.0 {
            let mut family = encoder.encode_descriptor(name, help, None, *kind)?;
            for (labels, sample) in series {
                let mut out = family.encode_family(labels)?;
                match (sample, kind) {
                    (Sample::Number(number), MetricType::Counter) => {
                        ConstCounter::new(*number).encode(out)?;
                    }
                    (Sample::Number(number), _) => out.encode_gauge(number)?,
                    (Sample::Durations(Distribution { buckets, sum_micros }), _) => {
                        let bounds = BOUNDS_MICROS.map(seconds).into_iter();
                        let bounded: Vec<_> = bounds.zip(buckets.iter().copied()).collect();
                        let (sum, count) = (seconds(*sum_micros), buckets.iter().sum());
                        out.encode_histogram::<Vec<Label>>(sum, count, &bounded, None)?;
                    }
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::Histogram;

    #[test]
    fn a_bucket_includes_its_bound_and_the_last_takes_the_rest() {
        let histogram = Histogram::default();
        for micros in [100, 101, 99_999_799] {
            histogram.observe(Duration::from_micros(micros));
        }
        let mut scrape = Scrape::default();
        scrape.histogram("wait_seconds", "Waits.").durations(&[("at", "door")], histogram.read());
        scrape.counter("knocks", "Knocks.").count(&[], 2);
        let text = scrape.into_text().unwrap();
        for line in [
            r#"wait_seconds_bucket{at="door",le="0.0001"} 1"#,
            r#"wait_seconds_bucket{at="door",le="0.00025"} 2"#,
            r#"wait_seconds_bucket{at="door",le="30"} 2"#,
            r#"wait_seconds_bucket{at="door",le="+Inf"} 3"#,
            r#"wait_seconds_sum{at="door"} 100.0"#,
            "knocks_total 2.0",
        ] {
            assert!(text.lines().any(|it| it == line), "no {line} in {text}");
        }
    }
}
