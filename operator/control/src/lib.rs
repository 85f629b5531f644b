//! The operator's decision logic: shard placement, scaling, rolling restarts, reshards and index
//! lifecycle. It is pure, with no I/O and no clock.
//!
//! [`plan`] reads the objects of a namespace and returns at most one write for each. A longer
//! operation is a series of such steps, so it can be interrupted anywhere and resumed.

mod action;
mod adoption;
mod advice;
mod assignment;
mod availability;
mod binding;
mod definition;
mod disruption;
mod dormancy;
mod health;
mod map_status;
pub mod placement;
mod pool;
mod presence;
mod reshard;
mod restore;
mod retention;
mod review;
mod scaling;
mod series;
mod space;
mod status;
mod takeover;
mod version;
mod world;

pub use action::{Action, BackupKind, Plan, Step, Subject};
pub use definition::{check_edit, check_spec};
pub use presence::Presence;
pub use review::{add_templates, share_a_cluster};
pub use world::Objects;

use crate::{binding::Binding, world::World};

/// Decides the next writes for a namespace.
pub fn plan(objects: &Objects<'_>, presence: &Presence) -> Plan {
    let world = World::new(objects, presence);
    let mut actions = review::all(&world);
    let mut to_place = Vec::new();
    for index in &objects.indices {
        match binding::bind(&world, index) {
            Binding::Pending(action) => actions.extend(action.map(|boxed| *boxed)),
            Binding::New(placed) => to_place.push(placed),
            Binding::Serving(placed) => {
                actions.extend(health::report(&world, &placed));
                to_place.push(placed);
            }
        }
    }
    let mut plan = Plan { actions, due_at: None };
    for cluster in &objects.clusters {
        let name = world::name(&cluster.metadata);
        let indices: Vec<_> = to_place.iter().filter(|it| it.map.spec.cluster == name).collect();
        plan.actions.extend(assignment::assign(&world, cluster, &indices));
        plan.actions.extend(pool::report(&world, cluster, &indices));
        plan.wake_at(pool::starting_until(&world, cluster));
        series::tend(&world, cluster, &indices, &mut plan);
    }
    plan.actions.extend(objects.maps.iter().filter_map(|map| retention::tend(&world, map)));
    plan.actions.extend(objects.maps.iter().filter_map(|map| dormancy::tend(&world, map)));
    plan.actions.extend(objects.maps.iter().filter_map(|map| map_status::report(&world, map)));
    plan.one_write_each()
}
