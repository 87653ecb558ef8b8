description: The user sends back the outline and the workflow, and the agent mends what the server finds.
outputs: { open_questions: [[Who approves a release?], []] }
answers: { interview: proceed, outline-approval: [revise, approve], handover: [revise, keep] }
commands: { check-and-test: [fail, pass] }
expect:
  asked: [interview, outline-approval, outline-approval, handover, handover]
  ran: [check-and-test-fix]
  values: { check_and_test.ok: true }
