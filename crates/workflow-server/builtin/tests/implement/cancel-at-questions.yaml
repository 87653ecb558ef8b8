outputs: { open_questions: [Should it silence errors too?] }
answers: { questions: cancel }
expect: { status: aborted, skipped: [plan] }
