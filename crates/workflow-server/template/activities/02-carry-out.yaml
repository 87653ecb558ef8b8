# yaml-language-server: $schema=../.schemas/activity.schema.json
id: carry-out
version: 1.0.0
name: Carry out the plan
steps:
  - kind: technique
    technique: follow-plan
  - kind: action
    id: show-result
    actions:
      - action: message
        message: "{result_summary}"
transitions:
  - to: __terminal__
    isDefault: true
