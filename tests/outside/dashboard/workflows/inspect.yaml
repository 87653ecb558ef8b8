title: Inspect from two sides
steps:
  - id: reviews
    parallel:
      - { id: security, do: Look for holes. }
      - { id: docs, do: Read the docs., model: small }
  - { id: tests, check: sh tests.sh }
  - { id: sum-up, do: Sum up. }
