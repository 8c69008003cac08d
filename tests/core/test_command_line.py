import json
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from geopandas.testing import assert_geodataframe_equal

from streetmatch.core import api, cli, job, result
from streetmatch.core.errors import InputError

SAMPLE = str(job.SAMPLE)


@pytest.fixture
def output(tmp_path):
    return tmp_path / "my résultat.gpkg"


def run_match(output, *options):
    return cli.main(["match", SAMPLE, SAMPLE, "-o", str(output), *options])


def test_match_writes_what_the_api_returns(output, capsys, sample):
    assert run_match(output, "--json", "--reference", SAMPLE) == 0
    printed = capsys.readouterr()
    summary = json.loads(printed.out)
    assert "100%" in printed.err
    assert summary["points"] == len(sample[1])
    assert summary["match_seconds"].keys() == {"hmm", "transformer"}
    stored, direct = api.read_result(output), api.match(SAMPLE, SAMPLE, reference=SAMPLE)
    direct.save(output, overwrite=True)
    for layer in ("routes", "segments", "points"):
        assert_geodataframe_equal(getattr(stored, layer), getattr(direct, layer))
        assert_geodataframe_equal(getattr(api.read_result(output), layer), getattr(direct, layer))
    pd.testing.assert_frame_equal(stored.metrics, direct.metrics)
    assert stored.info["model"]["file"] == "bundled"


def test_evaluate_agrees_with_match(output, capsys, tmp_path):
    run_match(output, "--json", "--reference", SAMPLE)
    wanted = json.loads(capsys.readouterr().out)["metrics"]
    table = tmp_path / "metrics.csv"
    assert cli.main(["evaluate", SAMPLE, str(output), SAMPLE, "--json", "-o", str(table)]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"] == wanted
    assert len(pd.read_csv(table)) == 40


def test_an_output_is_replaced_only_when_asked_and_only_whole(output, capsys):
    output.write_text("precious")
    assert run_match(output) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert run_match(output, "--overwrite", "--trip-field", "nope") == 1
    assert "no field 'nope'" in capsys.readouterr().err
    assert output.read_text() == "precious"
    assert run_match(output, "--overwrite") == 0
    assert "agreement against" in capsys.readouterr().out
    assert [path for path in output.parent.iterdir() if path.name != "cache"] == [output]


def test_an_input_is_never_replaced(output, capsys):
    output.write_bytes(job.SAMPLE.read_bytes())
    assert cli.main(["match", str(output), SAMPLE, "-o", str(output), "--overwrite"]) == 1
    assert "one of the inputs" in capsys.readouterr().err
    assert output.read_bytes() == job.SAMPLE.read_bytes()


@pytest.mark.parametrize("option", ["--costs", "--model", "--reference"])
def test_nor_is_the_file_of_an_option_however_it_is_spelled(output, capsys, monkeypatch, option):
    for home in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(home, str(output.parent))
    output.write_text("precious")
    assert run_match(f"~/{output.name}", "--overwrite", option, str(output)) == 1
    assert "one of the inputs" in capsys.readouterr().err


def test_scores_are_not_written_under_another_formats_name(output, capsys):
    assert cli.main(["evaluate", SAMPLE, SAMPLE, SAMPLE, "-o", str(output)]) == 1
    assert "must end in .csv" in capsys.readouterr().err


def test_an_output_that_cannot_be_written(output, capsys):
    output.write_text("a file, not a folder")
    assert run_match(output / "out.gpkg") == 1
    assert "cannot be written" in capsys.readouterr().err


def test_foreign_and_newer_results_are_refused(output):
    with pytest.raises(InputError, match="not a StreetMatch result"):
        api.read_result(SAMPLE)
    run_match(output, "--matcher", "hmm")
    with closing(sqlite3.connect(output)) as database, database:
        database.execute(
            "update gpkg_metadata set metadata = replace(metadata, ?, ?)",
            [f'"format_version": {result.FORMAT_VERSION}', '"format_version": 99'],
        )
    with pytest.raises(InputError, match="newer StreetMatch"):
        api.read_result(output)
    with pytest.raises(InputError, match="newer StreetMatch"):
        api.evaluate(SAMPLE, output, SAMPLE)
