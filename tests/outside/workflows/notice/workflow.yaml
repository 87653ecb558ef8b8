id: notice
version: 1.0.0
title: Post a notice
initialActivity: draft
variables:
  - { name: notice_text, type: string }
  - { name: notice_approved, type: boolean, defaultValue: false }
