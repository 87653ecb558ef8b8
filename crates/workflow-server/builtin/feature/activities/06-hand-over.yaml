id: hand-over
version: 1.0.0
name: Review and hand over
steps:
  - kind: technique
    technique: review-diff
  - kind: technique
    technique: write-handover
  - kind: checkpoint
    id: delivery
    message: "{handover_summary} Checks passed: {checks_passed}. Details are in {planning_folder_path}/handover.md. What next?"
    blocking: false
    defaultOption: keep
    autoAdvanceMs: 120000
    options:
      - id: keep
        label: Finish without committing
      - id: commit
        label: Commit
        effect:
          setVariable:
            commit_approved: true
      - id: pull-request
        label: Commit, push and open a pull request
        effect:
          setVariable:
            commit_approved: true
            push_approved: true
      - id: revise
        label: Change something
        description: Say what in a note.
        effect:
          transitionTo: direct-change
transitions:
  - to: deliver
    condition: { type: simple, variable: commit_approved, operator: "==", value: true }
  - to: __terminal__
    isDefault: true
