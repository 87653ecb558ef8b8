"""A workflow with one rule, by which a test sees what a context is sent again."""

RULE = "Leave the kettle on."
NOTES = f"""
title: Take notes
rules: [{RULE}]
steps:
  - {{ id: first, do: Take a note., writes: first.md }}
  - {{ id: second, do: Take another., writes: second.md }}
  - {{ id: third, do: Take one more., writes: third.md }}
  - {{ id: fourth, do: Take the last., writes: fourth.md }}
"""
