title: Make a change
steps:
  - { id: plan, do: Plan it., writes: plan.md, out: { summary: text } }
  - { id: approval, ask: "{summary} Build it?", show: plan.md, revise: plan }
  - { id: build, do: Build it. }
  - { id: tests, check: sh tests.sh, fix: Fix what broke. }
  - id: acceptance
    ask: Is this what you wanted?
    options:
      accept: Accept it
      rework: { label: Change something, note: required, back_to: build }
