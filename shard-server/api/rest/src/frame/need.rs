//! What a route needs of its caller. Every route names one of these.

use std::sync::Arc;

use sakuin_dsl::Result;
use sakuin_state::{Caller, Permit, Right};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// No credentials. Only for what says nothing of the cluster, such as a probe.
    Nothing,
    /// Any credentials.
    Login,
    /// These four are checked on each index that the request names, when the node resolves the
    /// name. Wildcards and listings leave out the indices without the right.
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

impl Need {
    /// Checks what can be checked before any name is known.
    pub(super) fn permit(self, caller: Arc<Caller>) -> Result<Permit> {
        match self {
            Self::MonitorCluster => caller.require_everywhere(Right::Monitor)?,
            Self::ManageCluster => caller.require_everywhere(Right::Manage)?,
            Self::Admin => caller.require_admin()?,
            _ => {}
        }
        let right = match self {
            Self::Nothing | Self::Login | Self::Monitor | Self::MonitorCluster => Right::Monitor,
            Self::Read => Right::Read,
            Self::Write => Right::Write,
            Self::Manage | Self::ManageCluster | Self::Admin => Right::Manage,
        };
        Ok(Permit { caller, right })
    }
}
