"""A pytest plugin: with --strict-skips, as in CI, a test may skip only for one of the expected reasons."""

import pytest

# Each is a part of a reason.
EXPECTED = [
    "this processor lacks",
    "no test data",  # it is kept outside the repository
    "Hugging Face hub",
    "no exported models",  # `make models` writes gigabytes
    "only on CUDA",
    "the real horizon tools",  # they need Python 3.10 and 6 GB
    "this user cannot mount",
]


def pytest_addoption(parser):
    parser.addoption(
        "--strict-skips", action="store_true", help="fail a test that skips for an unexpected reason"
    )


def judged(report, config):
    if report.skipped and not hasattr(report, "wasxfail") and config.getoption("strict_skips"):
        *_, reason = report.longrepr
        if not any(words in reason for words in EXPECTED):
            report.outcome = "failed"
            report.longrepr = f"{reason}\nInstall what it needs in .ci/run, or add the reason to {__name__}."
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return judged((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """For a module that skips as a whole."""
    return judged((yield), collector.config)
