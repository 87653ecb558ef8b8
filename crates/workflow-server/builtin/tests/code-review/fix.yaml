description: Findings that were fixed are not offered for posting.
outputs: { pull_request_url: "https://example.com/pull/1", findings: ["Major: an empty file crashes the parser"] }
answers: { outcome: fix }
expect: { asked: [outcome], ran: [fix-findings, checks], skipped: [publish] }
