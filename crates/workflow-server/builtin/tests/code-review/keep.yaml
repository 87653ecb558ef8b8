description: By default nothing is run, changed or posted.
outputs: { pull_request_url: "https://example.com/pull/1", findings: ["Major: an empty file crashes the parser"] }
expect:
  asked: [outcome, posting]
  skipped: [mend, publish]
  values: { outcome.choice: keep, posting.choice: keep }
