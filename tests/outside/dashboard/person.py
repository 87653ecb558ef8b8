"""Someone at a browser."""

from contextlib import nullcontext
from typing import Any

from playwright.sync_api import Browser, Locator

from .sites import Site, Team, token_of

PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}


class Person:
    def __init__(self, browser: Browser, site: Site, has_script: bool, **options: Any) -> None:
        self.site, self.has_script = site, has_script
        # The proxy's certificate is self-signed.
        self.context = browser.new_context(
            base_url=site.url, java_script_enabled=has_script, ignore_https_errors=True, **options
        )
        self.page = self.context.new_page()
        # Script errors, and whatever the content security policy refuses.
        self.complaints: list[str] = []
        self.page.on("pageerror", lambda error: self.complaints.append(error.message))
        self.page.on("console", lambda message: self.hear(message.text))

    def hear(self, message: str) -> None:
        if not message.startswith("Failed to load resource"):
            self.complaints.append(message)

    def sign_in(self, name: str) -> None:
        """As if typed into the browser's box: it answers the challenge, and remembers the token by itself."""
        if isinstance(self.site, Team):
            self.page.goto(self.site.url.replace("//", f"//anyone:{token_of(name)}@"))

    def look_again(self) -> None:
        """Comes back to the tab, which has the script update it at once. With no script, reloads it."""
        if self.has_script:
            self.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        else:
            self.page.reload()

    @property
    def question(self) -> Locator:
        return self.page.locator("form.question")

    @property
    def note(self) -> Locator:
        return self.question.get_by_role("textbox")

    def choose(self, label: str, note: str | None = None) -> None:
        self.question.get_by_role("radio", name=label).check()
        if note is not None:
            self.note.fill(note)

    def answer(self, label: str, note: str | None = None) -> None:
        self.choose(label, note)
        self.submit(self.question.get_by_role("button", name="Send answer"))

    def steer(self, label: str, note: str = "", step: str | None = None) -> None:
        panel = self.page.locator("#steer")
        if panel.get_attribute("open") is None:
            panel.locator("summary").click()
        panel.get_by_role("radio", name=label).check()
        if step:
            panel.get_by_role("combobox").select_option(step)
        panel.get_by_role("textbox").fill(note)
        self.submit(panel.get_by_role("button", name="Apply"))

    def submit(self, button: Locator) -> None:
        """Returns once the server has dealt with the form."""
        posted = self.page.expect_response(lambda response: response.request.method == "POST")
        with posted, nullcontext() if self.has_script else self.page.expect_navigation():
            button.click()

    def comment(self, within: Locator, line: str, words: str) -> None:
        button = within.get_by_role("button", name=f"Comment on line {line}", exact=True)
        if self.has_script:
            button.click()
            self.page.get_by_label("Your comment").fill(words)
            self.page.get_by_role("button", name="Add to the note").click()
        else:
            with self.page.expect_navigation():
                button.click()
            field = self.page.locator("textarea[autofocus]")
            field.fill(field.input_value() + words)
