"""The sections and figures that the reports of all regression tasks share."""
