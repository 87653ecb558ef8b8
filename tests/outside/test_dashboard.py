"""A person watches a run in Chromium and answers its gate, while an agent works on it over stdio."""

import os
import re
import shutil
import subprocess
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from mcp import Client, StdioServerParameters
from playwright.async_api import Browser, Page, async_playwright, expect
from replica import environment
from replies import call, text, turn

pytestmark = pytest.mark.anyio
expect.set_options(timeout=30_000)


@dataclass
class Site:
    url: str
    folder: Path
    process: subprocess.Popen[str]


def command(*arguments: str) -> list[str]:
    return [os.environ["WORKFLOW_SERVER_BINARY"], *arguments]


@pytest.fixture
def site(tmp_path: Path) -> Iterator[Site]:
    arguments = command("dashboard", "--port", "0")
    with subprocess.Popen(arguments, env=environment(tmp_path), stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            [url] = re.findall(r"http://\S+", process.stdout.readline())
            yield Site(url, tmp_path, process)
        finally:
            process.kill()


@pytest.fixture
async def agent(site: Site) -> AsyncIterator[Client]:
    program, *arguments = command("serve")
    async with Client(StdioServerParameters(command=program, args=arguments, env=environment(site.folder))) as client:
        yield client


@pytest.fixture
async def browser() -> AsyncIterator[Browser]:
    program = shutil.which("chromium")
    assert program, "scripts/test-outside installs Chromium"
    async with async_playwright() as playwright:
        # Chromium's sandbox does not start as root.
        yield await playwright.chromium.launch(executable_path=program, chromium_sandbox=os.geteuid() != 0)


async def start(agent: Client) -> Any:
    return turn(await call(agent, "start_run", workflow="notice", request="Announce the picnic"))


async def reach_gate(agent: Client, work: Any) -> Any:
    ask = turn(await call(agent, "advance", run=work["run"], turn=work["number"], outputs={"notice_text": "Picnic"}))
    assert ask["kind"] == "ask"
    return ask


def write_artifact(site: Site, name: str, content: str) -> None:
    [session] = site.folder.rglob("session.json")
    session.with_name(name).write_text(content)


def complaints_of(page: Page) -> list[str]:
    """Fills with script errors, and with whatever the content security policy refuses."""
    complaints: list[str] = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    return complaints


async def test_watches_a_run_and_answers_by_keyboard(site: Site, agent: Client, browser: Browser) -> None:
    page = await browser.new_page()
    complaints = complaints_of(page)
    await page.goto(site.url)
    work = await start(agent)
    await page.get_by_role("link", name="Announce the picnic").click()
    current = page.locator(".workflow-graph [aria-current]")
    await expect(current).to_contain_text("Draft the notice")
    await expect(page.locator("#position")).to_contain_text("write-notice")

    ask = await reach_gate(agent, work)
    await page.get_by_role("radio", name="Post it").focus()
    await page.keyboard.press("Space")
    await page.keyboard.press("Tab")
    await page.keyboard.type("Use the big")
    # The page changes around the half-typed note.
    write_artifact(site, "notice.md", "# Picnic on Friday\n\n<script>document.title = 'run'</script>")
    await expect(page.get_by_role("heading", name="Picnic on Friday")).to_be_visible()
    await expect(page.get_by_role("article")).to_contain_text("<script>")
    await page.keyboard.type(" board")
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(page.locator("#decisions")).to_contain_text("by the user")

    reply = await call(agent, "advance", run=ask["run"], turn=ask["number"])
    assert (turn(reply)["kind"], turn(reply)["activity"]) == ("work", "post")
    assert "Use the big board" in text(reply)
    await expect(current).to_contain_text("Post the notice")
    await call(agent, "advance", run=ask["run"], turn=turn(reply)["number"])
    await expect(page.locator("#status")).to_have_text("completed")
    assert complaints == []


async def test_a_note_outlives_other_changes(site: Site, agent: Client, browser: Browser) -> None:
    run = (await reach_gate(agent, await start(agent)))["run"]
    write_artifact(site, "guests.md", "Everyone")
    write_artifact(site, "menu.md", "Sandwiches")
    page = await browser.new_page()
    await page.goto(f"{site.url}runs/{run}?file=guests.md")
    note = page.get_by_role("textbox")
    await note.fill("Half a thought")
    await page.locator("#variables summary").click()
    await page.get_by_role("link", name="menu.md").click()
    await expect(page.get_by_role("article")).to_have_text("Sandwiches")

    subprocess.run(command("runs", "answer", run, "drop"), env=environment(site.folder), check=True)
    await expect(page.get_by_role("button")).to_be_disabled()
    await expect(note).to_have_value("Half a thought")
    await expect(page.locator("#variables table")).to_be_visible()
    await note.clear()
    await expect(note).to_have_count(0)

    site.process.kill()
    await expect(page.locator("#connection")).to_contain_text("Not updating")


async def test_answers_without_javascript(site: Site, agent: Client, browser: Browser) -> None:
    ask = await reach_gate(agent, await start(agent))
    page = await browser.new_page(java_script_enabled=False)
    await page.goto(f"{site.url}runs/{ask['run']}")
    await page.get_by_role("radio", name="Post it").check()
    await page.get_by_role("button").click()
    await expect(page.locator("#decisions")).to_contain_text("approve")
    assert turn(await call(agent, "advance", run=ask["run"], turn=ask["number"]))["activity"] == "post"
