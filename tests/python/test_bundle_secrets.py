"""What `bundle` refuses to put in an app, and who may read what it makes."""

import os
import stat

import pytest

from bundles import execute, write_files
from running import tagging

SECRET = "Zq7Xw9Kp2Lm4"
STAGES = "stages: [{script: s.py}]\n"
PRIVATE_KEY = "-----BEGIN {0}-----\n{1}\n-----END {0}-----\n".format("EC PRIVATE KEY", SECRET * 4)


def reading(name):
    return tagging("a", top=f"open(os.path.join(os.path.dirname(__file__), {name!r})).read()")


@pytest.fixture
def refusal(command, tmp_path):
    def refusal(files, *words):
        write_files(tmp_path, {"p.yaml": STAGES, "s.py": tagging("a")} | files)
        stderr = command("bundle", "p.yaml", "-o", "app", *words, status=2).stderr
        assert "Zq7" not in stderr and not (tmp_path / "app").exists()
        return stderr

    return refusal


@pytest.mark.parametrize(
    ("line", "form"),
    [
        (f"sources: rtsp://admin:{SECRET}@gate/1", "rtsp://admin:${PASSWORD}@gate/1"),
        (f"sources: 'rtsp://admin:1 {SECRET}@gate/1'", "rtsp://admin:${PASSWORD}@gate/1"),
        ("sources: rtsp://admin:password@gate/1", "rtsp://admin:${PASSWORD}@gate/1"),
        (f"sources: http://gate/?user=me&token={SECRET}", "http://gate/?user=me&token=${TOKEN}"),
        (f"sources: gst:rtspsrc user-pw={SECRET} ! fakesink", "user-pw=${USER_PW}"),
        (f"outputs: mqtt://me:{SECRET}@hub/t", "mqtt://me:${PASSWORD}@hub/t"),
        (f"# sources: rtsp://admin:{SECRET}@gate/1", "p.yaml:2: "),
        (f"# password: {SECRET}", 'os.environ["PASSWORD"]'),
    ],
    ids=range(8),
)
def test_a_secret_in_the_pipeline_file(refusal, line, form):
    assert form in refusal({"p.yaml": STAGES + line})


@pytest.mark.parametrize("setting", [f"s.url=http://me:{SECRET}@hub", f"s.api_key={SECRET}"])
def test_a_secret_in_a_setting(refusal, setting):
    assert f"--set {setting.partition('=')[0]}: holds a secret" in refusal({}, "--set", setting)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (".env", f"A={SECRET}", ".env: would be bundled, but is a file for secrets"),
        ("client.pem", PRIVATE_KEY, "client.pem: would be bundled, but holds a private key"),
        ("gate", SECRET, "gate: would be bundled, but ${file:...} names it"),
        ("a.json", f'{{\n"camera": "rtsp://me:{SECRET}@gate"}}', "a.json:2: holds a secret"),
        ("a.json", f'{{"api_key": "{SECRET}"}}', "If it is no secret, add --include"),
    ],
    ids=range(5),
)
def test_a_secret_in_a_file_that_a_script_reads(refusal, name, text, words):
    pipeline = STAGES + "sources: rtsp://admin:${file:gate}@gate/1"
    assert words in refusal({"p.yaml": pipeline, "s.py": reading(name), name: text})


def test_including_a_file_for_secrets_does_not_let_it_in(refusal):
    assert "is a file for secrets" in refusal({".netrc": SECRET}, "--include", ".netrc")


ORDINARY = {
    "p.yaml": """
        # A camera is rtsp://user:PASSWORD@host:554/1. Its password: ask bob@example.com
        sources:
          - rtsp://admin:${GATE}@gate:554/1?user=admin
        stages: [{script: s.py}]
        outputs:
          - mqtts://hub/t?cert=/etc/tls/a.pem&key=/etc/tls/a.key
    """,
    "s.py": reading("words.json")
    + "def url(user, password, key=None):\n"
    + "    token = os.environ['TOKEN']\n"
    + "    return f'rtsp://{user}:{password}@gate/?token={token}'\n",
    "words.json": '{"password": "Kennwort"}',
}


def mode_of(file):
    return stat.S_IMODE(file.stat().st_mode)


@pytest.fixture
def umask():
    before = os.umask(0o022)
    yield os.umask
    os.umask(before)


def test_an_ordinary_project_is_bundled_listed_and_kept_as_private(command, umask, tmp_path):
    write_files(tmp_path, ORDINARY)
    app, words = tmp_path / "app", ["bundle", "p.yaml", "-o", "app", "--include", "words.json"]
    assert "files:\n    p.yaml\n    s.py\n    words.json\n" in command(*words).stderr
    assert mode_of(app) == 0o755
    env = {"KERNHOST_CACHE": str(tmp_path / "cache")}
    umask(0o077)
    execute(app, "extract", tmp_path / "masked", env=env)
    assert mode_of(tmp_path / "masked/s.py") == 0o600
    for name in ORDINARY:
        (tmp_path / name).chmod(0o600)
    assert "is private" not in command(*words).stderr

    umask(0o022)
    assert "p.yaml is private, so the app is too" in command(*words).stderr
    assert mode_of(app) == 0o700
    execute(app, "extract", tmp_path / "private", env=env)
    assert mode_of(tmp_path / "private/p.yaml") == 0o600


def test_too_many_files_are_refused_before_any_script_is_loaded(refusal, tmp_path):
    (tmp_path / "data").mkdir()
    for number in range(100_001):
        # Links, which are far quicker to make than files. One file can have only so many.
        if number % 50_000 == 0:
            first = tmp_path / f"data/{number}"
            first.touch()
        else:
            os.link(first, f"{tmp_path}/data/{number}")
    stderr = refusal({"s.py": "raise SystemExit('loaded')"}, "--include", "data")
    assert "data: has too many files; a bundle holds at most 100000" in stderr
