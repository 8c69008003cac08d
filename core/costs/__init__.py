"""Learn what each street costs from the totals of whole trips, and route by it."""
