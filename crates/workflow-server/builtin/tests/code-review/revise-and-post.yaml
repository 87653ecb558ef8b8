outputs: { pull_request_url: "https://example.com/pull/1", findings: ["Major: an empty file crashes the parser"] }
answers: { outcome: [revise, keep], posting: post }
expect: { asked: [outcome, outcome, posting], ran: [post-review], skipped: [mend] }
