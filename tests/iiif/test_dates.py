import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from limner.iiif.dates import parse_years

TEXTS_BY_YEARS = {
    (1650, 1650): [
        "ca. 1650",
        "c1650",
        "um 1650",
        "[1650?]",
        "1650.",
        "M.DC.L.",
        "1560 [i.e. 1650]",
    ],
    (1914, 1918): [
        "1914\u201318",
        "1914 - 1918",
        "between 1914 and 1918",
        "1914/8",
        "1914-08-01/1918-11-11",
    ],
    (1920, 1929): ["1920s", "the 1920's", "[192-?]", "192.", "192X", "1920er Jahre", "early 1920s"],
    (1601, 1700): [
        "17th century",
        "XVIIe siècle",
        "17. Jahrhundert",
        "17de eeuw",
        "late 17th cent.",
        "s. XVII",
    ],
    (1601, 1800): ["17th-18th centuries", "XVIIe-XVIIIe siècle"],
    (1701, 1800): ["1701/1800"],
    (1800, 1899): ["18--", "[18--?]", "1800s"],
    (1908, 1908): [
        "May 24, 1908",
        "24 mei 1908",
        "01/02/1908",
        "1908-05",
        "19080524",
        "1908 Sept. 3",
        "Décembre 1908",
    ],
    (1925, 1927): [
        "1925-03/1927-11",
        "19250314/19271102",
        "19250314-19271102",
        "1925/1927-11",
        "1925-03-14/1927-11",
        "1925-03 - 1927-11",
        "1925年-1927年",
        "1925年\u301c1927年",
        "1925-1927 \u0433\u0433.",
    ],
    (1944, 1944): [
        *("1944年", "1944年5月3日", "\uff11\uff19\uff14\uff14年", "1944년 5월", "1944年頃"),
        *("1944 \u0433.", "1944\u0433", "1944 r.", "1944-03/1944-11", "19440503T1200"),
        *("1363/1944", "1944/1363", "1363 [1944]", "1363 AH / 1944 AD", "1323/1944"),
        *("5704/1944", "2487 (1944)"),
    ],
    (1940, 1949): ["1940年代", "1940-\u0435 \u0433\u0433."],
    (1899, 1901): ["1899-1901"],
    (-500, -500): ["500 BC", "ca. 500 B.C.E.", "500 v. Chr."],
    (-500, -401): ["5th century BC"],
    (-300, -200): ["300-200 BC"],
    (-50, 50): ["50 BC - 50 AD"],
    (79, 79): ["AD 79"],
}
UNSUPPORTED_TEXTS = [
    *("1363-1944", "1362-1363/1943-1944", "昭和19年", "民國33年"),
    *(
        "n.d.",
        "s.d.",
        "",
        "unknown",
        "before 1650",
        "after 1650",
        "not after 1700",
        "1650-",
        "-1650",
    ),
    *(
        "1285 AH",
        "5608 [Hebrew]",
        "MS 1650",
        "1650 pages",
        "12",
        "350",
        "0000",
        "9999",
        "1918-1914",
    ),
    *("01/02/03", "an XII", "Showa 12", "mix", "1925s", "1899-02/03 x"),
]


@pytest.mark.parametrize(
    ("text", "years"), [(text, years) for years in TEXTS_BY_YEARS for text in TEXTS_BY_YEARS[years]]
)
def test_parse_years_returns_range(text, years):
    assert parse_years(text) == years


@pytest.mark.parametrize("text", UNSUPPORTED_TEXTS)
def test_parse_years_returns_none_for_unsupported_text(text):
    assert parse_years(text) is None


DATE_TOKENS = st.sampled_from(
    [
        *"0159-/.,[]? ",
        "18",
        "1650",
        "th",
        "century",
        "siècle",
        "BC",
        "AD",
        "ca.",
        "s",
        "XV",
        "May",
        "to",
        "٣",
        "²",
    ]
)


@settings(max_examples=500)
@given(st.lists(DATE_TOKENS, max_size=8).map("".join) | st.text(max_size=20))
def test_parse_years_never_returns_invalid_range(text):
    years = parse_years(text)

    assert years is None or -100_000 < years[0] <= years[1] <= 2100


@given(
    st.dates().filter(lambda day: 1000 <= day.year <= 2100),
    st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%B %d, %Y", "%d %b %Y"]),
)
def test_parse_years_extracts_year_from_full_date(day, date_format):
    assert parse_years(day.strftime(date_format)) == (day.year, day.year)
