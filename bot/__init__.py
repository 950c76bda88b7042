"""The wiki client, database, agent and user interfaces; `models` does the scoring."""

__version__ = "0.3.0"
