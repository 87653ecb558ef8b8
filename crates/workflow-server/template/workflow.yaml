# yaml-language-server: $schema=.schemas/workflow.schema.json
id: "WORKFLOW_NAME"
version: 1.0.0
title: Plan, then carry out
description: Write a short plan, have the user approve it, then follow it.
initialActivity: plan
variables:
  # The server sets the first two when a run starts.
  - name: user_request
    type: string
    description: What the user asked for.
    required: true
  - name: planning_folder_path
    type: string
    description: Where the run keeps its documents.
    required: true
  - name: plan_summary
    type: string
  - name: result_summary
    type: string
  # Only a checkpoint writes this, so an agent cannot set it.
  - name: plan_approved
    type: boolean
    defaultValue: false
