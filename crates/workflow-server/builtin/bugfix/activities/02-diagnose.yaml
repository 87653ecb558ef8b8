id: diagnose
version: 1.0.0
name: Find the cause
steps:
  - kind: technique
    technique: find-cause
  - kind: checkpoint
    id: risky-fix
    when: is_risky_fix
    message: "{diagnosis_summary}\n\nThe evidence is in {planning_folder_path}/diagnosis.md. Make this fix?"
    options:
      - id: approve
        label: Approve
        effect:
          setVariable:
            risky_fix_approved: true
      - id: revise
        label: Find another way
        description: Say what to reconsider in a note.
      - id: cancel
        label: Stop with the diagnosis
        effect:
          transitionTo: __terminal__
transitions:
  - to: fix
    condition:
      type: or
      conditions:
        - { type: simple, variable: is_risky_fix, operator: "==", value: false }
        - { type: simple, variable: risky_fix_approved, operator: "==", value: true }
  - to: diagnose
    isDefault: true
