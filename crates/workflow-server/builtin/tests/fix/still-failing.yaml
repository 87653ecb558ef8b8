description: A test that still fails after the fix leaves it unproven.
outputs: { failing_test: exports_an_empty_table, is_risky: false }
commands: { passes-after: fail }
expect: { ran: [admit-unproven], skipped: [proven] }
