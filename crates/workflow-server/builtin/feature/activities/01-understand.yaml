id: understand
version: 1.0.0
name: Understand the request
steps:
  - kind: technique
    technique: write-brief
  - kind: checkpoint
    id: open-questions
    when: open_questions
    message: "{brief_summary} Before planning: {open_questions}"
    options:
      - id: proceed
        label: Go on
        description: Answer in a note. Whatever it leaves open takes the recommended answer.
      - id: cancel
        label: Cancel
        effect:
          transitionTo: __terminal__
  - kind: checkpoint
    id: short-path
    when: is_small_job && !open_questions
    message: "{brief_summary} This looks small. Build it without a plan?"
    blocking: false
    defaultOption: build
    autoAdvanceMs: 30000
    options:
      - id: build
        label: Build it now
        effect:
          setVariable:
            short_path_approved: true
      - id: plan
        label: Plan it first
      - id: cancel
        label: Cancel
        effect:
          transitionTo: __terminal__
transitions:
  - to: direct-change
    condition: { type: simple, variable: short_path_approved, operator: "==", value: true }
  - to: plan
    isDefault: true
