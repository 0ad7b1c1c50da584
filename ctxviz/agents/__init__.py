"""Run agents: ours and the user's, live and replayed. Only this package imports deepagents."""
