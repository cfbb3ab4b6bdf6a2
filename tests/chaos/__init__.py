"""Real workers and real servers under faults, and a check of the history that they leave."""
