"""The pages, figures and sentences that present DMA results."""
