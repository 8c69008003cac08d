"""The Costs tab: learn what each street costs, show it, and route by it."""
