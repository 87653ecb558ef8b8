import re
from collections.abc import Callable

import pytest
from playwright.sync_api import expect
from replica import until

from .agent import Agent, Run
from .person import Person
from .sites import Site, Team, signed_as


def feature_with_brief(agent: Agent, is_small_job: bool) -> Run:
    """A built-in workflow in the long format, in which Cancel leads to the end."""
    run = agent.start("feature")
    run.write("brief.md", "# The brief")
    run.advance(brief_summary="Round it.", is_small_job=is_small_job, open_questions="")
    return run


@pytest.mark.only("local")
def test_a_page_follows_its_run_and_is_answered_by_keyboard(ann: Person, agent: Agent, site: Site) -> None:
    page = ann.page
    page.goto("/")
    run = agent.plan("Announce the picnic")
    page.get_by_role("link", name="Announce the picnic").click()
    page.locator("#variables summary").click()
    page.get_by_role("radio", name="Approve").focus()
    page.keyboard.press("Space")
    page.keyboard.press("Tab")
    page.keyboard.type("Use the big")
    # The page changes around the half-typed note.
    run.write("menu.md", "# Sandwiches")
    expect(page.get_by_role("link", name="menu.md")).to_be_visible()
    page.keyboard.type(" board")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#decisions")).to_contain_text("by the user")
    expect(page.locator("#variables table")).to_be_visible()
    assert run.advance()["activity"] == "build"
    assert "Use the big board" in run.text

    site.stop()
    expect(page.locator("#connection")).to_contain_text("Not updating")


def test_a_double_click_is_one_answer(ann: Person, agent: Agent) -> None:
    run = agent.plan()
    ann.page.goto(run.path)
    ann.choose("Revise", "Round half up")
    # A browser may send both clicks or only one, so a second tab makes sure that the form arrives again.
    other_tab = ann.context.new_page()
    other_tab.route("**/assets/*.js", lambda route: route.abort())
    other_tab.goto(run.path)
    other_tab.get_by_role("radio", name="Revise").check()
    other_tab.locator(".question textarea").fill("Round half up")

    ann.page.get_by_role("button", name="Send answer").dblclick()
    expect(ann.page.locator("#notice")).to_contain_text("Recorded")
    other_tab.get_by_role("button", name="Send answer").click()
    for tab in [ann.page, other_tab]:
        expect(tab.locator("#decisions li")).to_have_count(1)
        expect(tab.locator("main")).not_to_contain_text("not recorded")
    run.advance()
    assert run.text.count("Round half up") == 1


def test_an_answer_says_that_an_idle_agent_must_be_told(ann: Person, agent: Agent) -> None:
    run, page = agent.plan(), ann.page
    page.goto(run.path)
    ann.answer("Approve")
    expect(page.locator("#notice")).to_contain_text("Recorded. Tell your agent to go on")
    expect(page.locator("#status")).to_have_text("paused")
    page.goto("/")
    expect(page.locator(f"#run-{run.id}")).to_contain_text("Tell your agent to go on")
    run.advance()
    page.goto(run.path)
    expect(page.locator("#status")).to_have_text("running")
    expect(page.locator("#notice")).to_have_count(0)


def test_a_cancelled_run_looks_cancelled(ann: Person, agent: Agent) -> None:
    short, long, page = agent.plan(), feature_with_brief(agent, is_small_job=True), ann.page
    for run, badge in [(short, "aborted"), (long, "cancelled")]:
        page.goto(run.path)
        ann.answer("Cancel")
        expect(page.locator("#status")).to_have_text(badge)
        assert run.advance()["kind"] == "done"
        ann.look_again()
        expect(page.locator("#notice")).to_contain_text("Cancelled.")
        expect(page.locator("#status")).to_have_text(badge)
        page.goto("/")
        expect(page.locator(f"#run-{run.id} .badge")).to_have_text(badge)


def test_a_default_is_counted_down(ann: Person, agent: Agent) -> None:
    ann.page.goto(feature_with_brief(agent, is_small_job=True).path)
    timer = ann.page.get_by_role("timer")
    expect(timer).to_have_text(re.compile(r"Unless you answer, “Build it now” is chosen in [123]?\d s"))
    if ann.has_script:
        # Between updates too.
        ann.context.set_offline(True)
        for _ in range(2):
            expect(timer).not_to_have_text(timer.inner_text())


def test_a_question_that_its_default_settles_stays_before_the_user(ann: Person, agent: Agent) -> None:
    run = agent.start("hurried")
    ann.page.goto(run.path)
    ann.choose("Blue", "To match the door")
    until(lambda: "at any moment" in ann.page.request.get(run.path, headers=signed_as("Bo")).text())
    assert run.advance()["activity"] == "paint"
    if ann.has_script:
        ann.look_again()
        expect(ann.question.locator(".settled")).to_contain_text(re.compile("settled.*Red.*by the timer"))
        expect(ann.note).to_have_value("To match the door")
        expect(ann.page.get_by_role("button", name="Send answer")).to_be_disabled()
        ann.page.get_by_role("button", name="Dismiss").click()
        expect(ann.question).to_have_count(0)
    else:
        ann.answer("Blue")
        expect(ann.page.locator("main")).to_contain_text(re.compile("not recorded.*Red.*by the timer.*match the door"))


def test_an_agents_words_are_shown_as_written(ann: Person, agent: Agent) -> None:
    words = "Cannot find __init__.py in src/*/pkg/*"
    planned, blocked = agent.plan(summary=words), agent.start("change")
    blocked.cite("advance", blocked=words)
    for run in [planned, blocked]:
        ann.page.goto(run.path)
        expect(ann.question).to_contain_text(words)


def test_a_long_note_is_kept_and_one_past_the_limit_is_given_back(ann: Person, agent: Agent) -> None:
    run, too_long, long = agent.plan(), "é" * 50_001, "Nineteen letters. ." * 300
    ann.page.goto(run.path)
    ann.answer("Revise", too_long)
    expect(ann.page.locator("main")).to_contain_text("has 50,001 characters, and the limit is 50,000")
    if ann.has_script:
        expect(ann.note).to_have_value(too_long)
    else:
        expect(ann.page.locator(".problem pre")).to_have_text(too_long)
        ann.page.get_by_role("link", name="Back to the run").click()
    ann.choose("Revise", "")
    ann.page.keyboard.insert_text(long)
    if ann.has_script:
        ann.page.reload()
        expect(ann.note).to_have_value(long)
        expect(ann.page.get_by_role("radio", name="Revise")).to_be_checked()
    ann.answer("Revise")
    run.advance()
    assert len(long) == 5_700
    assert long in run.text


def test_decisions_and_a_late_answer_give_the_question_the_label_and_the_person(
    ann: Person, arrive: Callable[..., Person], agent: Agent, site: Site
) -> None:
    run, bo = agent.plan(summary="Two files."), arrive("Bo")
    who = "by Bo" if isinstance(site, Team) else "by the user"
    standing = re.compile(rf"Two files\. Build it\?.*Revise.*{who}.*Smaller, please", re.DOTALL)
    for person in [ann, bo]:
        person.page.goto(run.path)
    # Her page does not learn of his answer in time.
    ann.page.route(f"**{run.path}?*", lambda route: route.abort())
    bo.answer("Revise", "Smaller, please")
    expect(bo.page.locator("#decisions")).to_contain_text(standing)

    ann.answer("Approve", "Looks fine")
    expect(ann.page.locator(".reason")).to_contain_text("Your answer was not recorded")
    expect(ann.page.locator(".reason")).to_contain_text(standing)
    assert run.advance()["activity"] == "plan"


def test_a_document_rewritten_under_its_question_must_be_read_again(ann: Person, agent: Agent) -> None:
    run, page = agent.plan(), ann.page
    page.goto(run.path)
    run.write("plan.md", "# Another plan")
    if ann.has_script:
        expect(page.get_by_role("heading", name="Another plan")).to_be_visible()
    ann.answer("Approve")
    expect(page.locator("main")).to_contain_text("plan.md changed while you had the question open")
    if ann.has_script:
        expect(page.locator("[name=digest]")).to_have_count(1)
    else:
        page.goto(run.path)
    ann.answer("Approve")
    expect(page.locator("#notice")).to_contain_text("Recorded")


@pytest.mark.only("local")
def test_a_note_comes_back_if_its_question_was_settled_while_the_user_was_away(ann: Person, agent: Agent) -> None:
    run, page = agent.plan(), ann.page
    page.goto(run.path)
    ann.choose("Revise", "Round half up")
    page.goto("/")
    run.answer("approve")
    page.goto(run.path)
    expect(page.locator(".unsent")).to_contain_text("Round half up")
    page.get_by_role("button", name="Dismiss").click()
    page.reload()
    expect(page.locator("#connection")).to_have_text("Live")
    expect(page.locator(".unsent")).to_have_count(0)
