"""Real coding clients, run headless against a mock model. Tests start from the `connect` fixture."""
