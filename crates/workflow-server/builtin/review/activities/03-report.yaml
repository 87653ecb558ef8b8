id: report
version: 1.0.0
name: Check and rank the findings
steps:
  - kind: technique
    technique: check-findings
  - kind: technique
    technique: write-review
  - kind: action
    id: show-result
    when: "!pull_request_url"
    actions:
      - action: message
        message: "{review_summary} The review is in {planning_folder_path}/review.md."
  - kind: checkpoint
    id: posting
    when: pull_request_url
    message: "{review_summary}\n\nThe review is in {planning_folder_path}/review.md. Post it on {pull_request_url}?"
    blocking: false
    defaultOption: keep
    autoAdvanceMs: 120000
    options:
      - id: keep
        label: Finish without posting
      - id: post
        label: Post it as a comment
        effect:
          setVariable:
            posting_approved: true
      - id: revise
        label: Revise the review
        description: Say what to check, drop or reword in a note.
        effect:
          transitionTo: report
transitions:
  - to: publish
    condition: { type: simple, variable: posting_approved, operator: "==", value: true }
  - to: __terminal__
    isDefault: true
