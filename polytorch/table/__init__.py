"""The general task: any numeric columns from other columns, a repeat unit, or both."""
