use serde_json::json;

use super::{fresh_database, sql};
use crate::client::Server;
use crate::project::Project;

#[test]
#[ignore = "needs PgBouncer"]
fn processes_that_start_together_share_runs_through_a_transaction_pooler() {
    let (project, url) = (Project::new(), fresh_database("TEST_PGBOUNCER_URL"));
    let serve = || Server::start(project.server_command().args(["--database", &url]), json!({}));
    let start = |mut server: Server| {
        let started = server.call("start_run", json!({ "workflow": "implement", "request": "Add a flag" }));
        started.turn()["run"].clone()
    };
    let runs = std::thread::scope(|scope| {
        [serve(), serve(), serve()]
            .map(|server| scope.spawn(move || start(server)))
            .map(|thread| thread.join().unwrap())
    });
    let mut later = serve();
    for run in &runs {
        let ended = later.call("amend_run", json!({ "run": run, "note": "Not now", "cancel": true }));
        assert_eq!(ended.turn()["status"], "aborted");
    }

    assert_eq!(sql(&url, "SELECT count(*) FROM sessions WHERE status = 'aborted'"), "3");
    // Nothing is left on either of the connections that the pooler hands out in turn.
    let left_behind =
        "SELECT name FROM pg_prepared_statements UNION SELECT name FROM pg_settings WHERE source = 'session'
                       AND name <> 'application_name' UNION SELECT locktype FROM pg_locks WHERE locktype = 'advisory'
                       AND pid = pg_backend_pid()";
    assert_eq!([sql(&url, left_behind), sql(&url, left_behind)], ["", ""]);
}
