//! Authorization: the privilege that each route requires of its caller.

use std::sync::Arc;

use sakuin_dsl::Result;
use sakuin_state::{Authorization, Caller, Right};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Privilege {
    /// No credentials. Only for routes that reveal nothing about the cluster, such as health
    /// probes.
    Anonymous,
    /// Any credentials.
    Authenticated,
    /// `Monitor`, `Read`, `Write` and `Manage` are checked on each index that the request names,
    /// when the name is resolved. Wildcards and listings skip the indices for which the caller
    /// lacks the right.
    Monitor,
    Read,
    Write,
    Manage,
    /// Any right over `*`: for nodes, templates and whatever else belongs to no index.
    MonitorCluster,
    /// `manage` over `*`.
    ManageCluster,
    /// Every right over `*`: for what can move documents out of the cluster or into it.
    Admin,
}

impl Privilege {
    /// Checks the cluster-wide privileges. The result carries the right to check on each index
    /// later.
    pub(crate) fn authorization(self, caller: Arc<Caller>) -> Result<Authorization> {
        match self {
            Self::MonitorCluster => caller.require_cluster_wide(Right::Monitor)?,
            Self::ManageCluster => caller.require_cluster_wide(Right::Manage)?,
            Self::Admin => caller.require_admin()?,
            _ => {}
        }
        let right = match self {
            Self::Anonymous | Self::Authenticated | Self::Monitor | Self::MonitorCluster => {
                Right::Monitor
            }
            Self::Read => Right::Read,
            Self::Write => Right::Write,
            Self::Manage | Self::ManageCluster | Self::Admin => Right::Manage,
        };
        Ok(Authorization { caller, right })
    }
}
