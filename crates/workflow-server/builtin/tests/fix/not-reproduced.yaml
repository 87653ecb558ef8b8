description: With no failing test, the user must approve the fix, and it is called unproven.
outputs: { failing_test: null, is_risky: false }
answers: { not-reproduced: [retry, investigate], fix-approval: [revise, approve], handover: commit }
expect:
  asked: [not-reproduced, not-reproduced, fix-approval, fix-approval, handover]
  ran: [admit-unproven, commit]
  skipped: [passes-after, proven, open-pull-request]
