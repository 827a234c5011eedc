"""One small table, and ways to look at what was read."""

from datetime import datetime

import numpy as np

from basisfit.tables.files import ReadOptions, open_table
from basisfit.tables.table import Labels

COLUMNS = {
    "day": [datetime(2020, 1, 13), datetime(2020, 2, 2), datetime(2020, 3, 25), datetime(2021, 4, 4)],
    "city": ["Zürich", "Mobile, AL", "None", None],
    "x": [1.5, 2.25, None, 4.0],
    "y": [1200.25, -3.0, 4.5, 5000.0],
}
CSV = """day,city,x,y
2020-01-13,Zürich,1.5,1200.25
2020-02-02,"Mobile, AL",2.25,-3
2020-03-25,None,,4.5
2021-04-04,NA,4,5000
"""


def values(column):
    if isinstance(column, Labels):
        return [column.names[code] if code >= 0 else None for code in column.codes]
    return np.where(np.isnan(column), None, column.astype(object)).tolist()


def columns_of(table, names=None):
    names = names or list(table.kinds)
    batches = [batch for part in table.parts(names) for batch in part()]
    return {name: [value for batch in batches for value in values(batch.columns[name])] for name in names}


def read(*sources, names=None, kinds=None, **options):
    with open_table(sources, ReadOptions(**options), kinds or {}) as table:
        return columns_of(table, names)
