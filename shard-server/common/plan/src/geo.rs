//! Geo points: their encoding as one column value (32 bits a coordinate), distances, and bounding
//! box and circle tests.

use serde::{Deserialize, Serialize};

const LAT_STEP: f64 = 180.0 / (1u64 << 32) as f64;
const LON_STEP: f64 = 360.0 / (1u64 << 32) as f64;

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
        let (lat, lon) = ((encoded >> 32) as i32, encoded as i32);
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
        let point = Point::decode(encoded);
        match *self {
            Self::Circle { center, meters } => center.meters_to(point) <= meters,
            Self::Box { top_left, bottom_right } => {
                // Edges are rounded as points are, so a point on an edge is inside.
                let top_left = Point::decode(top_left.encode());
                let bottom_right = Point::decode(bottom_right.encode());
                let (east, west) = (point.lon >= top_left.lon, point.lon <= bottom_right.lon);
                let crosses = top_left.lon > bottom_right.lon;
                (bottom_right.lat..=top_left.lat).contains(&point.lat)
                    && if crosses { east || west } else { east && west }
            }
        }
    }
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
    fn a_box_may_cross_the_date_line() {
        let area = Area::Box {
            top_left: Point { lat: 10.0, lon: 170.0 },
            bottom_right: Point { lat: -10.0, lon: -170.0 },
        };
        let inside = |lon| area.contains(Point { lat: -10.0, lon }.encode());
        assert_eq!([170.0, 180.0, -175.0, 0.0].map(inside), [true, true, true, false]);
    }
}
