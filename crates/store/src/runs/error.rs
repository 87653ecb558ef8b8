use crate::deadline::GaveUp;
use crate::folder::FolderError;
use crate::journal::JournalError;
use crate::key::KeyError;
use crate::layout::LayoutError;
use crate::legacy::LegacyError;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// It names no tool, since the store does not know which are offered.
    #[error(
        "No session {index} in the journal or under {roots}.{hint} `workflow-server runs list` shows those there are."
    )]
    Unknown { index: String, roots: String, hint: String },
    #[error(
        "Run {run} had ended, and was pruned from the journal. If its planning folder is still there, \
         `workflow-server runs reseal {run}` brings it back from that. Start new work in another folder."
    )]
    Pruned { run: String },
    #[error("Run {run} was kept: its session.json is behind, and cannot be written. Make its folder writable.")]
    Unmirrored { run: String },
    #[error(
        "The seal of session.json in {folder} does not match: the file was edited, or sealed with another key. \
         It was left untouched. Restore it, or to accept it as it stands run `workflow-server runs reseal {folder}`.{}",
        if *is_in_journal { " Or delete it, and it is written again from the journal." } else { "" }
    )]
    BadSeal { folder: String, is_in_journal: bool },
    #[error(
        "session.json or its seal in {folder} has git's conflict markers. Two histories cannot be merged, so take one \
         side of both: in that folder, run `git checkout --ours -- session.json .session-token`, or the same with \
         `--theirs`. Neither undoes anything that the journal has."
    )]
    Conflicted { folder: String },
    #[error(
        "session.json in {folder} lacks some of what run {run} has done, so accepting it would undo that. Nothing was \
         changed. To keep the run as it is, delete that file, and it is written again. To go on from the file, add --force."
    )]
    WouldGoBack { folder: String, run: String },
    #[error("session.json in {folder} is not a valid session, and was left untouched: {reason}")]
    BadShape { folder: String, reason: String },
    #[error(
        "Session {index} is in more than one folder: {folders}. Keep one, and move the others out of the planning root."
    )]
    Ambiguous { index: String, folders: String },
    #[error("The folder {folder} holds another session now. Call again.")]
    Occupied { folder: String },
    #[error(
        "The journal of run {run} was changed outside workflow-server, or signed with an earlier key: {fault}. \
         Restore the database from a backup, or go on from the run's session.json with `workflow-server runs reseal FOLDER`."
    )]
    Tampered { run: String, fault: String },
    #[error(
        "Run {run} is stored in format {found}, newer than the {known} that this workflow-server knows. Upgrade it; nothing was changed."
    )]
    Newer { run: String, found: u32, known: u32 },
    #[error(
        "A newer workflow-server wrote {what}, and this one cannot read it ({reason}). Upgrade it; nothing was changed."
    )]
    NewerContent { what: String, reason: String },
    #[error("Nothing was recorded, since it could not be read back: {0}.")]
    Unstorable(String),
    #[error(
        "The journal was written with a different signing key ({theirs}; this server's is {ours}). \
         Give this server the same `secret` file, through WORKFLOW_SERVER_KEY_DIR. If that is lost for good, run \
         `workflow-server runs reseal FOLDER` on each planning folder (with PostgreSQL, in a new database)."
    )]
    WrongKey { ours: String, theirs: String },
    #[error(
        "The journal holds runs, and this server has no signing key. \
         Give it the `secret` file that signed them, through WORKFLOW_SERVER_KEY_DIR."
    )]
    NoKey,
    #[error("The other store has a run {0} already. Nothing was changed.")]
    AlreadyThere(String),
    #[error("Another call is waiting for the journal or the run's folder: {0}.")]
    Behind(#[from] GaveUp),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error(transparent)]
    Folder(#[from] FolderError),
    #[error(transparent)]
    Layout(#[from] LayoutError),
    #[error(transparent)]
    Legacy(#[from] LegacyError),
    #[error(transparent)]
    Key(#[from] KeyError),
}

/// Where the cause of an error lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    /// The call was wrong, and another call can succeed.
    Caller,
    /// A planning folder holds something that a person has to put right.
    Folder,
    /// The server, its key, its journal or its disk.
    Server,
}

impl StoreError {
    pub fn blame(&self) -> Blame {
        match self {
            Self::Unknown { .. }
            | Self::Pruned { .. }
            | Self::Unstorable(_)
            | Self::AlreadyThere(_)
            | Self::Layout(LayoutError::BadRepo | LayoutError::BadSlug | LayoutError::RepoRequired) => Blame::Caller,
            Self::BadSeal { .. }
            | Self::Conflicted { .. }
            | Self::WouldGoBack { .. }
            | Self::Unmirrored { .. }
            | Self::BadShape { .. }
            | Self::Ambiguous { .. }
            | Self::Occupied { .. }
            | Self::Layout(LayoutError::Escapes { .. })
            | Self::Legacy(LegacyError::Invalid { .. }) => Blame::Folder,
            Self::Tampered { .. }
            | Self::Newer { .. }
            | Self::NewerContent { .. }
            | Self::WrongKey { .. }
            | Self::NoKey
            | Self::Behind(_)
            | Self::Journal(_)
            | Self::Folder(_)
            | Self::Layout(
                LayoutError::BadPlanningPath | LayoutError::Unreadable { .. } | LayoutError::Uncreatable { .. },
            )
            | Self::Legacy(LegacyError::Folder(_))
            | Self::Key(_) => Blame::Server,
        }
    }
}
