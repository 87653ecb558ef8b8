commands: { fails-before: fail }
outputs: { failing_test: exports_an_empty_table }
answers: { not-reproduced: cancel }
expect: { status: aborted, skipped: [diagnose] }
