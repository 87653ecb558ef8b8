outputs: { failing_test: exports_an_empty_table, is_risky: false }
answers: { go-ahead: cancel }
expect: { status: aborted, asked: [go-ahead], skipped: [apply-fix] }
