//! The `geo_distance` and `geo_bounding_box` queries: match geo points within a circle or a box.

use sakuin_plan::Plan;
use sakuin_plan::geo::Area;
use serde_json::json;

use super::{GeoOptions, meters, read_geo_options};
use crate::json::{self, Object};
use crate::mapping::{FieldKind, geohash_cell, unchecked_geo_point};
use crate::query::{Context, QueryKind, choice, remaining_field};
use crate::{Error, Result};

#[derive(Debug)]
pub struct GeoAreaQuery {
    field: String,
    area: Area,
    ignore_unmapped: bool,
}

impl GeoAreaQuery {
    pub fn parse_circle(args: &mut Object) -> Result<Self> {
        let meters = meters("distance", args.required("distance")?)?;
        if meters <= 0.0 {
            return Err(Error::illegal_argument("distance must be greater than zero"));
        }
        // Only validated: Elasticsearch also uses the arc distance for both values.
        choice(args, "distance_type", &[("arc", ()), ("plane", ())])?;
        let GeoOptions { ignore_unmapped, point } = read_geo_options(args)?;
        let (field, center) = remaining_field("geo_distance", args)?;
        let area = Area::Circle { center: point(center)?, meters };
        Ok(Self { field: field.to_owned(), area, ignore_unmapped })
    }

    pub fn parse_box(args: &mut Object) -> Result<Self> {
        let GeoOptions { ignore_unmapped, point } = read_geo_options(args)?;
        let (field, corners) = remaining_field("geo_bounding_box", args)?;
        let mut corners = Object::new("geo_bounding_box", corners)?;
        let [Some(top), Some(left), Some(bottom), Some(right)] = read_edges(&mut corners)? else {
            return Err(Error::parse("failed to parse bounding box: it needs all four edges"));
        };
        corners.finish()?;

        let corner = |lat, lon| point(&json!({"lat": lat, "lon": lon}));
        let (mut top_left, mut bottom_right) = (corner(top, left)?, corner(bottom, right)?);
        // A latitude past a pole wraps around, so the corners are compared both before and after
        // wrapping.
        if top < bottom || top_left.lat < bottom_right.lat {
            return Err(Error::illegal_argument(format!(
                "top is below bottom corner: {top} vs. {bottom}"
            )));
        }
        if spans_all_longitudes(left, right) {
            (top_left.lon, bottom_right.lon) = (-180.0, 180.0);
        }
        let area = Area::Box { top_left, bottom_right };
        Ok(Self { field: field.to_owned(), area, ignore_unmapped })
    }
}

/// Whether the longitudes are a multiple of 360 degrees apart. Wrapping them would give a box of no
/// width.
fn spans_all_longitudes(left: f64, right: f64) -> bool {
    let turns = (right - left) / 360.0;
    turns > 0.5 && (turns - turns.round()).abs() < 1e-12
}

/// The top, left, bottom and right edges, from any of the ways to write a box.
fn read_edges(args: &mut Object) -> Result<[Option<f64>; 4]> {
    if let Some(wkt) = args.string("wkt")? {
        let inside = wkt.trim().to_ascii_uppercase();
        let inside = inside.strip_prefix("BBOX").unwrap_or_default().trim_matches([' ', '(', ')']);
        let numbers = inside.split(',').map(|number| json::float("wkt", &number.into()));
        return match numbers.collect::<Result<Vec<_>>>()?[..] {
            [left, right, top, bottom] => Ok([top, left, bottom, right].map(Some)),
            _ => Err(Error::parse(format!("failed to parse WKT bounding box [{wkt}]"))),
        };
    }
    let mut edges =
        [args.float("top")?, args.float("left")?, args.float("bottom")?, args.float("right")?];
    for (key, row, column) in
        [("top_left", 0, 1), ("top_right", 0, 3), ("bottom_left", 2, 1), ("bottom_right", 2, 3)]
    {
        let Some(corner) = args.get(key) else { continue };
        // For a geohash, use the corresponding corner of its cell.
        let [south_west, north_east] = match corner.as_str().map(geohash_cell) {
            Some(Ok(cell)) => cell,
            _ => [unchecked_geo_point(corner)?; 2],
        };
        edges[row] = Some(if row == 0 { north_east.lat } else { south_west.lat });
        edges[column] = Some(if column == 1 { south_west.lon } else { north_east.lon });
    }
    Ok(edges)
}

impl QueryKind for GeoAreaQuery {
    fn lower(&self, cx: &mut Context) -> Result<Plan> {
        let name = &self.field;
        match cx.field(name) {
            Some(field) if matches!(field.kind, FieldKind::GeoPoint) => {
                Ok(Plan::GeoWithin { field: field.name.clone(), area: self.area })
            }
            Some(_) => Err(Error::query_shard(format!("field [{name}] is not a geo_point field"))),
            None if self.ignore_unmapped => Ok(Plan::MatchNone),
            None => Err(Error::query_shard(format!("failed to find geo field [{name}]"))),
        }
    }
}
