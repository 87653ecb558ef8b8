answers: { handover: cancel }
expect: { status: aborted, ran: [build-task], skipped: [deliver] }
