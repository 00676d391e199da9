"""What `polytorch prony` shows and writes."""
