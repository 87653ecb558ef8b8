outputs: { failing_test: exports_an_empty_table, is_risky: true }
answers: { fix-approval: cancel }
expect: { status: aborted, asked: [fix-approval], skipped: [apply-fix] }
