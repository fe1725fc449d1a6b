import os
import struct
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import orjson
import pytest
import soxr

from pdwatch.errors import ModelError
from pdwatch.features import entropies
from pdwatch.models.file import SHIPPED, load_model
from tests.signals import audio, write_wav
from tests.support import json_lines, pdwatch


@pytest.fixture(scope="module")
def pd():
    samples = audio(2, "pd")
    return 0.5 * samples / np.abs(samples).max()


def by_file(stdout):
    files = {}
    for line in json_lines(stdout):
        files.setdefault(Path(line["file"]).name, []).append(line)
    return files


def test_json_has_the_public_fields_and_the_true_entropies(tmp_path, pd):
    path = write_wav(tmp_path / "a.wav", np.concatenate([pd[:8000], np.zeros(4500, np.float32)]))
    first, second, silent = json_lines(pdwatch("classify", path, "--json").stdout)
    assert (second["file"], second["index"], second["label"], second["quality"]) == (str(path), 1, "pd", "ok")
    assert 0.5 < first["confidence"] <= 1
    assert first["level_dbfs"] == pytest.approx(20 * np.log10(pd[:4000].std()), abs=0.01)
    names = "permutation_entropy", "weighted_permutation_entropy", "sample_entropy", "dispersion_entropy"
    assert {"label", "confidence", "features", "level_dbfs"} == {
        name for name in ("label", "confidence", "features", "level_dbfs") if silent[name] is None
    }
    assert silent["quality"] == "silent"
    assert [second["features"][name] for name in names[2:]] == pytest.approx(
        entropies(pd[4000:8000])[2:], abs=1e-6
    )


def test_recordings_as_users_have_them_give_the_clean_result(tmp_path, pd):
    write_wav(tmp_path / "clean.wav", pd)
    for rate_hz in 6000, 8000, 11_025, 44_100, 96_000, 192_000:
        write_wav(tmp_path / f"{rate_hz}.wav", soxr.resample(pd, 24_000, rate_hz), rate_hz, "PCM_16")
    for subtype in "PCM_U8", "PCM_24", "PCM_32", "DOUBLE", "ULAW":
        write_wav(tmp_path / f"{subtype}.wav", pd, subtype=subtype)
    write_wav(tmp_path / "inverted.wav", -pd)
    write_wav(tmp_path / "quiet.wav", pd / 100, subtype="PCM_16")
    write_wav(tmp_path / "offset.wav", soxr.resample(pd, 24_000, 48_000) / 10 + 0.3, 48_000)
    write_wav(tmp_path / "dead right.wav", np.column_stack([pd, 0 * pd]))
    write_wav(tmp_path / "Générateur nº 2.FLAC", pd, subtype="PCM_16")
    write_wav(tmp_path / "deeper" / "sun.aiff", pd, subtype="PCM_16")
    whole = write_wav(tmp_path / "unclosed.wav", pd, subtype="PCM_16").read_bytes()
    for name, riff, data in (
        ("unclosed", 36, 0),
        ("zeroed", 0, 0),
        ("stale", 20_036, 20_000),
        ("streamed", 0xFFFFFFFF, 0xFFFFFFFF),
    ):
        header = whole[:4] + struct.pack("<I", riff) + whole[8:40] + struct.pack("<I", data)
        (tmp_path / f"{name}.wav").write_bytes(header + whole[44:])
    (tmp_path / "tagged.wav").write_bytes(whole + b"LIST" + struct.pack("<I", 9000) + bytes(9000))
    for stray in ".DS_Store", "._clean.wav", "Thumbs.db":
        (tmp_path / stray).write_bytes(b"\0" * 100)
    (tmp_path / "notes.txt").write_text("Measured on the neutral, by the door.\n")

    done = pdwatch("classify", tmp_path, "--json")

    files = by_file(done.stdout)
    assert len(files) == 23
    for name, lines in files.items():
        assert [line["index"] for line in lines] == list(range(12)), name
        assert Counter(line["label"] for line in lines)["pd"] >= 10, name
    assert "Thumbs.db" in done.stderr
    assert "notes.txt" in done.stderr


def test_a_bad_file_is_named_and_the_rest_go_on(tmp_path, pd):
    good = write_wav(tmp_path / "z good.wav", pd, subtype="PCM_16").read_bytes()
    others = {
        "cut.flac": "PCM_16",
        "cut.rf64": "PCM_16",
        "cut.w64": "PCM_16",
        "cut.ogg": None,
        "cut.mp3": None,
    }
    for name, subtype in others.items():
        whole = write_wav(tmp_path / name, np.tile(pd, 4), subtype=subtype).read_bytes()
        (tmp_path / name).write_bytes(whole[: len(whole) * 2 // 3])
    (tmp_path / "cut.wav").write_bytes(good[: len(good) // 2 + 100])
    (tmp_path / "empty.wav").touch()
    (tmp_path / "header.wav").write_bytes(good[:20])
    (tmp_path / "garbage.wav").write_bytes(b"not audio at all" * 100)
    write_wav(tmp_path / "short.wav", pd[:3999])
    write_wav(tmp_path / "slow.wav", pd, 400)

    done = pdwatch("classify", tmp_path, tmp_path / "absent.wav", "--json", expect=1)

    causes = {
        "absent.wav": "no such file",
        **dict.fromkeys(others, "truncated"),
        "cut.wav": "truncated",
        "empty.wav": "empty",
        "garbage.wav": "cannot be read",
        "header.wav": "cannot be read",
        "short.wav": "shorter than one window",
        "slow.wav": "400 Hz",
    }
    for name, cause in causes.items():
        (line,) = [line for line in done.stderr.splitlines() if name in line]
        assert cause in line
    counts = {name: len(lines) for name, lines in by_file(done.stdout).items()}
    assert (counts["z good.wav"], counts["cut.wav"]) == (12, 6)
    assert min(counts[name] for name in others) >= 20


def test_channels_are_never_mixed(tmp_path, pd):
    path = write_wav(tmp_path / "right.wav", np.column_stack([0 * pd, pd]))
    first = pdwatch("classify", path)
    assert "silent 100%" in first.stdout
    assert "channel 1 is flat, but channel 2 is not" in first.stderr
    assert "12 windows; pd" in pdwatch("classify", path, "--channel", 2).stdout


def test_inspect_reads_audio(tmp_path):
    path = write_wav(tmp_path / "a.wav", np.array([[0.5, 1], [-0.25, 1], [0.5, 1]]), 400)
    (facts,) = json_lines(pdwatch("inspect", path, "--json").stdout)
    wanted = {
        "segments": 1,
        "points_per_segment": 3,
        "sample_interval_s": 0.0025,
        "min": -0.25,
        "max": 0.5,
        "mean": 0.25,
    }
    assert wanted.items() <= facts.items()


def test_a_damaged_model_stops_the_command_with_one_line(tmp_path, pd):
    model = tmp_path / "half.pdmodel"
    model.write_bytes(SHIPPED["audio"].read_bytes()[:5000])
    done = pdwatch("classify", write_wav(tmp_path / "a.wav", pd), "--model", model, expect=1)
    assert done.stderr.startswith(f"pdwatch: model {model}: damaged")
    assert (len(done.stderr.splitlines()), done.stdout) == (1, "")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest: manifest.update(format_version=3), "needs a newer pdwatch"),
        (lambda manifest: manifest.update(feature_version=99), "version 99"),
        (lambda manifest: manifest.update(feature_set="os"), "no feature set"),
        (lambda manifest: manifest["feature_names"].reverse(), "its features are not"),
        (lambda manifest: manifest["test_probabilities"].reverse(), "test vectors"),
        (lambda manifest: manifest.pop("classes"), "classes"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(tmp_path, change, cause):
    with zipfile.ZipFile(SHIPPED["audio"]) as shipped, zipfile.ZipFile(tmp_path / "m", "w") as changed:
        manifest = orjson.loads(shipped.read("manifest.json"))
        change(manifest)
        changed.writestr("manifest.json", orjson.dumps(manifest))
        for graph in "graph.onnx", "opinion.onnx":
            changed.writestr(graph, shipped.read(graph))
    with pytest.raises(ModelError, match=cause):
        load_model(tmp_path / "m")


def test_a_flipped_bit_never_gives_another_model(tmp_path):
    whole, shipped = SHIPPED["audio"].read_bytes(), load_model(SHIPPED["audio"])
    refused = 0
    for at in [
        *range(0, 60, 2),
        *range(100, len(whole), len(whole) // 20),
        *range(len(whole) - 140, len(whole), 3),
    ]:
        (tmp_path / "m").write_bytes(whole[:at] + bytes([whole[at] ^ 0x11]) + whole[at + 1 :])
        try:
            loaded = load_model(tmp_path / "m")
        except ModelError:
            refused += 1
        else:
            assert (loaded.id, loaded.manifest) == (shipped.id, shipped.manifest)
    assert refused > 20


def test_inspect_reads_scope_files(shared_data):
    done = pdwatch("inspect", shared_data / "scope-files" / "wr64xia_seq20.trc", "--json")
    assert json_lines(done.stdout)[0]["segments"] == 20
    refused = pdwatch("inspect", shared_data / "scope-files" / "wr64xia_header_only.trc", expect=1)
    assert "truncated" in refused.stderr


def test_a_channel_that_only_hisses_is_not_reported_healthy(tmp_path, pd):
    hiss = np.random.default_rng(0).integers(-1, 2, len(pd)) / 32_768
    path = write_wav(tmp_path / "right.wav", np.column_stack([hiss, pd]), subtype="PCM_16")
    done = pdwatch("classify", path, "--report", tmp_path / "page.html")
    assert "channel 1 is all but flat, but channel 2 is not" in done.stderr
    assert "the signal is on another channel" in (tmp_path / "page.html").read_text()
    assert "flat" not in pdwatch("classify", path, "--channel", 1).stderr


@pytest.mark.parametrize("command", ["classify", "replay"])
def test_a_truncated_file_with_a_dead_channel_has_both_named(tmp_path, pd, command):
    path = write_wav(tmp_path / "right.wav", np.column_stack([0 * pd, pd]), subtype="PCM_16")
    path.write_bytes(path.read_bytes()[:100_000])
    complaints = pdwatch(command, path, expect=1).stderr
    assert "truncated" in complaints
    assert "try --channel 2" in complaints


def test_onnxruntime_keeps_no_telemetry(tmp_path, pd):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_", "CI"))}
    pdwatch("classify", write_wav(tmp_path / "a.wav", pd), env={**env, "HOME": str(tmp_path)})
    assert not list(tmp_path.rglob("*onnxruntime*"))


def test_a_stations_keying_is_not_called_locked_to_the_mains(tmp_path):
    path = write_wav(tmp_path / "radio.wav", audio(2, "data_modulation", seed=2))
    assert {line["mains_hz"] for line in json_lines(pdwatch("classify", path, "--json").stdout)} == {None}
