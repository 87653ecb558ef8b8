//! A run in a repository that people go on using.

mod histories;
mod places;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::client::{Reply, Server};
use crate::clients::{shed, start};
use crate::commands::support::{answer, done, report, server_command, sh, status};
use crate::project::Project;

/// The shed project, committed, with these settings.
fn repository(settings: &str) -> Project {
    let project = shed();
    project.write("workflow-server.toml", settings);
    sh(&project, "git config --global user.name Ann; git config --global user.email ann@example.invalid");
    sh(&project, "git init -qb main; git add -A; git commit -qm first");
    project
}

fn serve_in(project: &Project, folder: &Path) -> Server {
    Server::start(server_command(project).current_dir(folder), json!({}))
}

fn folder_of(project: &Project, turn: &Reply) -> PathBuf {
    status(project, turn)["variables"]["planning_folder_path"].as_str().unwrap().into()
}

/// A new run, at its question.
fn planned(server: &mut Server) -> Reply {
    let first = start(server);
    report(server, &first, json!({ "boards": 3 }))
}

/// A new run, at the step `walls`.
fn approved(server: &mut Server) -> Reply {
    let question = planned(server);
    answer(server, &question, "approve")
}

/// Does the step `walls` or `roof`.
fn build(project: &Project, server: &mut Server, turn: &Reply) -> Reply {
    let step = turn.turn()["steps"][0].as_str().unwrap();
    fs::write(folder_of(project, turn).join(format!("{step}.md")), "Done.").unwrap();
    done(server, turn)
}
