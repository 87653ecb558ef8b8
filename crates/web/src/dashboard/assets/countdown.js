// Counts down to a question's default between updates. The server says how long is left, so the clocks need not agree.

/** @type {{ element: HTMLElement, endsAt: number }[]} */
let countdowns = [];

export function restartCountdowns() {
  const elements = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-millis-left]"));
  countdowns = [...elements].map((element) => ({ element, endsAt: performance.now() + Number(element.dataset.millisLeft) }));
  tick();
}

function tick() {
  for (const { element, endsAt } of countdowns) {
    const seconds = Math.ceil((endsAt - performance.now()) / 1000);
    const left = seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
    element.textContent = seconds > 0 ? `in ${left}` : "at any moment";
  }
}

setInterval(tick, 250);
