import pytest
from numpy.testing import assert_array_equal

from csv_columns import Column, DataError, read_columns

COLUMNS = [Column(["time_s", "time"]), Column(["pressure_mmHg"], low=0, high=2000)]
HEADER = "time_s,pressure_mmHg\n"


@pytest.fixture
def read(tmp_path):
    def read(content, columns=COLUMNS):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_columns(path, columns)

    return read


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "0.008,80.5\n1,1200\n",
        "time_s;pressure_mmHg\n0,008;80,5\n1;1.200\n",
        "time_s\tpressure_mmHg\n0.008\t80.5\n1.000\t1,200\n",
        "time_s   pressure_mmHg\n  0.008   80.5\n  1   1200\n",
        HEADER + '"0,008","80,5"\n"1","1 200"\n',
        "\ufefftime_s,pressure_mmHg\r\n0.008,80.5\r\n1,1200",
        "time_s,pressure_mmHg\r8e-3,+80.5\r1.,1.2E3\r",
        "sep=;\nWard 3, bed 2;\n;\nTIME;Pressure (mmHg);\n\n0,008; 80,5 ;\n;;\n1;1200;\n",
        'note,pressure_mmHg,time_s\n"calm, then\nnot",80.5,0.008\n,1200,1\n',
        "# time_s,pressure_mmHg\n0.008,80.5\n# recalibrated, twice\n1,1200\n",
        HEADER + "0.008,80.5\n" + HEADER + "1,1200\n",
        (HEADER + "0.008,80.5\n1,1200\n").encode("utf-16"),
        ("Gr\xf6\xdfe\n" + HEADER + "0.008,80.5\n1,1200\n").encode("cp1252"),
    ],
)
def test_every_spelling_gives_the_same_numbers(read, content):
    assert_array_equal(read(content), [[0.008, 1], [80.5, 1200]])


def test_labels_are_kept_as_written(read):
    columns = [Column(["film"], is_label=True), Column(["rating"])]
    films, ratings = read("film,rating\n0104257,8\n#12,7\n", columns)
    assert (films.tolist(), ratings.tolist()) == (["0104257", "#12"], [8, 7])


def test_rows_with_a_missing_value_are_left_out_with_a_note(read, capsys):
    assert_array_equal(read(HEADER + "0,80\n1,\n2,NaN\n#N/A,3\n4,90\n"), [[0, 4], [80, 90]])
    assert "3, from line 3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no complete row"),
        ("time_s,pressure_mmHg\n0,\n1,\n", "no complete row.*line 2 has no .pressure_mmHg"),
        ("time_s;volume\n0;1\n", r"no column headed 'pressure_mmHg'. Line 1 has \['time_s', 'vol"),
        ("0,80\n1,90\n", "no column headed 'time_s' or 'time'"),
        ("time,Time,pressure_mmHg\n0,1,2\n", "two columns"),
        (HEADER + "0,80\n\n1,high\n", "line 4: the pressure_mmHg 'high' is not a number"),
        (HEADER + "0,inf\n", "line 2.*not a number"),
        (HEADER + "0,1e999\n", "line 2.*not a number"),
        (HEADER + "#DIV/0!,80\n", "line 2.*not a number"),
        (HEADER + "0,-99.99\n", "line 2.*not between 0 and 2000"),
        (HEADER + "0,008,80,5\n", "line 2 should have 2 cells"),
        ("time_s,pressure_mmHg,note\n0,80,a\n1,8", "line 3 should have 3 cells"),
        (HEADER + '0,80\n"1,90\n2,100\n', "line 3 should have 2 cells"),
        ("time_s;pressure_mmHg\n1;1.200\n", "line 2: '1.200' could be 1.2 or 1200"),
        ("time_s;pressure_mmHg\n0,5;80,5\n1,5;80.5\n", "line 3.*as the rest of the file"),
        (b"PK\x03\x04\x14\x00\x00\x00", "not a text file"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(DataError, match=f"data.csv: .*{message}"):
        read(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(DataError, match="absent.csv: No such file"):
        read_columns(tmp_path / "absent.csv", COLUMNS)
