title: Fix a bug
description: Reproduce a fault, find its cause and fix it, with a test that the server sees fail first and pass afterwards.
inputs:
  request: { description: "The bug report, or where to find it." }
rules:
  - Commit, push or publish only in a step that says to. Never discard or stash edits that you did not make; try other commits in a separate checkout.
  - Keep what you observed apart from what you infer. Experiment on local copies, never on live data or shared services.
  - Never loosen the reproducing test, or another, to make it pass.

steps:
  - id: reproduce
    do: |
      Make the bug happen on demand. Add a test, but do not fix anything yet.

      1. Read the project's contributor and agent instructions, and any earlier `reproduction.md`. Note the current commit and the files already modified. Run the nearest tests, to learn what already fails.
      2. Confirm from docs, tests or history that the expected behaviour is the intended one.
      3. Follow the report exactly. If nothing goes wrong, vary what may differ for the reporter: version, configuration, data, platform, locale, timing. Give up when you have no specific idea left.
      4. Shrink the trigger, and capture it as a test in the project's suite. It must fail with the reported symptom: another failure, or one forced by a mock, does not count. For an intermittent fault, repeat within the test until failure is all but certain.

      Leave secrets out of quoted output:

      ```markdown
      # <Symptom>
      - Expected: <behaviour, and what says so>
      - Seen: <exact output and how often, or "not reproduced">
      - Tried without effect: <variations>
      ## Starting point
      - Commit: <id>. Already modified: <files>. Already failing: <tests>
      - Environment: <versions that matter>
      ```
    writes: reproduction.md
    out:
      reproduction_summary: { description: "Up to two sentences: what triggers it, or what you tried and which fact would help most." }
      failing_test:
        optional: true
        description: Its name, as the project's `one-test` command takes it. Null if you did not see the symptom yourself.

  - id: fails-before
    when: failing_test
    check: &one-test
      project: one-test
      description: Runs only the test that it is given, and changes no file.
    env: { TEST: "{failing_test}" }
    expect: fail
    on_fail: continue

  - id: not-reproduced
    when: "!fails_before.ok"
    ask: |
      No test has been seen to fail, so a fix would be unproven. The agent says: {reproduction_summary}
    show: reproduction.md
    options:
      investigate: Go on from the code alone
      retry: { label: Try again, description: Give the missing details., note: required, back_to: reproduce }
      cancel: { label: Cancel the run, cancel: true }

  - id: diagnose
    do: |
      Explain the bug and choose a fix, without making it.

      1. Read `reproduction.md` and any earlier `diagnosis.md`. Trace back from the symptom to the first point where the state is wrong. If it once worked, bisect.
      2. For each suspect, run an experiment that could clear it, changing one thing at a time, in a copy outside the project. The cause is confirmed when it explains every symptom, and you can switch the failure on and off with it.
      3. Read the history of the faulty lines, since they may protect another case. Search for the same mistake elsewhere.
      4. Choose the smallest fix at the cause. A retry, delay, default or caught exception at the symptom only hides it. If no suspect holds up, propose the logging that would settle it.

      ```markdown
      # Diagnosis: <confirmed or suspected>
      - Cause: <path:line, and the chain from trigger to symptom>
      - Evidence: <experiment and result>
      - Ruled out: <suspect, and what cleared it>
      - Same mistake elsewhere: <places, and whether the fix covers them>
      - Fix: <what changes, where>
      - Risk: <who could notice; data already damaged>
      ```
    writes: diagnosis.md
    edits: false
    out:
      diagnosis_summary: { description: "Up to three sentences: the cause, how sure you are, the fix and its risk." }
      is_risky:
        type: bool
        description: True if the cause is unconfirmed, or the fix changes a public interface, stored data, dependencies, security or behaviour that others may rely on.

  - id: fix-approval
    when: is_risky || !fails_before.ok
    ask: |
      {diagnosis_summary}

      Make this fix?
    show: diagnosis.md
    revise: diagnose

  - id: go-ahead
    when: "!is_risky && fails_before.ok"
    ask: |
      {diagnosis_summary}

      The agent sees little risk. Make this fix?
    show: diagnosis.md
    revise: diagnose
    default: approve
    after: 30s

  - id: apply-fix
    do: |
      Make the fix in `diagnosis.md`, with any changes that the user asked for. Leave refactoring and other bugs for the report.
      Add tests for the cases just either side of the trigger. Repeat the reporter's original steps, not only the shrunken case. Read the diff for leftovers, and for callers that relied on the old behaviour.
      If the right fix turns out riskier than the diagnosis says, that is the user's decision: report that you are blocked.

  - id: checks
    check:
      project: checks
      description: Builds, lints and tests the project as its CI does, and changes no file.
    fix: |
      Explain the earliest failure before editing. If an earlier attempt did not help, undo it before trying another.
      If the cause is outside this fix, such as a missing service or a test that failed before, report that you are blocked.

  # It comes last and has no `fix`, so that both results are of the final files.
  - id: passes-after
    when: fails_before.ok
    check: *one-test
    env: { TEST: "{failing_test}" }
    on_fail: continue

  - id: proven
    when: fails_before.ok && fails_before.observed && passes_after.ok && passes_after.observed
    steps:
      - say: The server saw `{failing_test}` fail before the fix and pass after it.

  - id: unproven
    when: "!(fails_before.ok && fails_before.observed && passes_after.ok && passes_after.observed)"
    steps:
      - say: "This fix is unproven: the server did not see a test fail before it and pass after it."
      - id: admit-unproven
        do: The server did not see a test fail before the fix and pass after it. Call the fix unproven in all that you write, and say what the reporter should watch for.
        edits: false

  - id: write-handover
    do: |
      Report on the fix, fit to serve as a pull request description. Drop empty sections.

      ```markdown
      # <Fixed, Unproven or Not fixed>: <symptom>
      <The cause and the fix, in a paragraph. The test that shows it.>
      ## Attempts that failed
      - <Change, and why it did not work>
      ## Still open
      - <Checks not run, related bugs, data to repair>
      ```
    writes: handover.md
    edits: false
    out:
      summary: { description: "Two sentences: the cause and the fix, and anything failing or unproven." }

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
      revise: { label: Change the fix, note: required, back_to: apply-fix }
      cancel: { label: Cancel the run, description: The edits stay in your files., cancel: true }

  - id: deliver
    when: handover.choice == 'commit' || handover.choice == 'pull-request'
    edits: false
    steps:
      - id: commit
        do: |
          The user chose `{handover.choice}`, so commit the fix with its tests. For a pull request, first leave the default branch for a new one.
          Stage by file name. Leave out the planning folder, and the edits that `reproduction.md` lists as already there. Write the message in the style of the project's log, with the symptom and the cause. Never bypass a hook: if one refuses, report that you are blocked.
        out: { commit_id: text }
      - say: Committed as {commit_id}.
      - when: handover.choice == 'pull-request'
        steps:
          - id: open-pull-request
            do: |
              If the bug is an undisclosed vulnerability and the remote is public, report that you are blocked.
              Otherwise push this branch only, without force. Open a pull request with the text of `handover.md`, fitted to the project's template if it has one. If the fix is failing or unproven, make it a draft that does not close the bug report. Do not merge it.
            out: { pull_request_url: text }
          - say: Opened {pull_request_url}.
