"""What an analyst reads off a surface: peaks, onsets and activation energies."""
