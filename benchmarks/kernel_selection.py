"""A pytest plugin for the GPU check: only the cuda backend's tests, on a machine with no extras."""

import re
from collections.abc import Generator
from typing import Any

import pytest

MISSING = re.compile(r"No module named '(?!gpuseg|benchmarks|emulator|cupy)(\w+)")


def pytest_collection_modifyitems(items: list[Any]) -> None:
    def uses_cuda(item: Any) -> bool:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        return "cuda" in item.fixturenames or parameters.get("backend") == "cuda"

    items[:] = filter(uses_cuda, items)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report() -> Generator[None, Any, Any]:
    return _excused((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, Any, Any]:
    return _excused((yield))


def _excused(report: Any) -> Any:
    """Turn a failure for want of a package, such as rasterio, into a skip."""
    if report.failed and (missing := MISSING.search(report.longreprtext)):
        report.outcome = "skipped"
        report.longrepr = (report.nodeid, 0, f"Skipped: {missing[1]} is not installed")
    return report
