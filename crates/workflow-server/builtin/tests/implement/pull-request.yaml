description: Failing checks and the reviewer's findings are dealt with before a pull request is opened.
outputs: { open_questions: [], findings: ["cli.rs:10: the flag is not in the help"] }
commands: { checks: [fail, pass] }
answers: { handover: pull-request }
expect:
  ran: [checks-fix, act-on-review, commit, open-pull-request]
  values: { final_checks.ok: true }
