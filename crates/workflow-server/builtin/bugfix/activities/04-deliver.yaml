id: deliver
version: 1.0.0
name: Deliver the fix
steps:
  - kind: technique
    technique: commit-fix
    actions:
      - action: message
        message: Committed as {commit_id}.
  - kind: technique
    technique: open-pull-request
    when: push_approved
    actions:
      - action: message
        message: Opened {pull_request_url}.
