description: The interview goes on until the agent has no more questions.
outputs: { open_questions: [[Who approves a release?], [Is the tag signed?], []] }
answers: { interview: answer }
expect:
  asked: [interview, interview, outline-approval, handover]
  ran: [write, check-and-test]
  values: { handover.choice: keep }
