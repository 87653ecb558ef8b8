id: review
version: 1.0.0
title: Review a change
description: Review a pull request, branch or uncommitted change. Each finding is checked, then ranked. Edits nothing.
tags: [code, review]
supersededBy: code-review
initialActivity: scope
variables:
  - name: user_request
    type: string
    description: What to review, and any concern to focus on.
    defaultValue: Review the current change.
  - name: planning_folder_path
    type: string
    description: Where the run keeps its documents.
    required: true
  - name: pull_request_url
    type: string
    defaultValue: ""
  - name: review_areas
    type: array
  - name: current_area
    type: string
  - name: review_summary
    type: string
  - name: posted_review_url
    type: string
  # Only a checkpoint writes this, so an agent cannot set it.
  - name: posting_approved
    type: boolean
    defaultValue: false
