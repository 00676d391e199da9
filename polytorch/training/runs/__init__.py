"""What a run leaves behind: its folder, record, TensorBoard events and summary."""
