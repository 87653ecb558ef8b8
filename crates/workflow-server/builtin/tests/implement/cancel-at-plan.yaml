answers: { plan-approval: cancel }
expect: { status: aborted, ran: [plan], skipped: [build] }
