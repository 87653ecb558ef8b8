import re
from collections.abc import Callable

import pytest
from playwright.sync_api import Locator, expect

from .agent import Agent
from .person import PHONE, Person
from .project import Project

HOSTILE = "<script>document.title='owned'</script><img src=x onerror=alert(1)>"
LONG_LINE = "total = round(sum(price for price in prices if price is not None), ndigits=2)  # " + "wide " * 30
PARAGRAPHS = "A paragraph.\n\n" * 60
AWKWARD = f"""---
owner: checkout
---
[Jump](#the-last-part)

```python
{LONG_LINE}
```

|{" Column |" * 12}
|{"---|" * 12}
|{" a_rather_long_cell |" * 12}

{PARAGRAPHS}
## The last part
"""


def file_in_diff(person: Person, name: str) -> Locator:
    return person.page.locator("#changes [id^=change-]").filter(has=person.page.get_by_text(name, exact=True))


def test_a_question_has_its_evidence_the_diff_and_the_logs_beside_it(
    ann: Person, agent: Agent, project: Project
) -> None:
    run = agent.build()
    project.write("till.py", "def total(prices):\n    return round(sum(prices))\n")
    project.write("tests.sh", "printf '\\033[31mtest_total FAILED\\033[0m'; exit 3\n")
    assert run.advance()["steps"] == ["tests-fix"]
    ann.page.goto(run.path)
    commands = ann.page.locator("#commands")
    expect(commands.locator("summary")).to_contain_text(re.compile("sh tests.sh.*exit code 3"))
    expect(commands.locator("pre")).to_have_text("test_total FAILED", use_inner_text=True)

    project.write("tests.sh", "seq 20000; echo All passed\n")
    project.write("docs/till.md", "Totals are rounded.\n")
    assert run.advance()["checkpoint"] == "acceptance"
    ann.look_again()
    expect(ann.question.get_by_label("Evidence")).to_contain_text(re.compile("sh tests.sh.*passed.*till.py", re.DOTALL))
    expect(ann.page.locator("#changes .change code")).to_have_text(["docs/till.md", "tests.sh", "till.py"])
    till = file_in_diff(ann, "till.py")
    expect(till.locator(".removed")).to_contain_text("return sum(prices)")
    expect(till.locator(".added")).to_contain_text("return round(sum(prices))")
    expect(till.locator(".added")).to_be_visible()

    commands.locator("summary").click()
    expect(commands.locator("pre")).to_contain_text("All passed")
    commands.get_by_role("link").click()
    expect(ann.page.locator("body")).to_contain_text(re.compile(r"^1\n2\n.*20000\nAll passed", re.DOTALL))


def test_comments_on_a_document_and_a_diff_reach_the_agent(ann: Person, agent: Agent, project: Project) -> None:
    run = agent.plan(plan="# The plan\n\nRound down.\n")
    run.answer("approve")
    project.write("till.py", "def total(prices):\n    return int(sum(prices))\n")
    run.advance()
    ann.page.goto(run.path)
    ann.choose("Change something", "Two things.")
    ann.comment(ann.page.get_by_role("article"), "3", "To the nearest.")
    ann.comment(file_in_diff(ann, "till.py"), "2", "Not int.")
    ann.submit(ann.page.get_by_role("button", name="Send answer"))
    assert run.advance()["activity"] == "build"
    note = "Two things.\n\nplan.md:3\n> Round down.\nTo the nearest.\n\ntill.py:2\n> return int(sum(prices))\nNot int."
    assert re.search(r"\s+".join(map(re.escape, note.split())), run.text), run.text


def test_a_revised_document_shows_what_changed_since_the_last_answer(ann: Person, agent: Agent) -> None:
    run = agent.plan(plan="# The plan\n\nRound down.\n")
    ann.page.goto(run.path)
    revision = ann.page.locator(".revision")
    expect(revision).to_have_count(0)
    for old, new in [("Round down.", "Round up."), ("Round up.", "Round to even.")]:
        ann.answer("Revise", "No")
        run.advance()
        run.write("plan.md", f"# The plan\n\n{new}\n")
        run.advance(summary="Revised.")
        ann.look_again()
        expect(revision.locator(".added")).to_contain_text([new])
        expect(revision.locator(".removed")).to_contain_text([old])


def test_the_questions_document_opens_and_one_being_read_stays(ann: Person, agent: Agent) -> None:
    page, short, long = ann.page, agent.start("change"), agent.start("feature")
    long.advance(brief_summary="Round it.", is_small_job=False, open_questions="")
    summary = "As brief.md says."
    reports: list[dict[str, object]] = [{"summary": summary}, {"plan_summary": summary, "tasks": ["One"]}]
    for run, outputs in zip([short, long], reports, strict=True):
        run.write("brief.md", "The brief")
        page.goto(run.path)
        page.get_by_role("link", name="brief.md").click()
        run.write("plan.md", "The plan")
        ann.look_again()
        expect(page.locator(".files")).to_contain_text("plan.md")
        expect(page.get_by_role("article")).to_have_text("The brief")

        run.write("brief.md", "The newest")
        assert run.advance(**outputs)["kind"] == "ask"
        ann.look_again()
        expect(page.get_by_role("article")).to_have_text("The plan")
        ann.question.get_by_role("link", name="brief.md").click()
        expect(page.get_by_role("article")).to_have_text("The newest")


def test_on_a_phone_code_and_tables_scroll_by_themselves(
    arrive: Callable[..., Person], agent: Agent, project: Project
) -> None:
    run, page = agent.plan(plan=AWKWARD), arrive("Ann Lee", **PHONE).page
    project.write("till.py", LONG_LINE)
    page.goto(run.path)
    document = page.get_by_role("article")
    code = document.locator("pre", has_text="ndigits")
    for wide in [code, document.locator(".scrolls"), page.locator("#changes .scrolls")]:
        assert wide.evaluate("box => (box.scrollLeft = 100, box.scrollLeft)") == 100
    assert code.evaluate("box => box.clientHeight") < 50
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert document.evaluate("box => box.clientHeight == box.scrollHeight && box.clientHeight > innerHeight")
    expect(document.locator("pre").first).to_have_text("owner: checkout")
    document.get_by_role("link", name="Jump").click()
    expect(document.get_by_role("heading", name="The last part")).to_be_in_viewport()


def test_bad_input_stays_text_or_is_summed_up(ann: Person, agent: Agent, project: Project) -> None:
    project.write("notes.txt", "Not ignored yet")
    run, page = agent.plan(HOSTILE, HOSTILE, HOSTILE), ann.page
    run.answer("approve", note=HOSTILE)
    project.write("<img src=x>.html", f"{HOSTILE}\u202e")
    project.write("tests.sh", "cat ./*.html\n")
    project.write("huge.csv", "0123456,9\n" * 1_000_000)
    project.write("logo.png", b"\x89PNG\0\0")
    project.write("long.txt", "".join(f"line {number}\n" for number in range(1, 3_101)))
    project.write("keys.env", "hunter2")
    project.write(".gitignore", "*.env\nnotes.*\n")
    run.advance()
    page.goto(run.path)
    for part in ["h1", "article", "#changes", "#commands", "#decisions"]:
        expect(page.locator(part)).to_contain_text(HOSTILE)
    expect(page.locator("main :is(script, img)")).to_have_count(0)
    expect(page.locator("#changes mark")).to_have_text(r"\u{202e}")
    expect(file_in_diff(ann, "huge.csv")).to_contain_text("Too large to compare: 10,000,000 bytes")
    expect(file_in_diff(ann, "logo.png")).to_contain_text("Binary file: 6 bytes")
    names = [".gitignore", "<img src=x>.html", "huge.csv", "logo.png", "long.txt", "tests.sh"]
    expect(page.locator("#changes .change code")).to_have_text(names)
    assert "hunter2" not in page.content()
    assert len(page.content()) < 100_000

    file_in_diff(ann, "long.txt").get_by_role("link", name="Show").click()
    expect(page.locator("#change-long\\.txt tr:last-child")).to_contain_text("line 3100")
    if ann.has_script:
        page.locator("#change-long\\.txt tr:last-child button").click()
        page.locator("dialog textarea").press("Control+Enter")
        expect(page.locator(".question textarea")).to_have_value(re.compile("long.txt:3100"))
    page.goto("/")
    expect(page.locator("#runs a")).to_have_text(HOSTILE)


@pytest.mark.only("local")
def test_comments_made_before_a_question_go_with_its_answer(ann: Person, agent: Agent, project: Project) -> None:
    run, changes = agent.build(), ann.page.locator("#changes")
    project.write("new.py", "one\ntwo\n")
    ann.page.goto(run.path)
    changes.locator("summary").click()
    changes.get_by_role("button", name="Comment on line 2").click()
    ann.page.get_by_label("Your comment").fill("Never mind")
    ann.page.keyboard.press("Escape")
    changes.get_by_role("button", name="Comment on line 1").click()
    expect(ann.page.get_by_label("Your comment")).to_be_empty()
    ann.page.keyboard.press("Escape")
    ann.comment(changes, "1", "Spell it out")
    run.advance()
    ann.look_again()
    expect(ann.note).to_have_value("new.py:1\n> one\nSpell it out\n")


@pytest.mark.only("local")
def test_the_diff_tells_of_moves_line_ends_and_what_does_not_show(ann: Person, agent: Agent, project: Project) -> None:
    project.write("old.py", "kept\n")
    project.commit()
    run, changes = agent.build(), ann.page.locator("#changes")
    project.git("mv", "old.py", "moved.py")
    project.write("till.py", "def total(prices):\r\n    return\N{WORD JOINER} 0\r\n".encode())
    ann.page.goto(run.path)
    for words in ["Moved from old.py", "Moved to moved.py", "line ends LF \N{RIGHTWARDS ARROW} CRLF", "\\u{2060}"]:
        expect(changes).to_contain_text(words)
