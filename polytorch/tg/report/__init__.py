"""The pages and figures that present Tg results."""
