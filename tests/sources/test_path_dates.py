"""A document's year comes from its file name or its directories, and is never a wrong one."""

import pytest

from limner.sources.path_dates import parse_path_years
from tests.support.documents import write_document

YEAR_1917 = """
1917-06-09.pdf 19170609.pdf gazette_1917_06_09_p3.pdf gazette-09-06-1917.pdf 06.29.1917.pdf
gazette-1917.pdf Gazette1917.pdf 1917.pdf 1917-06.pdf gazette_1917-06_no1850.pdf 09061917.pdf
Gazette,~June~9,~1917.pdf 9~juni~1917.pdf 1917/issue-1850.pdf 1917/1850.pdf 1917/06/09/a.pdf
sn92053934/1917060901/1850.pdf sn92053934/1917/06/09/ed-1/seq-2.pdf sn92053934_19170609_ed-1.pdf
gazette-1917/12.pdf 1917/gazette/june/a.pdf 1914-1918/1917/a.pdf 1916/1917-01-01.pdf
scans-2024/1917/a.pdf 2024-01-05/gazette-1917.pdf 19170609_scanned_2024-01-05.pdf
issue-1917-06-09.pdf issue_19170609.pdf sn19200101/1917/a.pdf 1917_01_06.pdf 1917-12.pdf
"""
NO_YEAR = """
minutes.pdf 0001.pdf issue-1917.pdf No.~1917.pdf page_1850.pdf sn19170609.pdf 191706099999.pdf
scan_2024-01-05.pdf 20240105_101500.pdf project-2024/a.pdf 2024/newspapers/a.pdf 2999.pdf
1917/gazette-1850.pdf tmp1917ab/a.pdf 19171399.pdf 1920x1080.pdf a1917.pdf
0c1f7e3a-1917-4b6e-9d55-0f8c2b7a1e44.pdf
"""


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, (1917, 1917)) for name in YEAR_1917.split()),
        *((name, None) for name in NO_YEAR.split()),
        ("gazette-1914-1918.pdf", (1914, 1918)),
        ("1914-18/a.pdf", (1914, 1918)),
        ("19161201-19170131.pdf", (1916, 1917)),
        ("1901-03.pdf", (1901, 1901)),
        ("gazette_1917_1918.pdf", (1917, 1918)),
        ("gazette-2004-06-09.pdf", (2004, 2004)),
        ("gazette/2004/06/a.pdf", (2004, 2004)),
    ],
)
def test_parse_path_years(name, expected):
    assert parse_path_years("/srv/" + name.replace("~", " ")) == expected


@pytest.mark.slow
def test_pages_get_year_of_path_unless_catalogue_has_one(limner):
    directory = limner.directory / "gazette"
    directory.mkdir()
    write_document(directory / "1917-06-09.pdf", [1, 2])
    write_document(directory / "1918-01-01.pdf", [3])
    catalogue = limner.directory / "dates.csv"
    catalogue.write_text("file,date\ngazette/1918-01-01.pdf,1920\n")
    limner.run_command("enrich", directory, "--plugins", "colour", "--metadata", catalogue)

    assert [picture.year for picture in limner.list_pictures()] == [1917, 1917, 1920]
