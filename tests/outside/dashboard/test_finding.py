import re

import pytest
from playwright.sync_api import expect

from .agent import Agent
from .person import Person


def open_tab(person: Person, name: str) -> None:
    person.page.get_by_label("Status").get_by_role("link", name=name).click()


def test_an_empty_project_says_how_to_start_and_an_empty_tab_does_not(ann: Person, agent: Agent) -> None:
    ann.page.goto("/")
    for hint in ["workflow-server connect", "workflow-server run implement", "add a --quiet flag"]:
        expect(ann.page.locator("#welcome")).to_contain_text(hint)
    agent.start("change")
    ann.look_again()
    open_tab(ann, "Failed")
    expect(ann.page.locator("#empty")).to_have_text("No run is failed.")
    expect(ann.page.locator("#welcome")).to_have_count(0)


def test_runs_are_searched_filtered_and_counted_over_all_pages(ann: Person, agent: Agent) -> None:
    page, rows, tabs = ann.page, ann.page.locator("#runs li"), ann.page.locator(".tabs a")
    waiting = agent.plan(f"Round the total. {'Mind the details. ' * 100} Last of all, the Café's 100% discount.")
    failed = agent.start("doomed", "Open the café")
    for number in range(51):
        agent.start("change", f"Chore {number}")
    page.goto("/")
    expect(tabs).to_have_text(["All 53", "Waiting 1", "Running 52", "Completed 0", "Failed 1", "Aborted 0"])
    expect(rows.first).to_contain_text(re.compile(r"Started \w{3} \d+ \w{3} 20\d\d, \d\d:\d\d UTC"))
    page.get_by_role("link", name="Older").click()
    expect(rows).to_have_count(3)
    expect(tabs.first).to_have_text("All 53")
    for tab, run in [("Waiting", waiting), ("Failed", failed)]:
        open_tab(ann, tab)
        expect(rows.locator("code")).to_have_text([run.id])

    open_tab(ann, "All")
    for words, found in [("CAFÉ", [waiting, failed]), ("100% café", [waiting]), (failed.id, [failed]), ("<b>'", [])]:
        page.get_by_role("searchbox").fill(words)
        page.get_by_role("button", name="Search").click()
        expect(rows.locator("code")).to_have_text([run.id for run in found])
        expect(tabs.first).to_have_text(f"All {len(found)}")
    expect(page.locator("#empty")).to_contain_text("“<b>'”")


def test_a_childs_row_is_its_own_and_its_parent_waits_with_it(ann: Person, agent: Agent) -> None:
    page, parent = ann.page, agent.start("change", "Rebuild the till")
    child = agent.start("hurried", "Pick a colour", parent=parent.id)
    for path in ["/", "/?status=waiting", "/?status=waiting&q=rebuild"]:
        page.goto(path)
        expect(page.locator(f"#run-{parent.id} .badge")).to_have_text("waiting")
    page.goto(parent.path)
    expect(page.locator("#status")).to_have_text("waiting")
    ann.answer("Blue")
    child.advance()
    assert child.advance()["status"] == "completed"

    page.goto("/?status=completed")
    expect(page.locator("#runs a")).to_have_text(["Child run: hurried"])
    expect(page.locator("#runs")).to_contain_text(f"under {parent.id}")
    expect(page.locator("#runs")).to_contain_text("for “Pick a colour”")
    open_tab(ann, "All")
    expect(page.locator(f"#run-{parent.id} .badge")).to_have_text("running")


@pytest.mark.only("local", "team")
def test_a_new_question_is_announced_if_the_user_wants_it(ann: Person, agent: Agent) -> None:
    page = ann.page
    ann.context.grant_permissions(["notifications"])
    # A browser with no screen has nowhere to show them, so they are noted on their way.
    page.add_init_script(
        """window.shown = [];
        window.Notification = class extends Notification {
          constructor(...parts) { super(...parts); shown.push(this); }
        };"""
    )
    page.goto("/")

    def ask(request: str) -> str:
        run = agent.plan(request)
        ann.look_again()
        expect(page.locator(f"#run-{run.id}.asking")).to_be_visible()
        return run.path

    ask("Before it is wanted")
    page.get_by_role("button", name="Notify me of questions").click()
    expect(page.get_by_role("button", name="Stop notifying")).to_be_visible()
    page.reload()
    wanted = ask("While it is wanted")
    page.get_by_role("button", name="Stop notifying").click()
    ask("After it is wanted")
    assert page.evaluate("shown.map(it => [it.title, it.body])") == [["change asks: approval", "While it is wanted"]]
    page.evaluate("shown[0].dispatchEvent(new Event('click'))")
    expect(page).to_have_url(wanted)
