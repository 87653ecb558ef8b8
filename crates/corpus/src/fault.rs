//! The codes of the load faults and the doubts that have a check of their own.

pub const MALFORMED_REF: &str = "malformed-ref";
pub const UNRESOLVED_REF: &str = "unresolved-ref";
pub const REF_BODY_CONFLICT: &str = "ref-body-conflict";
pub const FRONTMATTER_MISSING: &str = "frontmatter-missing";
pub const VERSION_MISSING: &str = "version-missing";
pub const ARTIFACT_NAME: &str = "artifact-name";
pub const MISPLACED_KEY: &str = "misplaced-key";
pub const NEAR_MISS: &str = "near-miss";
pub const REFERENCE_IN_COMMAND: &str = "reference-in-command";
pub const TESTED_WHOLE: &str = "tested-whole";
pub const CUT_BY_COMMENT: &str = "cut-by-comment";
