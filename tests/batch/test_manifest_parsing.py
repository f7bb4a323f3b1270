"""Valid manifests give exact jobs. Any other gives jobs with distinct outputs, or a ValueError that names it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mstrack.batch.manifest import read_manifest
from tests.fuzzing import mutate_text, try_parse, vary_encoding

MANIFEST = "video,keyframes,project,format,out\na/b.mp4,a/b.csv,,,\nc,c.xml,p.mstrack,coco,d/e.json\n"
DATASET_MANIFEST = "video,keyframes,format,out\na.mp4,a.csv,yolo-seg,set\nb.mp4,b.csv,yolo-seg,./set\nc,c.xml,png,d\n"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("parsing")


@given(st.data(), st.sampled_from([",", ", ", ";", "\t"]), st.permutations(range(5)), st.booleans())
def test_any_dialect_gives_the_same_jobs(directory, data, separator, column_order, is_uppercase):
    text = MANIFEST.replace("video", "VIDEO").replace("coco", "COCO") if is_uppercase else MANIFEST
    lines = (separator.join(line.split(",")[index] for index in column_order) for line in text.splitlines())
    (directory / "jobs.csv").write_bytes(data.draw(vary_encoding("\n".join(lines))))
    root = directory.resolve()
    assert [job[:6] for job in read_manifest(directory / "jobs.csv")] == [
        (2, root / "a/b.mp4", root / "a/b.csv", root / "out/a/b.mstrack", "csv", root / "out/a/b.csv"),
        (3, root / "c", root / "c.xml", root / "p.mstrack", "coco", root / "d/e.json"),
    ]


@given(mutate_text(MANIFEST))
def test_mutated_manifests_are_valid_or_rejected(directory, text):
    (directory / "jobs.csv").write_bytes(text.encode())
    jobs = try_parse(lambda: read_manifest(directory / "jobs.csv"), "jobs.csv") or []
    assert len({path for job in jobs for path in (job.project, job.out)}) == 2 * len(jobs)


@given(mutate_text(DATASET_MANIFEST))
def test_jobs_of_a_mutated_manifest_share_only_a_dataset_of_one_format(directory, text):
    (directory / "jobs.csv").write_bytes(text.encode())
    jobs = try_parse(lambda: read_manifest(directory / "jobs.csv"), "jobs.csv") or []
    for job in jobs:
        formats = [other.format for other in jobs if other.out.resolve() == job.out.resolve()]
        assert (set(formats), len(formats) > 1) == ({job.format}, job.is_shared)


def test_the_home_directory_is_expanded_and_passwords_are_redacted(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    (tmp_path / "jobs.csv").write_text("video,keyframes\n~/a.mp4,a.csv")
    assert read_manifest(tmp_path / "jobs.csv")[0].video == tmp_path / "me/a.mp4"
    (tmp_path / "jobs.csv").write_text("video,keyframes\nrtsp://me:secret@camera/1,a.csv")
    with pytest.raises(ValueError, match=r"row 2: rtsp://\*\*\*@camera/1 is a URL"):
        read_manifest(tmp_path / "jobs.csv")
