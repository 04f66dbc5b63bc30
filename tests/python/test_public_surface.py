"""What is public is kept for ever, and so is what users have stored."""

import json
import re

import pytest

from public_surface import surface
from references import ROOT

FIXTURES = ROOT / "tests/fixtures"


def relaxes(new, old):
    """A parameter may gain a default, and `**params` may have optional ones named before it."""
    if old.endswith("(**params)"):
        named = new.removeprefix(old.removesuffix("**params)"))
        return bool(re.fullmatch(r"(\w+=[^,]*, )*\*\*params\)", named))
    required = r"(?:(?<=\()|(?<=,\\ ))(\w+)(?=,|\\\))"
    return bool(re.fullmatch(re.sub(required, r"\1(=[^,]*)?", re.escape(old)), new))


def extends(new, old):
    """A function may gain optional parameters at its end, and a struct or an enum members."""
    if relaxes(new, old):
        return True
    parts = re.fullmatch(r"(.*?) ?([)}]( \w+)?)", old)
    if not parts or not (new.startswith(parts[1]) and new.endswith(parts[2])):
        return new == old
    added = new[len(parts[1]) : -len(parts[2])]
    if parts[2] != ")":
        return added[0] in ", "
    is_optional = re.fullmatch(r"(, |(?<=\())?(\*|\*\*?\w+|\w+=.*)(, (\*\*?\w*|\w+=.*))*", added)
    return not added or (not old.startswith("c ") and bool(is_optional) and added[0] in ",*")


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("python f(a, b=1)", "python f(a, b=1, c=2)", True),
        ("python f(a, b=1)", "python f(a, b=1, *, c=2)", True),
        ("python f(a)", "python f(a, c)", False),
        ("python f(a)", "python f(ab=1)", False),
        ("python f(a, b=1)", "python f(a, b=12)", False),
        ("python f(a, b, c=1)", "python f(a, b=2, c=1)", True),
        ("python f(a, b=1)", "python f(a, b)", False),
        ("python f(**params)", "python f(a=1, b=None, **params)", True),
        ("python f(**params)", "python f(a, **params)", False),
        ("python f(**params)", "python f(a=1)", False),
        ("python f(**params)", "python g(a=1, **params)", False),
        ("c int f(int a)", "c int f(int a, int b)", False),
        ("c typedef struct s { int a; } s", "c typedef struct s { int a; int b; } s", True),
        ("c typedef struct s { int a; } s", "c typedef struct s { int b; int a; } s", False),
        ("yaml stages", "yaml stages.name", False),
    ],
)
def test_only_additions_count_as_keeping_an_entry(old, new, is_kept):
    assert extends(new, old) == is_kept


def test_nothing_public_has_gone_and_nothing_has_become_public_unnoticed():
    recorded, found = (
        set((FIXTURES / "public_surface.txt").read_text().splitlines()),
        set(surface()),
    )
    added = found - recorded
    assert [old for old in recorded - found if not any(extends(new, old) for new in added)] == []
    assert not added, "if these are meant to be public for ever, see public_surface.py"


def assert_holds(new, old):
    """Later versions may add fields."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert type(new) is type(old)
        assert new == (pytest.approx(old, abs=0.01) if isinstance(old, float) else old)


def test_a_pipeline_of_version_1_gives_its_records(command, device):
    folder = FIXTURES / "version_1"
    stored = [json.loads(line) for line in (folder / "records.jsonl").read_text().splitlines()]
    records = command("--device", device, "run", folder / "pipeline.yaml").records
    assert "as asked" in stored[-1]["error"].pop("message")
    assert "as asked" in records[-1]["error"]["message"]
    assert_holds(records, stored)
