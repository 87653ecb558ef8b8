id: scope
version: 1.0.0
name: Scope the change
steps:
  - kind: technique
    technique: map-change
transitions:
  - to: inspect
    isDefault: true
