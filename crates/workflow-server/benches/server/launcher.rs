//! What `run` adds to its workers' own time. This program is also their agent.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::client::{Server, command};
use crate::{STARTS, compare, heading, median, time};

const HAND_OVERS: usize = 40;
const BRANCHES: usize = 8;

pub(crate) fn measure(scratch: &Path) {
    let corpus = scratch.join("launcher-corpus");
    fs::create_dir_all(&corpus).unwrap();
    let relay = "  - { do: Work., fresh: true }\n".repeat(HAND_OVERS + 1);
    fs::write(corpus.join("relay.yaml"), format!("steps:\n{relay}")).unwrap();
    let fan = format!("inputs: {{ rows: list }}\nsteps: [{{ each: rows, at_once: {BRANCHES}, steps: [do: Work.] }}]");
    fs::write(corpus.join("fan.yaml"), fan).unwrap();

    let workspace = scratch.join("hand-overs");
    launch(&corpus, &workspace, &["relay"], 0);
    let moments = fs::read_to_string(workspace.join("moments")).unwrap();
    let moments: Vec<f64> = moments.lines().map(|moment| moment.parse().unwrap()).collect();
    let gaps: Vec<_> =
        moments[1..].chunks_exact(2).map(|exit_and_start| exit_and_start[1] - exit_and_start[0]).collect();
    assert_eq!(gaps.len(), HAND_OVERS);
    heading("The launcher, ms", "median", "worst");
    let worst = gaps.iter().copied().fold(0.0, f64::max);
    compare("one worker's exit to the next one's start", median(gaps.into_iter()), worst);

    heading("A whole run of equal branches, ms", "1", &BRANCHES.to_string());
    for work_millis in [0, 1000] {
        let [one, many] = [1, BRANCHES].map(|branches| {
            let (rows, jobs) = (format!("rows={}", json!(vec!["row"; branches])), BRANCHES.to_string());
            let arguments = ["fan", "--input", &rows, "--jobs", &jobs];
            median((0..STARTS).map(|_| time(|| launch(&corpus, &scratch.join("fans"), &arguments, work_millis))))
        });
        compare(&format!("each works for {work_millis} ms"), one, many);
    }
}

fn launch(corpus: &Path, workspace: &Path, arguments: &[&str], work_millis: u64) {
    let mut launcher = command(corpus, workspace);
    launcher.arg("run").args(arguments).args(["--agent-command", "exec \"$AGENT\""]).stdin(Stdio::null());
    launcher.env("AGENT", std::env::current_exe().unwrap()).env("WORK_MILLIS", work_millis.to_string());
    let output = launcher.output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// Returns whether the launcher started this process, which has then done its one turn.
pub(crate) fn work_if_launched() -> bool {
    let Some(servers) = std::env::var_os("WORKFLOW_MCP_CONFIG") else { return false };
    note_the_moment();
    let prompt = std::io::read_to_string(std::io::stdin()).unwrap();
    let servers: Value = serde_json::from_slice(&fs::read(servers).unwrap()).unwrap();
    let entry = &servers["mcpServers"]["workflow-server"];
    let mut relay = Command::new(entry["command"].as_str().unwrap());
    relay.args(entry["args"].as_array().unwrap().iter().filter_map(Value::as_str));
    let mut server = Server::of(relay);

    std::thread::sleep(Duration::from_millis(std::env::var("WORK_MILLIS").unwrap().parse().unwrap()));
    let report = serde_json::from_str(prompt.rsplit_once("Then: advance ").unwrap().1).unwrap();
    assert_eq!(server.call("advance", report)["turn"]["kind"], "stop");
    drop(server);
    note_the_moment();
    true
}

fn note_the_moment() {
    let millis = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() * 1000.0;
    let mut moments = fs::File::options().create(true).append(true).open("moments").unwrap();
    moments.write_all(format!("{millis}\n").as_bytes()).unwrap();
}
