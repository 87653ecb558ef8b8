use crate::folder::FolderError;
use crate::journal::JournalError;
use crate::key::KeyError;
use crate::layout::LayoutError;
use crate::legacy::LegacyError;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(
        "No session {index} in the journal or under {roots}.{hint} Get an index from start_session or start_run; \
         `workflow-server runs list` shows those there are."
    )]
    Unknown { index: String, roots: String, hint: String },
    #[error(
        "The seal of session.json in {folder} does not match: the file was edited, or sealed with another key. \
         It was left untouched. Restore it, or to accept it as it stands run `workflow-server runs reseal {folder}`."
    )]
    BadSeal { folder: String },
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
