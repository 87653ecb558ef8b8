id: fix
version: 1.0.0
name: Fix and prove
steps:
  - kind: loop
    id: until-checks-pass
    loopType: doWhile
    condition: { type: simple, variable: checks_passed, operator: "==", value: false }
    maxIterations: 3
    steps:
      - kind: technique
        technique: apply-fix
      - kind: technique
        technique: prove-fix
  - kind: checkpoint
    id: delivery
    message: "{fix_summary}\n\nReproduced first: {is_reproduced}. Checks passed: {checks_passed}. Details are in {planning_folder_path}/fix.md. What next?"
    blocking: false
    defaultOption: keep
    autoAdvanceMs: 120000
    options:
      - id: keep
        label: Finish without committing
      - id: commit
        label: Commit
        effect:
          setVariable:
            commit_approved: true
      - id: pull-request
        label: Commit, push and open a pull request
        effect:
          setVariable:
            commit_approved: true
            push_approved: true
      - id: revise
        label: Change the fix
        description: Say how in a note.
        effect:
          transitionTo: fix
transitions:
  - to: deliver
    condition: { type: simple, variable: commit_approved, operator: "==", value: true }
  - to: __terminal__
    isDefault: true
