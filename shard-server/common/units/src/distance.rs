//! Distances: their units, and the distance between two points on the Earth.

const EARTH_RADIUS_METERS: f64 = 6_371_008.771_4;

const UNITS: [(&[&str], f64); 9] = [
    (&["m", "meters", ""], 1.0),
    (&["km", "kilometers"], 1000.0),
    (&["cm", "centimeters"], 0.01),
    (&["mm", "millimeters"], 0.001),
    (&["mi", "miles"], 1609.344),
    (&["yd", "yards"], 0.9144),
    (&["ft", "feet"], 0.3048),
    (&["in", "inch"], 0.0254),
    (&["NM", "nmi", "nauticalmiles"], 1852.0),
];

pub fn unit_meters(name: &str) -> Option<f64> {
    UNITS.iter().find(|(names, _)| names.contains(&name)).map(|(_, meters)| *meters)
}

/// Reads a distance such as `12km`. A bare number is in meters.
pub fn parse_meters(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    Some(number.trim().parse::<f64>().ok()? * unit_meters(&text[number.len()..])?)
}

/// Each point is a latitude and a longitude, in degrees.
#[inline]
pub fn great_circle_meters(from: (f64, f64), to: (f64, f64)) -> f64 {
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let parallels = from.0.to_radians().cos() * to.0.to_radians().cos();
    let angle = haversine(to.0 - from.0) + parallels * haversine(to.1 - from.1);
    2.0 * EARTH_RADIUS_METERS * angle.sqrt().min(1.0).asin()
}

/// The distance on a flat map, which is close only for points near each other.
#[inline]
pub fn plane_meters(from: (f64, f64), to: (f64, f64)) -> f64 {
    let east = (to.1 - from.1) * from.0.midpoint(to.0).to_radians().cos();
    EARTH_RADIUS_METERS * east.hypot(to.0 - from.0).to_radians()
}
