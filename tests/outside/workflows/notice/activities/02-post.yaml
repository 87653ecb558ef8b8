id: post
version: 1.0.0
name: Post the notice
steps:
  - { kind: technique, technique: pin-notice }
