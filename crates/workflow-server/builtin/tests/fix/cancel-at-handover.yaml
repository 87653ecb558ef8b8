answers: { handover: cancel }
expect: { status: aborted, ran: [apply-fix], skipped: [deliver] }
