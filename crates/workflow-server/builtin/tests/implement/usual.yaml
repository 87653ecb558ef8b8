description: With nothing to ask and nothing found, it builds, checks and commits nothing.
outputs: { open_questions: [], tasks: [Parse the flag, Silence the log], findings: [] }
expect:
  asked: [plan-approval, handover]
  ran: [build-task, checks, review, final-checks]
  skipped: [rework, act-on-review, deliver]
  values: { build.length: 2, handover.choice: keep }
