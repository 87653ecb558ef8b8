// Tells the user, if they have asked for it, when a question opens in any of the project's runs.

/** @typedef {{ key: string, title: string, body: string, url: string }} Question */

const SETTING = "notify";
const toggle = /** @type {HTMLButtonElement} */ (document.getElementById("notify"));
/** @type {Set<string> | undefined} */
let known;

/** @param {string | undefined} json The questions that are open now. Those on the page when it loaded are not news. */
export function announceQuestions(json) {
  if (!json) return;
  const questions = /** @type {Question[]} */ (JSON.parse(json));
  const news = questions.filter(({ key }) => known && !known.has(key));
  known = new Set([...(known ?? []), ...questions.map(({ key }) => key)]);
  if (isOn()) news.forEach(announce);
}

/** @param {Question} question */
function announce({ key, title, body, url }) {
  // The tag makes one of those from several tabs.
  const notification = new Notification(title, { body, tag: key });
  notification.addEventListener("click", () => {
    window.focus();
    location.assign(url);
  });
}

function isOn() {
  return !toggle.hidden && Notification.permission === "granted" && localStorage.getItem(SETTING) === "on";
}

function showSetting() {
  const isBlocked = Notification.permission === "denied";
  toggle.textContent = isBlocked ? "Notifications are blocked" : isOn() ? "Stop notifying" : "Notify me of questions";
  toggle.title = isBlocked ? "Allow them in your browser's settings for this site" : "";
}

// Browsers allow them only over HTTPS and on this machine.
if ("Notification" in window && isSecureContext) {
  toggle.hidden = false;
  toggle.addEventListener("click", async () => {
    const isWanted = !isOn() && (await Notification.requestPermission()) === "granted";
    localStorage.setItem(SETTING, isWanted ? "on" : "off");
    showSetting();
  });
  showSetting();
}
