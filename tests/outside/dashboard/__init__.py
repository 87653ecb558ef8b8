"""People use the dashboard in Chromium, while a scripted agent works on their runs."""
