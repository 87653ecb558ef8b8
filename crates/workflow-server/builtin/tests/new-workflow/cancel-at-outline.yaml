answers: { outline-approval: cancel }
expect: { status: aborted, skipped: [write] }
