id: draft
version: 1.0.0
name: Draft the notice
steps:
  - { kind: technique, technique: write-notice }
  - kind: checkpoint
    id: approval
    message: Post the notice?
    options:
      - { id: approve, label: Post it, effect: { setVariable: { notice_approved: true } } }
      - { id: drop, label: Drop it }
transitions:
  - to: post
    condition: { type: simple, variable: notice_approved, operator: "==", value: true }
  - { to: __terminal__, isDefault: true }
