"""From the bytes of a text file or a workbook to tables, whatever they measure."""
