id: plan
version: 1.0.0
name: Plan the change
steps:
  - kind: technique
    technique: write-plan
  - kind: checkpoint
    id: plan-approval
    message: "{plan_summary} The plan is in {planning_folder_path}/plan.md. Build it?"
    options:
      - id: approve
        label: Approve
        effect:
          setVariable:
            plan_approved: true
      - id: revise
        label: Revise the plan
        description: Say what to change in a note.
      - id: cancel
        label: Cancel
        effect:
          transitionTo: __terminal__
transitions:
  - to: implement
    condition: { type: simple, variable: plan_approved, operator: "==", value: true }
  - to: plan
    isDefault: true
