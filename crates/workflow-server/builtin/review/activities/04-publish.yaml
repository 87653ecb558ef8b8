id: publish
version: 1.0.0
name: Post the review
steps:
  - kind: technique
    technique: post-review
    actions:
      - action: message
        message: Posted as {posted_review_url}.
