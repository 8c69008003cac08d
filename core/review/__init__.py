"""What the dock adds to a result: disagreements, street summaries and the user's edits."""
