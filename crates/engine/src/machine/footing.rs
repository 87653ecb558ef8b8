//! Where in its repository a run is.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Footing {
    pub began: Whereabouts,
    /// As of an agent's latest call. The commit is looked at only when an agent returns to the run.
    pub latest: Whereabouts,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Whereabouts {
    /// The real path of the project, in the main checkout or a worktree.
    pub checkout: String,
    pub branch: Option<String>,
    pub commit: Option<String>,
}
