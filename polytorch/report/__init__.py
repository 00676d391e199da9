"""What every report shares: the frame of the page, and figures. Nothing here imports torch."""
