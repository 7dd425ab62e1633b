"""The workbook and the plots."""
