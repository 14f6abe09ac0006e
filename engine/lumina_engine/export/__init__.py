"""Tables, workbook, report and cases for planners."""
