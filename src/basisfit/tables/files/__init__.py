"""Tables in files: reading them as people save them, and writing them back with new columns.

Importing this package is cheap: Arrow and the workbook libraries load when a file is opened.
"""

from basisfit.tables.files.inputs import choose_inputs
from basisfit.tables.files.table import FileTable, open_table
from basisfit.tables.files.write import write_with_columns
from basisfit.tables.options import ReadOptions

__all__ = ["FileTable", "ReadOptions", "choose_inputs", "open_table", "write_with_columns"]
