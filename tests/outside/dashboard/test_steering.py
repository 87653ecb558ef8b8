import re

import pytest
from playwright.sync_api import expect

from .agent import Agent
from .person import Person
from .project import Project
from .sites import Local


def test_a_note_reaches_the_agent_once(ann: Person, agent: Agent) -> None:
    run = agent.start("change")
    ann.page.goto(run.path)
    ann.steer("Add a note", "Prices are in pence")
    expect(ann.page.locator("#notice")).to_contain_text("gets your note with its next turn")
    expect(ann.page.locator("#notes")).to_contain_text("Prices are in pence")
    run.write("plan.md", "# The plan")
    run.advance(summary="One line.")
    told = run.text
    run.answer("approve")
    assert (told + run.text).count("Prices are in pence") == 1
    ann.look_again()
    expect(ann.page.locator("#notice")).to_have_count(0)


def test_going_back_asks_again_and_the_graph_shows_the_way(ann: Person, agent: Agent) -> None:
    run, graph = agent.build(), ann.page.locator("#graph")
    run.advance()
    ann.page.goto(run.path)
    # From the start through plan, approval, build and tests to acceptance.
    expect(graph.locator(".edge.taken")).to_have_count(5)
    ann.steer("Go back", "Think again", step="plan")
    expect(ann.page.locator("#notice")).to_contain_text("Tell your agent to go on")
    assert run.advance()["activity"] == "plan"
    assert "Think again" in run.text
    assert run.advance(summary="Better.")["checkpoint"] == "approval"
    run.answer("revise", note="Once more")
    ann.look_again()
    expect(graph.locator("[aria-current]")).to_contain_text("plan \N{MULTIPLICATION SIGN}3")
    expect(graph.locator(".edge.taken")).to_have_count(6)


def test_a_stopped_run_shows_where_it_stopped(ann: Person, agent: Agent) -> None:
    run, page = agent.build(), ann.page
    page.goto(run.path)
    ann.steer("Stop the run")
    expect(page.locator("#status")).to_have_text("aborted")
    expect(page.locator("#position")).to_have_text(re.compile("Stopped at.*build"))
    expect(page.locator("#graph .stopped")).to_contain_text("build")
    expect(page.locator("#graph [aria-current]")).to_have_count(0)
    lane = page.locator("#timeline tr").filter(has=page.get_by_title("build", exact=True))
    expect(lane.locator("rect.stopped").first).to_be_visible()
    expect(lane.locator("rect:not(.stopped)")).to_have_count(0)
    assert run.advance()["status"] == "aborted"


def test_parallel_workers_and_commands_are_on_the_timeline(ann: Person, agent: Agent) -> None:
    run, timeline = agent.start("inspect"), ann.page.locator("#timeline")
    workers = [{"run": run.id, "agent": worker["agent"]} for worker in run.turn["workers"]]
    turns = [agent.call("advance", **worker)["_meta"]["turn"]["number"] for worker in workers]
    ann.page.goto(run.path)
    for worker, turn in zip(workers, turns, strict=True):
        agent.call("advance", **worker, turn=turn)
    run.advance()
    ann.look_again()
    expect(timeline.locator("tr", has_text="$ tests").locator("rect.passed")).to_be_visible()
    lanes = [timeline.locator("tr", has_text=branch) for branch in ["security", "docs, small"]]
    one, other = (lane.locator("rect").first.bounding_box() for lane in lanes)
    assert one
    assert other
    assert one["y"] != other["y"]
    assert max(one["x"], other["x"]) < min(one["x"] + one["width"], other["x"] + other["width"])


@pytest.mark.only("local", "local-no-script")
def test_commands_are_allowed_and_revoked(ann: Person, site: Local, project: Project) -> None:
    agent, page = site.agent(flags=()), ann.page
    page.goto("/")
    page.get_by_role("link", name="Allowed commands").click()
    row = page.locator("#consents li", has_text="sh tests.sh")
    allow = row.get_by_role("button", name="Allow")
    place = allow.bounding_box()
    ann.submit(allow)
    # So a second click allows nothing else.
    expect(allow).to_be_disabled()
    assert allow.bounding_box() == place
    assert "sh tests.sh" in project.run("allow", "--list")
    assert agent.build().advance()["checkpoint"] == "acceptance"

    ann.submit(row.get_by_role("button", name="Revoke"))
    expect(row).to_contain_text("not allowed")
    run = agent.start("change")
    run.write("plan.md", "# The plan")
    assert run.advance(summary="One line.")["checkpoint"] == "allow-commands"
    page.reload()
    page.get_by_role("link", name=run.id).click()
    ann.answer("Allow")
    assert "sh tests.sh" in project.run("allow", "--list")


@pytest.mark.only("team")
def test_the_chosen_step_stays_and_the_run_records_who_steered(ann: Person, agent: Agent) -> None:
    run, page = agent.build(), ann.page
    page.goto(run.path)
    page.locator("#steer summary").click()
    page.get_by_role("radio", name="Go back").check()
    page.get_by_role("combobox").select_option("plan")
    page.get_by_label("What the agent should know").fill("Think again")
    run.advance()
    ann.look_again()
    expect(page.locator("#step-acceptance")).to_have_count(1)
    expect(page.get_by_role("combobox")).to_have_value("plan")
    page.reload()
    expect(page.get_by_role("combobox")).to_have_value("plan")
    ann.submit(page.get_by_role("button", name="Apply"))
    expect(page.locator("#notes")).to_contain_text("Ann Lee sent the run back to plan")
