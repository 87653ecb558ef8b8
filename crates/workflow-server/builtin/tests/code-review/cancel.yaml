outputs: { findings: ["Major: an empty file crashes the parser"] }
answers: { outcome: cancel }
expect: { status: aborted, skipped: [mend, publish] }
