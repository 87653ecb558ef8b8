"""Each test runs in three settings, unless it names some with `only`."""

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Browser, expect, sync_playwright

from .agent import Agent
from .person import Person
from .project import Project
from .sites import Local, Site, Team

expect.set_options(timeout=30_000)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    only = metafunc.definition.get_closest_marker("only")
    metafunc.parametrize("setting", only.args if only else ["local", "team", "team-no-script"])


@pytest.fixture(scope="package")
def browser() -> Iterator[Browser]:
    program = shutil.which("chromium")
    assert program, "scripts/test-outside installs Chromium"
    with sync_playwright() as playwright:
        # Chromium's sandbox does not start as root.
        yield playwright.chromium.launch(executable_path=program, chromium_sandbox=os.geteuid() != 0)


@pytest.fixture
def project(tmp_path: Path) -> Project:
    return Project(tmp_path)


@pytest.fixture
def site(setting: str, project: Project, request: pytest.FixtureRequest) -> Iterator[Site]:
    site = Team(project, request.getfixturevalue("database")) if "team" in setting else Local(project)
    yield site
    site.stop()


@pytest.fixture
def agent(site: Site) -> Agent:
    return site.agent()


@pytest.fixture
def arrive(setting: str, browser: Browser, site: Site) -> Iterator[Callable[..., Person]]:
    """Takes the name to sign in with, if any, and the options of a browser context."""
    people: list[Person] = []

    def arrive(name: str | None, **options: Any) -> Person:
        people.append(Person(browser, site, "no-script" not in setting, **options))
        if name:
            people[-1].sign_in(name)
        return people[-1]

    yield arrive
    for person in people:
        person.context.close()
    assert [complaint for person in people for complaint in person.complaints] == []


@pytest.fixture
def ann(arrive: Callable[..., Person]) -> Person:
    return arrive("Ann Lee")
