# yaml-language-server: $schema=../.schemas/activity.schema.json
id: plan
version: 1.0.0
name: Plan the work
steps:
  - kind: technique
    technique: write-plan
  # At the end of an activity, a checkpoint keeps no worker waiting.
  - kind: checkpoint
    id: plan-review
    message: "{plan_summary} The plan is in {planning_folder_path}/plan.md. Go ahead?"
    options:
      - id: approve
        label: Go ahead
        effect:
          setVariable:
            plan_approved: true
      - id: revise
        label: Change the plan
        description: Say what to change in a note.
        effect:
          transitionTo: plan
      - id: stop
        label: Stop here
transitions:
  - to: carry-out
    condition: { type: simple, variable: plan_approved, operator: "==", value: true }
  - to: __terminal__
    isDefault: true
