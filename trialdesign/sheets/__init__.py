"""The one reader of tables that people save as CSV or Excel files."""

from trialdesign.sheets.cells import Cell, SheetError, heading_key, is_blank, name_key, text_of
from trialdesign.sheets.sheet import Sheet, read_sheet

__all__ = ["Cell", "Sheet", "SheetError", "heading_key", "is_blank", "name_key", "read_sheet", "text_of"]
