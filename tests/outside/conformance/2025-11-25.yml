# Each of these asks for something of the suite's own example server, named beside it.
server:
  - completion-complete # the prompt test_prompt_with_arguments
  - elicitation-sep1034-defaults # test_elicitation_sep1034_defaults
  - elicitation-sep1330-enums # test_elicitation_sep1330_enums
  - prompts-get-embedded-resource # test_prompt_with_embedded_resource
  - prompts-get-simple # test_simple_prompt
  - prompts-get-with-args # test_prompt_with_arguments
  - prompts-get-with-image # test_prompt_with_image
  - resources-read-binary # test://static-binary
  - resources-read-text # test://static-text
  - resources-subscribe # test://watched-resource
  - resources-templates-read # test://template/123/data
  - resources-unsubscribe # test://watched-resource
  - tools-call-audio # test_audio_content
  - tools-call-elicitation # test_elicitation
  - tools-call-embedded-resource # test_embedded_resource
  - tools-call-error # test_error_handling
  - tools-call-image # test_image_content
  - tools-call-mixed-content # test_multiple_content_types
  - tools-call-sampling # test_sampling
  - tools-call-simple-text # test_simple_text
  - tools-call-with-logging # test_tool_with_logging
  - tools-call-with-progress # test_tool_with_progress
  # Not a failure but a warning, which the suite counts as one: it cannot test a server that issues no session id.
  - server-sse-multiple-streams:server-sse-multiple-streams-session
