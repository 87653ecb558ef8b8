id: bugfix
version: 1.0.0
title: Fix a bug
description: Reproduce a fault, find its cause, fix it and prove the fix with a test that failed before.
tags: [code, bug]
supersededBy: fix
initialActivity: reproduce
variables:
  - name: user_request
    type: string
    description: The bug report, or where to find it.
    required: true
  - name: planning_folder_path
    type: string
    description: Where the run keeps its documents.
    required: true
  - name: is_reproduced
    type: boolean
    defaultValue: false
  - name: reproduction_summary
    type: string
  - name: diagnosis_summary
    type: string
  - name: is_risky_fix
    type: boolean
    defaultValue: true
  - name: checks_passed
    type: boolean
    defaultValue: false
  - name: fix_summary
    type: string
  - name: commit_id
    type: string
  - name: pull_request_url
    type: string
  # Only checkpoints write the rest, so an agent cannot set them.
  - name: unproven_fix_approved
    type: boolean
    defaultValue: false
  - name: risky_fix_approved
    type: boolean
    defaultValue: false
  - name: commit_approved
    type: boolean
    defaultValue: false
  - name: push_approved
    type: boolean
    defaultValue: false
