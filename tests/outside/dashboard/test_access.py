from collections.abc import Callable
from typing import Any

import pytest
from playwright.sync_api import expect

from .agent import Agent
from .person import Person
from .sites import Team, signed_as, token_of

pytestmark = pytest.mark.only("team", "team-no-script")


def use_sign_in_box(person: Person, tokens: list[str]) -> None:
    """Each time that the browser puts up its box, types the next of these. After the last, presses Cancel."""
    browser = person.context.new_cdp_session(person.page)

    def fill_in(box: Any) -> None:
        typed = {"response": "ProvideCredentials", "username": "anyone", "password": tokens.pop(0)} if tokens else None
        reply = {"requestId": box["requestId"], "authChallengeResponse": typed or {"response": "CancelAuth"}}
        browser.send("Fetch.continueWithAuth", reply)

    def let_through(request: Any) -> None:
        browser.send("Fetch.continueRequest", {"requestId": request["requestId"]})

    browser.on("Fetch.authRequired", fill_in)
    browser.on("Fetch.requestPaused", let_through)
    pages_and_forms = [{"resourceType": "Document"}, {"urlPattern": "*/answer*"}]
    browser.send("Fetch.enable", {"handleAuthRequests": True, "patterns": pages_and_forms})


def test_a_wrong_token_gets_a_page_and_the_right_one_a_name(arrive: Callable[..., Person]) -> None:
    stranger, tokens = arrive(None), ["a-wrong-token"]
    page = stranger.page
    use_sign_in_box(stranger, tokens)
    page.goto("/")
    expect(page.get_by_role("heading")).to_have_text("That token is not accepted")
    tokens.append(token_of("Ann Lee"))
    page.get_by_role("link", name="Sign in again").click()
    expect(page.locator("#visitor")).to_have_text("Signed in as Ann Lee (approver)")


def test_a_revoked_token_is_told_so_and_changes_nothing(ann: Person, agent: Agent, site: Team) -> None:
    run = agent.plan()
    ann.page.goto(run.path)
    ann.choose("Approve", "Half a thought")
    use_sign_in_box(ann, [])
    site.revoke("Ann Lee")
    if ann.has_script:
        ann.look_again()
        expect(ann.page.locator("#connection")).to_contain_text("Your token is no longer accepted")
        expect(ann.page.locator("#visitor")).to_have_count(0)
        ann.answer("Approve")
        expect(ann.question.get_by_role("alert")).to_contain_text("Your token is no longer accepted")
        expect(ann.note).to_have_value("Half a thought")
    else:
        ann.answer("Approve")
        expect(ann.page.locator("main")).to_contain_text("has been revoked")
    assert run.status()["decisions"] == []


def test_only_an_approver_answers_or_steers(ann: Person, arrive: Callable[..., Person], agent: Agent) -> None:
    run = agent.plan()
    ann.page.goto(run.path)
    permit = ann.page.locator("[name=permit]").input_value()
    for name, role in [("wall", "viewer"), ("bot", "agent")]:
        page = arrive(name).page
        page.goto(run.path)
        expect(page.locator("#visitor")).to_have_text(f"Signed in as {name} ({role})")
        expect(page.get_by_role("radio", name="Approve")).to_be_disabled()
        expect(page.locator("#steer, .comment")).to_have_count(0)
        refusal = page.request.post(
            f"{run.path}/steer", form={"how": "stop", "permit": permit}, headers=signed_as(name)
        )
        assert (refusal.status, "Only an approver" in refusal.text()) == (403, True)
    assert run.status()["status"] == "running"
    # The commands would run on the server, so nobody allows them from a browser.
    assert ann.page.request.get("/commands", headers=signed_as("Ann Lee")).status == 404
