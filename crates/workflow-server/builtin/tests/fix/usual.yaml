description: A fix of little risk, whose test fails first and passes afterwards.
outputs: { failing_test: exports_an_empty_table, is_risky: false }
expect:
  asked: [go-ahead, handover]
  ran: [fails-before, passes-after, proven]
  skipped: [unproven, deliver]
  values: { go_ahead.choice: approve, handover.choice: keep }
