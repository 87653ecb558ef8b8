description: The user answers questions, and sends back both the plan and the result.
outputs: { open_questions: [Should it silence errors too?], findings: [] }
answers: { questions: proceed, plan-approval: [revise, approve], handover: [revise, commit] }
expect:
  asked: [questions, plan-approval, plan-approval, handover, handover]
  ran: [rework, commit]
  skipped: [open-pull-request]
