title: Write a new workflow
description: Turn a job that the user repeats into a short workflow with scenarios, which the server checks and tests.
inputs:
  request: { description: "The job that the workflow is for, in the user's words." }
rules:
  - Write the workflow, and do not do its job. Commit nothing.
  - Keep it short. A step earns its place if it has a result to check, a decision of the user's, or a need for fresh eyes.

steps:
  - id: outline
    do: |
      Find out how the user wants this job done. If there is an outline already, work the user's notes into it.

      1. Read the project's contributor instructions, scripts and CI, the files in `workflows`, and the history of the last time that this job was done.
      2. Settle what differs from run to run, the steps, what has gone wrong before, which command shows that the job is done, and what needs the user's consent because it is hard to undo.
      3. Ask the user whatever of that the project does not show. Do not ask again what a note has answered.

      ```markdown
      # <Name>: <what it is for>
      - Inputs: <what differs from run to run>
      ## Steps
      1. <The agent, the server or the user>: <what, and what comes of it>
      ## Assumptions
      ```
    writes: outline.md
    edits: false
    out:
      workflow_name:
        description: Lower-case words joined by hyphens. No workflow may have it yet.
        schema: { type: string, pattern: "^[a-z][a-z0-9]*(-[a-z0-9]+)*$", maxLength: 64, not: { enum: [meta, tests, bugfix, code-review, feature, fix, implement, new-workflow, review] }, examples: [release-notes] }
      open_questions: { type: list, description: "At most five, each with your recommended answer. None once you know enough." }

  - id: interview
    when: open_questions
    ask: |
      About the workflow `{workflow_name}`:
      {open_questions}
    options:
      answer: { label: Answer them, description: What you leave open takes the recommended answer., note: required, back_to: outline }
      proceed: Take the recommended answers
      cancel: { label: Cancel the run, cancel: true }

  - id: outline-approval
    ask: Write the workflow `{workflow_name}` as outlined?
    show: outline.md
    revise: outline

  - id: write
    do: |
      Write `outline.md` as `workflows/{workflow_name}.yaml` in the project. If you have already, change it as the user asked. This example has the usual keys:

      ```yaml
      title: Release a version
      description: One sentence, by which an agent chooses it.
      inputs: { version: text }
      rules: [What holds in every step.]
      steps:
        - id: draft
          do: Draft the notes for {version}.
          writes: notes.md        # a document in the run's planning folder, which must then exist
          edits: false            # the project's files must stay as they are
          out: { risk: [low, high], changes: list }   # or text, bool, number
        - id: approval            # the options are approve, revise and cancel
          when: risk == 'high'    # also !=, <, &&, ||, ! and a name alone; the right side is never a variable
          ask: Release {version}?
          show: notes.md
          revise: draft           # or options: { ship: Ship it, stop: { label: Stop, cancel: true } }, read as approval.choice
        - id: documents
          each: changes
          as: change
          steps:
            - { id: document, do: "Document this: {change}" }
        - { id: review, do: Review the diff., fresh: true, out: { verdict: text } }
        - id: tests
          check: make test        # the server runs it; `run` is for a command that changes something
          fix: Fix what broke.
        - id: tag
          run: git tag "$TAG"
          env: { TAG: "v{version}" }   # the only way that a value reaches a command
        - say: "{verdict}"
      ```

      `parallel` takes steps to do at once, `repeat` takes steps to do `until` a condition holds, and `fail` ends the run with a message. Put quotes round a text that starts with a brace or `!`, or holds `: ` or ` #`. Write each `do` for an agent that knows nothing of this conversation.

      Then write scenarios in `workflows/tests/{workflow_name}/`, a YAML file each. Together they take every option of every question, and both sides of each `when`. They run with no model and no real command:

      ```yaml
      outputs: { risk: high }
      answers: { approval: [revise, approve] }   # a list has one for each time that it is asked
      commands: { tests: [fail, pass] }
      expect:
        status: completed         # or aborted, failed
        asked: [approval, approval]
        ran: [tests-fix, tag]     # and `skipped`
        values: { approval.choice: approve }
      ```

  # One command, so that both results are of the final files.
  - id: check-and-test
    check: >-
      server=${WORKFLOW_SERVER:-workflow-server};
      "$server" check --workspace . --strict "workflows/$NAME.yaml" && "$server" test --workspace . --every-option "$NAME"
    env: { NAME: "{workflow_name}" }
    fix: Mend the workflow so that it does what `outline.md` says. Change what a scenario expects only where it differs from the outline, and suppress no finding.
    max: 5

  - id: handover
    ask: |
      The workflow is `workflows/{workflow_name}.yaml`. To run it, ask your agent to use the {workflow_name} workflow.

      Keep it?
    default: keep
    after: 2m
    options:
      keep: Keep it
      revise: { label: Change something, note: required, back_to: write }
