title: WORKFLOW_NAME
description: Plan a change, make it, and check it.
rules:
  - Change nothing that the request does not need.

steps:
  # Work for the agent. The server refuses its report until plan.md is there.
  - id: plan
    do: "Plan this, in as few tasks as will do: {request}"
    writes: plan.md
    edits: false
    out:
      tasks: list

  # A question that only the user can answer: approve, revise or cancel.
  - id: approval
    ask: |
      {tasks}

      Go ahead?
    show: plan.md
    revise: plan

  - id: work
    each: tasks
    as: task
    steps:
      - id: change
        do: "Do this, with its tests: {task}"

  # The server runs this itself. It is `checks` in workflow-server.toml, or any shell command.
  - id: tests
    check: { project: checks }
    fix: Fix what broke. Do not weaken a test.
