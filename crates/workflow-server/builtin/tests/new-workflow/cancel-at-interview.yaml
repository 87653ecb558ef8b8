outputs: { open_questions: [Who approves a release?] }
answers: { interview: cancel }
expect: { status: aborted, skipped: [write] }
