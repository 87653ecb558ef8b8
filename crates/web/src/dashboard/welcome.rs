//! What a project with no runs shows.

use maud::{Markup, html};

pub(super) fn how_to_start() -> Markup {
    html! {
        section #welcome .panel.welcome {
            h2 { "No runs yet" }
            p { "A run is one job, taken through a workflow by your coding agent. It shows up here as soon as it starts." }
            div .ways {
                div {
                    h3 { "From your agent" }
                    p { "Add the server to it once, in this project:" }
                    pre { "workflow-server connect claude-code" }
                    p .aside { "Or codex, gemini, opencode, cursor or vscode." }
                    p { "Then start the agent, and tell it:" }
                    blockquote { "Use the implement workflow to add a --quiet flag" }
                }
                div {
                    h3 { "From a terminal" }
                    p { "The server starts the agent for you:" }
                    pre { "workflow-server run implement \"Add a --quiet flag\"" }
                    p { "To see what a workflow does first, with no agent:" }
                    pre { "workflow-server simulate implement" }
                }
            }
        }
    }
}
