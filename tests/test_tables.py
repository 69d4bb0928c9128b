from hypothesis import given
from hypothesis import strategies as st

from pipeline.tables import read_table, write_table
from tests.support import rows_of


@given(st.lists(st.text("'=+-@,;\"1aé \n", min_size=1).map(str.strip).filter(bool), max_size=8))
def test_text_comes_back_as_it_was(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("table") / "table.csv"
    write_table(path, ["path"], ([text] for text in texts))
    with path.open("rb") as file:
        assert [row["path"] for _, row in read_table(file, path, ["path"])] == texts


def test_a_formula_stays_text_in_a_spreadsheet(tmp_path):
    write_table(tmp_path / "t.csv", ["x"], [["=1+1"], ["@SUM(A1)"], ["-1+2"], ["-1.5"]])
    assert [row["x"] for row in rows_of(tmp_path / "t.csv")] == [
        "'=1+1",
        "'@SUM(A1)",
        "'-1+2",
        "-1.5",
    ]
