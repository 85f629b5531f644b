//! The functions of `script_score`: saturation, sigmoid, decay and random scores.

use std::hash::BuildHasher;

use sakuin_datetime::NANOS_PER_MILLI;
use sakuin_units::great_circle_meters;

use super::{Found, document, math};
use crate::interpreter::Machine;
use crate::{Date, Error, Object, Result, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Curve {
    Linear,
    Exponential,
    Gauss,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Origin {
    Number(f64),
    Millis(i64),
    Point(f64, f64),
}

/// A decay function with every argument but the document's value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Decay {
    pub origin: Origin,
    curve: Curve,
    offset: f64,
    scaling: f64,
}

/// What a name such as `decayDateGauss` measures, and its curve.
fn decay_kind(name: &str) -> Option<(&str, Curve)> {
    let curves = [("Linear", Curve::Linear), ("Exp", Curve::Exponential), ("Gauss", Curve::Gauss)];
    let rest = name.strip_prefix("decay")?;
    let kind =
        curves.into_iter().find_map(|(suffix, curve)| Some((rest.strip_suffix(suffix)?, curve)));
    kind.filter(|(measure, _)| matches!(*measure, "Numeric" | "Date" | "Geo"))
}

pub fn is_score_function(name: &str) -> bool {
    matches!(name, "saturation" | "sigmoid" | "randomScore") || decay_kind(name).is_some()
}

impl Decay {
    /// `None` if it is no decay function, or has the wrong number of arguments.
    pub fn new(name: &str, args: &[Value]) -> Result<Option<Self>> {
        let (Some((measure, curve)), [origin, scale, offset, decay]) = (decay_kind(name), args)
        else {
            return Ok(None);
        };
        let invalid = |text: &str| {
            Error::illegal_argument(format_args!("failed to parse [{text}] in [{name}]"))
        };
        let length = |value: &Value| match measure {
            "Numeric" => value.double(),
            "Geo" => sakuin_units::parse_meters(value.text()?)
                .ok_or_else(|| invalid(value.text().map_or("", |it| it))),
            _ => sakuin_units::parse_duration(name, value.text()?)
                .map(|it| it.as_millis() as f64)
                .map_err(Error::illegal_argument),
        };
        let origin = match measure {
            "Numeric" => Origin::Number(origin.double()?),
            "Date" => {
                let text = origin.text()?;
                let millis =
                    Date::parse_iso(text).map(|(date, _)| (date.nanos / NANOS_PER_MILLI) as i64);
                Origin::Millis(millis.or_else(|| text.parse().ok()).ok_or_else(|| invalid(text))?)
            }
            _ => {
                let text = origin.text()?;
                let parts = text
                    .split_once(',')
                    .and_then(|(lat, lon)| lat.trim().parse().ok().zip(lon.trim().parse().ok()));
                parts.map(|(lat, lon)| Origin::Point(lat, lon)).ok_or_else(|| invalid(text))?
            }
        };
        let (scale, decay) = (length(scale)?, decay.double()?);
        let scaling = match curve {
            Curve::Linear => scale / (1.0 - decay),
            Curve::Exponential => decay.ln() / scale,
            Curve::Gauss => 0.5 * scale * scale / decay.ln(),
        };
        Ok(Some(Self { origin, curve, offset: length(offset)?, scaling }))
    }

    /// The score at a distance from the origin.
    #[inline]
    pub fn at(&self, distance: f64) -> f64 {
        let beyond = math::max(0.0, distance - self.offset);
        match self.curve {
            Curve::Linear => math::max(0.0, (self.scaling - beyond) / self.scaling),
            Curve::Exponential => (self.scaling * beyond).exp(),
            Curve::Gauss => (0.5 * beyond * beyond / self.scaling).exp(),
        }
    }

    fn distance(&self, value: &Value) -> Result<f64> {
        Ok(match (self.origin, value.as_object()) {
            (Origin::Number(origin), _) => (value.double()? - origin).abs(),
            (Origin::Point(lat, lon), _) => {
                great_circle_meters((lat, lon), document::point(value)?)
            }
            (Origin::Millis(origin), Some(Object::Date(date))) => {
                date.millis().abs_diff(origin) as f64
            }
            (Origin::Millis(_), _) => return Err(value.cannot_be("ZonedDateTime")),
        })
    }
}

#[inline]
pub fn saturation(value: f64, pivot: f64) -> f64 {
    value / (pivot + value)
}

pub fn function(m: &mut Machine, name: &str, args: &[Value]) -> Found {
    Ok(Some(Value::Double(match (name, args) {
        ("saturation", [value, pivot]) => saturation(value.double()?, pivot.double()?),
        ("sigmoid", [value, pivot, exponent]) => {
            let raised =
                |base: &Value| Result::<_>::Ok(math::pow(base.double()?, exponent.double()?));
            saturation(raised(value)?, raised(pivot)?)
        }
        ("randomScore", [_]) => rand::random::<f32>().into(),
        ("randomScore", [seed, field]) => {
            let values =
                m.doc_values(field.text()?, crate::ListKind::DocValues)?.to_text(m.heap)?;
            let hash =
                foldhash::quality::FixedState::with_seed(seed.long()? as u64).hash_one(values);
            fastrand::Rng::with_seed(hash).f32().into()
        }
        (_, [fixed @ .., value]) if let Some(decay) = Decay::new(name, fixed)? => {
            m.heap.step(50)?;
            decay.at(decay.distance(value)?)
        }
        _ => return Ok(None),
    })))
}
