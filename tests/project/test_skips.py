"""CI cannot go green by skipping. See tests/support/skips.py."""

import pytest

pytest_plugins = ["pytester"]

WAYS = {
    "call": "def test(): pytest.skip({!r})",
    "mark": "@pytest.mark.skipif(True, reason={!r})\ndef test(): pass",
    "fixture": "@pytest.fixture\ndef tool(): pytest.skip({!r})\ndef test(tool): pass",
    "module": "pytest.importorskip('absent', reason={!r})",
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("reason", "options", "fails"),
    [
        ("no PyTorch", ["--strict-skips"], True),
        ("no PyTorch", [], False),
        ("this processor lacks neon", ["--strict-skips"], False),
    ],
)
def test_only_an_unexpected_skip_fails_and_only_on_request(pytester, way, reason, options, fails):
    pytester.makepyfile(f"import pytest\n{WAYS[way].format(reason)}\ndef test_other(): pass")
    result = pytester.runpytest_inprocess("-p", "tests.support.skips", *options)
    assert (result.ret not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)) == fails
    assert result.parseoutcomes().get("skipped", 0) == (not fails)
