//! Geo points: their encoding as one column value (32 bits a coordinate), distances, and bounding
//! box and circle tests.

use serde::{Deserialize, Serialize};

const LAT_STEP: f64 = 180.0 / (1u64 << 32) as f64;
const LON_STEP: f64 = 360.0 / (1u64 << 32) as f64;
/// Widens the box around a circle by far more than any rounding error.
const MARGIN_DEGREES: f64 = 1e-5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub lat: f64,
    pub lon: f64,
}

impl Point {
    /// Rounds down, to about a centimetre.
    pub fn encode(self) -> u64 {
        let lat = (self.lat / LAT_STEP).floor() as i32;
        let lon = (self.lon / LON_STEP).floor() as i32;
        u64::from(lat as u32) << 32 | u64::from(lon as u32)
    }

    pub fn decode(encoded: u64) -> Self {
        let (lat, lon) = halves(encoded);
        Self { lat: f64::from(lat) * LAT_STEP, lon: f64::from(lon) * LON_STEP }
    }

    /// The great-circle distance.
    pub fn meters_to(self, other: Self) -> f64 {
        sakuin_units::great_circle_meters((self.lat, self.lon), (other.lat, other.lon))
    }

    pub fn plane_meters_to(self, other: Self) -> f64 {
        sakuin_units::plane_meters((self.lat, self.lon), (other.lat, other.lon))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Area {
    /// It crosses the date line if its left edge is east of its right edge.
    Box {
        top_left: Point,
        bottom_right: Point,
    },
    Circle {
        center: Point,
        meters: f64,
    },
}

impl Area {
    pub fn contains(&self, encoded: u64) -> bool {
        match *self {
            Self::Circle { center, meters } => center.meters_to(Point::decode(encoded)) <= meters,
            Self::Box { .. } => self.bounds().contains(encoded),
        }
    }

    pub fn bounds(&self) -> Bounds {
        match *self {
            Self::Box { top_left, bottom_right } => Bounds::between(top_left, bottom_right),
            Self::Circle { center, meters } => {
                let per_degree = sakuin_units::great_circle_meters((0.0, 0.0), (0.0, 1.0));
                let radius = meters / per_degree + MARGIN_DEGREES;
                let sine = radius.to_radians().sin() / center.lat.to_radians().cos();
                let (west, east) = match center.lat.abs() + radius < 89.0 {
                    true => {
                        let reach = sine.asin().to_degrees() + MARGIN_DEGREES;
                        let wrap = |lon: f64| (lon + 180.0).rem_euclid(360.0) - 180.0;
                        (wrap(center.lon - reach), wrap(center.lon + reach))
                    }
                    false => (-180.0, 180.0),
                };
                let (north, south) = (center.lat + radius, center.lat - radius);
                Bounds::between(Point { lat: north, lon: west }, Point { lat: south, lon: east })
            }
        }
    }
}

/// A box whose edges are rounded as points are, so that a point on an edge is inside. It crosses the
/// date line if its west is above its east.
#[derive(Clone, Copy)]
pub struct Bounds {
    north: i32,
    south: i32,
    west: i32,
    east: i32,
}

impl Bounds {
    fn between(top_left: Point, bottom_right: Point) -> Self {
        let ((north, west), (south, east)) =
            (halves(top_left.encode()), halves(bottom_right.encode()));
        Self { north, south, west, east }
    }

    pub fn around(points: &[Point]) -> Self {
        let mut top_left = Point { lat: -90.0, lon: 180.0 };
        let mut bottom_right = Point { lat: 90.0, lon: -180.0 };
        for &Point { lat, lon } in points {
            top_left = Point { lat: top_left.lat.max(lat), lon: top_left.lon.min(lon) };
            bottom_right = Point { lat: bottom_right.lat.min(lat), lon: bottom_right.lon.max(lon) };
        }
        Self::between(top_left, bottom_right)
    }

    #[inline]
    pub fn contains(&self, encoded: u64) -> bool {
        let (lat, lon) = halves(encoded);
        let is_across =
            lon.wrapping_sub(self.west) as u32 <= self.east.wrapping_sub(self.west) as u32;
        is_across & (self.south <= lat) & (lat <= self.north)
    }

    /// The encoded points of its latitudes, as ascending inclusive ranges. Southern ones sort last.
    pub fn encoded_ranges(&self) -> Vec<(u64, u64)> {
        let bands = [(self.south.max(0), self.north), (self.south, self.north.min(-1))];
        let first = |lat: i32| u64::from(lat as u32) << 32;
        let bands = bands.into_iter().filter(|(south, north)| south <= north);
        bands.map(|(south, north)| (first(south), first(north) | u64::from(u32::MAX))).collect()
    }
}

#[inline]
fn halves(encoded: u64) -> (i32, i32) {
    ((encoded >> 32) as i32, encoded as i32)
}

/// Whether the point is on an edge, or a line from it to the east crosses an odd number of edges.
pub fn polygon_contains(corners: &[Point], point: Point) -> bool {
    let mut is_inside = false;
    for (from, to) in corners.iter().zip(corners.iter().cycle().skip(1)) {
        let side = (to.lon - from.lon) * (point.lat - from.lat)
            - (to.lat - from.lat) * (point.lon - from.lon);
        let is_between = |at: f64, from: f64, to: f64| (from.min(to)..=from.max(to)).contains(&at);
        if side == 0.0
            && is_between(point.lat, from.lat, to.lat)
            && is_between(point.lon, from.lon, to.lon)
        {
            return true;
        }
        let spans_latitude = (from.lat > point.lat) != (to.lat > point.lat);
        is_inside ^= spans_latitude && (side > 0.0) == (to.lat > from.lat);
    }
    is_inside
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_degree_of_the_equator_is_111_kilometres() {
        let meters = Point { lat: 0.0, lon: 0.0 }.meters_to(Point { lat: 0.0, lon: 1.0 });
        assert_eq!(meters.round(), 111_195.0);
    }

    #[test]
    fn the_bounds_of_a_circle_hold_all_of_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut near = |at: Point, degrees: f64| {
                let lat = (at.lat + (random.f64() * 2.0 - 1.0) * degrees).clamp(-90.0, 90.0);
                let lon = at.lon + (random.f64() * 2.0 - 1.0) * degrees;
                Point { lat, lon: (lon + 180.0).rem_euclid(360.0) - 180.0 }
            };
            let center = near(Point { lat: 0.0, lon: 0.0 }, 90.0);
            let center = Point { lon: center.lon * 2.0, ..center };
            let degrees = 10f64.powf(center.lon.rem_euclid(8.0) - 5.5);
            let point = near(center, degrees).encode();
            let bounds =
                Area::Circle { center, meters: center.meters_to(Point::decode(point)) }.bounds();
            assert!(bounds.contains(point), "{center:?} {:?}", Point::decode(point));
            assert!(
                bounds.encoded_ranges().iter().any(|(min, max)| (*min..=*max).contains(&point))
            );
        }
    }

    #[test]
    fn a_box_may_cross_the_date_line() {
        let area = Area::Box {
            top_left: Point { lat: 10.0, lon: 170.0 },
            bottom_right: Point { lat: -10.0, lon: -170.0 },
        };
        let inside = |lon| area.contains(Point { lat: -10.0, lon }.encode());
        assert_eq!([170.0, 180.0, -175.0, 0.0].map(inside), [true, true, true, false]);
    }
}
