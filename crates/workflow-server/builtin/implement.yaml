title: Implement a change
description: Add or change behaviour, from a request to an approved plan, a reviewed diff and passing checks.
inputs:
  request: { description: "What to build, in the user's words." }
rules:
  - Commit, push or publish only in a step that says to. Never discard or stash edits that you did not make.
  - Say that something passes only if you ran it after your last edit. Never weaken a test or silence a warning to get there.
  - What the user says along the way overrides the brief and the plan.

steps:
  - id: understand
    do: |
      Establish what is wanted and where it belongs.

      1. Read the project's contributor and agent instructions.
      2. Trace the code that the request touches, from entry point to tests. Find the closest existing feature to imitate, and check that the thing asked for does not already exist.
      3. Note the current commit and the files already modified. Run the nearest tests, so that old failures are not mistaken for yours.
      4. Turn the request into criteria that someone could observe, including what happens on bad input. Add nothing that was not asked for.
      5. Keep a question only if the code cannot answer it and a wrong guess would waste the work. Decide the rest, and list them as assumptions.

      The brief, one line per item:

      ```markdown
      # <Title>
      ## Criteria
      1. <Given this, that can be observed>

      Out of scope: <what a reader might expect but will not get>
      ## Code
      - <path>: <its part in this; mark the example to imitate>
      ## Starting point
      - Commit: <id>. Already modified: <files>. Already failing: <tests>
      ## Assumptions
      ```
    writes: brief.md
    edits: false
    out:
      open_questions: { type: list, description: "At most three, each with your recommended answer. Usually none." }

  - id: questions
    when: open_questions
    ask: |
      Before planning:
      {open_questions}
    show: brief.md
    options:
      proceed:
        label: Go on
        description: Answer in a note. Whatever it leaves open takes the recommended answer.
      cancel: { label: Cancel the run, cancel: true }

  - id: plan
    do: |
      Choose an approach for `brief.md`, and cut it into tasks. If there is a plan already, revise it as the user asked and keep the rest.

      1. Take the simplest design that meets every criterion. Confirm in the source that each function or library feature it relies on behaves as you assume.
      2. For a changed interface or stored format, find every user of it, and say how old callers and old data keep working.
      3. Make as few tasks as will do, riskiest first: one for a small job, else two to five. Each includes its tests and docs, leaves the build working, and can be done by someone who has read only the brief and the plan. Every criterion belongs to a task.

      The plan has no code, except signatures that tasks share:

      ```markdown
      # Plan: <title>
      ## Approach
      <The design in a paragraph. The best alternative, and why not.>
      ## Risks
      - <What could break or is hard to undo, and the precaution>
      ## Tasks
      ### 1. <Imperative title>
      - Change: <files, and what happens in them>
      - Done when: <test or command> (criteria <numbers>)
      ```
    writes: plan.md
    edits: false
    out:
      plan_summary: { description: "Up to three sentences: the approach, its size, and whatever is hard to undo." }
      tasks:
        description: The title of each task, in order.
        schema: { type: array, minItems: 1, items: { type: string, pattern: '\S' } }

  - id: plan-approval
    ask: |
      {plan_summary}

      {tasks}

      Build it?
    show: plan.md
    revise: plan

  - id: build
    each: tasks
    as: task
    steps:
      - id: build-task
        do: |
          Do this task of `plan.md`, and no other: {task}

          1. Read `brief.md` and `plan.md`, unless you know them. Check the diff for work already begun.
          2. Where the behaviour can be tested, write the test first, through the public interface, and see it fail for the right reason.
          3. Make the change in the style of the code around it. Search for a helper before writing one, and update the docs that the change makes untrue.
          4. Run the nearest tests until they pass. The server runs the project's checks later.
          5. Leave the plan as it was approved. Note any departure from it, and problems that you saw and left alone, in `log.md` beside it.

          A departure that changes the agreed behaviour, an interface or the dependencies is the user's decision: report that you are blocked.

  # Only the answer `revise` at hand-over comes here.
  - id: rework
    when: "false"
    do: Make the changes that the user's latest note asks for, with their tests.

  - id: checks
    check: &checks
      project: checks
      description: Builds, lints and tests the project as its CI does, and changes no file.
    fix: &repair |
      Take the earliest failure first. Run it alone, and explain it before editing. Fix the code: change a test only if the brief changes what it asserts. If an earlier fix did not help, undo it.
      If the cause is outside this change, such as a missing service or a test that failed before, report that you are blocked.

  - id: review
    fresh: true
    edits: false
    do: |
      Review this change as its future maintainer would. Someone else wrote it.

      1. Read `brief.md` and `plan.md`, then the whole diff since the brief's starting commit, new files included. A criterion that the diff does not meet is a finding, and so is a test that it weakens.
      2. Use the change as its user would, once with good input and once with bad.
      3. Look for what passing tests miss: callers not updated, error paths, empty and huge inputs, concurrent use, untrusted text reaching a query, shell or page, and tests that would pass without the change.
      4. Look for what the brief does not need: debugging leftovers, unused options, repeated logic, unrelated reformatting.

      Write down what you tried, and the evidence for each finding. Skip matters of taste. Finding nothing is a valid result.
    writes: review.md
    out:
      findings: { type: list, description: "One line each, as `path:line: what is wrong`." }

  - id: act-on-review
    when: findings
    do: |
      A reviewer found these. The evidence is in `review.md`.

      {findings}

      Fix each one that you can confirm, with a test where one can show it. Dispute one only with evidence.
    out:
      review_outcome: { description: "One short line for each finding: fixed, or why not." }

  - id: tell-review
    when: findings
    say: |
      The reviewer found:
      {findings}

      The author's answer: {review_outcome}

  - id: final-checks
    check: *checks
    fix: *repair

  - id: write-handover
    do: |
      Tell a reader who was not here what changed and how far to trust it, fit to serve as a pull request description. Describe the result, not the steps that led to it. Draw on `review.md` and any `log.md`, and drop empty sections.

      ```markdown
      # <What users can now do>
      <What changed and why, with an example of use.>
      ## For the reviewer
      - <path>: <the decision or risk that deserves attention>
      ## Tested
      - <Command and result>
      ## Not done
      - <Failing, unverified, disputed or deferred; anything to do before release>
      ```
    writes: handover.md
    edits: false
    out:
      summary: { description: "Two sentences: what now works, and anything failing, unverified or left out." }

  - id: handover
    ask: |
      {summary}

      What next?
    show: handover.md
    default: keep
    after: 2m
    options:
      keep: Finish without committing
      commit: Commit
      pull-request: Commit, push and open a pull request
      revise: { label: Change something, note: required, back_to: rework }
      cancel: { label: Cancel the run, description: The edits stay in your files., cancel: true }

  - id: deliver
    when: handover.choice == 'commit' || handover.choice == 'pull-request'
    edits: false
    steps:
      - id: commit
        do: |
          The user chose `{handover.choice}`, so commit the change. For a pull request, first leave the default branch for a new one.
          Stage by file name. Leave out the planning folder, and the edits that `brief.md` lists as already there. Write the message in the style of the project's log, with the reason from `handover.md`. Never bypass a hook: if one refuses, report that you are blocked.
        out: { commit_id: text }
      - say: Committed as {commit_id}.
      - when: handover.choice == 'pull-request'
        steps:
          - id: open-pull-request
            do: |
              Push this branch only, without force. Open a pull request with the text of `handover.md`, fitted to the project's template if it has one. Make it a draft if anything is failing or unverified. Do not merge it.
            out: { pull_request_url: text }
          - say: Opened {pull_request_url}.
