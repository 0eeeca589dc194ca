"""Keep the tables, the views and the planner's statistics up to date."""
