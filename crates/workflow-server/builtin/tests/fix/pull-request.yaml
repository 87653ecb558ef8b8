description: The user sends back the diagnosis and the fix, and then has a pull request opened.
outputs: { failing_test: exports_an_empty_table, is_risky: false }
answers: { go-ahead: [revise, approve], handover: [revise, pull-request] }
expect:
  asked: [go-ahead, go-ahead, handover, handover]
  ran: [proven, commit, open-pull-request]
