description: A clean branch needs no question.
outputs: { areas: [parser, output], pull_request_url: null, findings: [] }
expect:
  asked: []
  ran: [find-defects, refute, all-clear]
  skipped: [mend, publish]
  values: { inspect.length: 2 }
