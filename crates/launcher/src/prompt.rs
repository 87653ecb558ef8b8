//! What a worker's process is given to read.

use workflow_engine::launch::{Assignment, Rights};

const OPENING: &str = "You are a worker in a workflow that the user started with `workflow-server run`. Your first turn is \
    below. Do it, then make the call that ends it, with the workflow-server tools. Each reply is your next turn, and the \
    user wants you to follow it, until one says stop. Nobody can answer you here, so ask nothing.";
const RESUMING: &str = "Go on with the workflow. This is your next turn.";

pub(crate) fn text(assignment: &Assignment, rights: Option<&Rights>) -> String {
    let opening = if assignment.resumes { RESUMING } else { OPENING };
    let commands = rights.iter().flat_map(|rights| &rights.commands);
    let commands: String = commands.map(|command| format!("\n- {command}")).collect();
    let leave = match commands.is_empty() {
        true => String::new(),
        false => format!("\nOther commands may be denied, but you may run these, exactly as written:{commands}"),
    };
    format!("{opening}{leave}\n\n{}\n", assignment.turn)
}
