//! What the server has seen of a run for itself. The evidence that the user reads is made from it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use workflow_syntax::ContentHash;

use super::ids::{BranchId, StepIndex};

/// A loop can name a new document in every pass, and each one kept is read at every question.
const DOCUMENTS_KEPT: usize = 200;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    /// The mark of the project's files when the run began. `None` outside a git checkout.
    pub files_at_start: Option<String>,
    /// The last result of each command step, the latest last.
    pub commands: Vec<CommandFinding>,
    pub documents: Arc<Vec<DocumentFinding>>,
    /// Those that were written, and were not there at an agent's latest call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub documents_gone: Vec<String>,
    pub remarks: Vec<Remark>,
    /// The steps that were meant for fresh workers, and that the caller was given instead.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub done_in_turn: Vec<String>,
    /// The top-level steps of a short workflow that had nothing to do when the run last came to them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passed_over: Vec<String>,
    /// The evidence beneath the latest question, or at the run's end.
    pub shown: Vec<String>,
    /// Why the run failed, if it did.
    pub failure: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommandFinding {
    pub activity: String,
    pub step: String,
    #[serde(default, skip_serializing_if = "BranchId::is_trunk")]
    pub branch: BranchId,
    /// Cut to a line.
    pub text: String,
    /// Such as "failed with exit code 1".
    pub verdict: String,
    pub is_ok: bool,
    pub is_observed: bool,
    /// False if the fault lies in how it was to be started, which no fix to the files would mend.
    pub has_started: bool,
    /// The mark of the project's files when it ended.
    pub files: Option<String>,
    /// The files differ from those that a check began on.
    pub were_files_changing: bool,
}

/// A file that a finished step was to leave in the planning folder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DocumentFinding {
    pub name: String,
    pub step: String,
    /// A technique's `artifact`, whose file may have a number before its name.
    pub is_artifact: bool,
    /// It was there when its step ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_written: bool,
    pub approval: Option<Approval>,
}

/// The first answer that the user gave once a document was written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub checkpoint: String,
    pub content: ContentHash,
}

/// Something that was left out or should not have happened, as a whole line.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Remark {
    pub activity: String,
    /// Going back to this step or an earlier one undoes it.
    pub step: StepIndex,
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Command(CommandFinding),
    Document(DocumentFinding),
    DocumentsGone(Vec<String>),
    /// The user answered this checkpoint while these documents had this content.
    Approved {
        checkpoint: String,
        documents: Vec<(String, ContentHash)>,
    },
    /// This checkpoint is being asked again.
    Reopened(String),
    Remark(Remark),
    /// An answer went back to this step, from the `later` activities.
    Undone {
        activity: String,
        step: StepIndex,
        later: Vec<String>,
    },
    DoneInTurn(String),
    PassedOver(String),
    /// The run has come again to a step that it passed over.
    Revisited(String),
    Shown(Vec<String>),
    Failure(String),
}

impl Findings {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// `is_under_way` says whether another branch may still need its own result of a command.
    pub(super) fn apply(&mut self, finding: &Finding, is_under_way: impl Fn(BranchId) -> bool) {
        match finding {
            Finding::Command(command) => {
                self.commands.retain(|known| {
                    (&known.activity, &known.step) != (&command.activity, &command.step) || is_under_way(known.branch)
                });
                self.commands.push(command.clone());
            }
            Finding::Document(document) => {
                let documents = Arc::make_mut(&mut self.documents);
                if documents.len() == DOCUMENTS_KEPT {
                    documents.remove(0);
                }
                documents.push(document.clone());
            }
            Finding::Approved { checkpoint, documents } => {
                for known in Arc::make_mut(&mut self.documents) {
                    if let Some((_, content)) = documents.iter().find(|(name, _)| *name == known.name) {
                        known.approval = Some(Approval { checkpoint: checkpoint.clone(), content: *content });
                    }
                }
            }
            Finding::Reopened(checkpoint) => {
                for known in Arc::make_mut(&mut self.documents) {
                    known.approval.take_if(|approval| approval.checkpoint == *checkpoint);
                }
            }
            Finding::Remark(remark) => self.remarks.push(remark.clone()),
            Finding::Undone { activity, step, later } => self.go_back(activity, *step, later),
            Finding::DoneInTurn(step) => self.done_in_turn.push(step.clone()),
            Finding::PassedOver(activity) => self.passed_over.push(activity.clone()),
            Finding::Revisited(activity) => self.passed_over.retain(|known| known != activity),
            Finding::DocumentsGone(names) => self.documents_gone.clone_from(names),
            Finding::Shown(lines) => self.shown.clone_from(lines),
            Finding::Failure(reason) => self.failure = Some(reason.clone()),
        }
    }

    /// The results of commands stay, since what they did to the project is not undone.
    pub(super) fn go_back(&mut self, activity: &str, step: StepIndex, later: &[String]) {
        let is_undone =
            |remark: &Remark| later.contains(&remark.activity) || (remark.activity == activity && remark.step >= step);
        self.remarks.retain(|remark| !is_undone(remark));
        self.failure = None;
    }
}
