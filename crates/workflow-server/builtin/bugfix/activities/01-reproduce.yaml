id: reproduce
version: 1.0.0
name: Reproduce the bug
steps:
  - kind: technique
    technique: reproduce-bug
  - kind: checkpoint
    id: not-reproduced
    when: "!is_reproduced"
    message: "The bug was not reproduced. {reproduction_summary}\n\nThe attempts are in {planning_folder_path}/reproduction.md."
    options:
      - id: investigate
        label: Go on from the code alone
        description: Any fix will be marked as unproven.
        effect:
          setVariable:
            unproven_fix_approved: true
      - id: retry
        label: Try again
        description: Give the missing details in a note.
      - id: cancel
        label: Stop here
        effect:
          transitionTo: __terminal__
transitions:
  - to: diagnose
    condition:
      type: or
      conditions:
        - { type: simple, variable: is_reproduced, operator: "==", value: true }
        - { type: simple, variable: unproven_fix_approved, operator: "==", value: true }
  - to: reproduce
    isDefault: true
