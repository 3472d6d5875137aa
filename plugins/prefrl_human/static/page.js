// The server renders every page. This script sends keys, each with the version of the page on
// which it was pressed, and swaps in the page that comes back.
import { play } from "./player.js";

const HOLD_MS = 300; // a choice stays lit this long, so a double press never meets the next question
const POLL_MS = 500;
const UNREACHABLE =
  "This page cannot reach its command, and keeps trying. The answers that were saved are safe. " +
  "If the command has ended, run “prefrl resume” with your study’s file, and open the address " +
  "that it prints.";
const REPLACED =
  "This address is out of date: another command is listening here. Open the address that it printed.";
const UNSAVED = "You have typed a price or a limit. Press “Use these” first.";
const main = document.querySelector("main");
const [said, trouble, work, rater, raters, shortcuts] = [
  "said", "trouble", "work", "rater", "raters", "shortcuts",
].map((id) => document.getElementById(id));
let version = Number(main.dataset.version);
let last = main.dataset.last === "true";
let busy = false; // with a key of this tab, or with turning the page
let waits = 0; // polls in a row that found the server at work

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const folds = (name) => main.querySelectorAll(`details[data-fold="${name}"]`);

function dress() {
  document.title = `${main.querySelector("#title span").textContent} · prefrl`;
  for (const link of main.querySelectorAll("a[data-content]")) {
    const bytes = Uint8Array.from(atob(link.dataset.content), (c) => c.charCodeAt(0));
    link.href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  }
  for (const button of main.querySelectorAll(".ask-more")) {
    button.hidden = last;
    button.dataset.key = "m";
  }
  if (last) for (const part of document.querySelectorAll(".live")) part.remove();
  showRater();
  play(main);
  uncover();
}

// The buttons stay in view, unless they would cover a total there.
function uncover() {
  const [answers, totals] = [".answers", ".totals"].map((part) => main.querySelector(part));
  if (!answers || !totals) return;
  const end = totals.getBoundingClientRect().bottom;
  answers.classList.toggle("below", end > innerHeight - answers.offsetHeight);
}

function show(page, message) {
  const open = [...main.querySelectorAll("details[data-fold][open]")].map((d) => d.dataset.fold);
  const unchanged = page.refusal && page.version === version + 1;
  ({ version, last } = page);
  trouble.textContent = page.refusal;
  showProgress(null);
  said.textContent = last ? "The command has ended. You can close this page." : message;
  if (unchanged) return; // so that what was typed stays
  main.innerHTML = page.html;
  for (const name of open) for (const fold of folds(name)) fold.open = true;
  dress();
  main.querySelector("h1").focus({ preventScroll: true });
  window.scrollTo(0, 0);
}

function showProgress(progress) {
  waits = progress ? waits + 1 : 0;
  work.hidden = waits < 2; // a short wait needs no bar
  if (!progress) return;
  const [[text, done, total], [label, bar]] = [progress, work.children];
  if (label.textContent !== text) label.textContent = text;
  const counts = [done, total].map((count) => Math.floor(count).toLocaleString("en"));
  label.dataset.share = total > 1 ? counts.join(" of ") : "";
  if (total) bar.value = done / total;
  else bar.removeAttribute("value");
}

function showRater() {
  const name = rater.value.trim();
  main.querySelector("#who").textContent = main.querySelector(".options") ? name : "";
  if (name && ![...raters.options].some((option) => option.value === name)) {
    raters.append(new Option(name, name));
  }
}

// The reply, or else null, with a banner that names the cause until the next reply comes.
async function call(address, options) {
  const response = await fetch(address, options).catch(() => null);
  const problem = response ? (response.status === 403 ? REPLACED : "") : UNREACHABLE;
  const shown = trouble.textContent;
  if (!last && shown !== problem && (problem || [UNREACHABLE, REPLACED].includes(shown))) {
    trouble.textContent = problem;
  }
  return problem ? null : response;
}

async function hold(task) {
  busy = true;
  main.setAttribute("aria-busy", "true");
  try {
    await task(sleep(HOLD_MS));
  } finally {
    main.removeAttribute("aria-busy");
    busy = false;
  }
}

function send(key, more) {
  const body = JSON.stringify({ version, key, rater: rater.value, ...more });
  return call("key", { method: "POST", headers: { "Content-Type": "application/json" }, body });
}

// It cuts the learner's work short. The last page goes to whichever request gets it first.
async function stop() {
  const page = await (await send("q"))?.json().catch(() => null);
  if (page && page.version > version) show(page, "");
}

function press(button, more = { focus: button?.dataset.focus }) {
  if (last || !button || button.disabled) return;
  if (busy || waits) {
    if (button.dataset.key === "q" && waits) stop();
    return;
  }
  const unsaved = [...main.querySelectorAll(".known input")].some((i) => i.value !== i.defaultValue);
  if (unsaved && button.dataset.key) {
    trouble.textContent = UNSAVED;
    return;
  }
  button.classList.add("chosen");
  said.textContent = "Working…";
  hold(async (held) => {
    const response = await send(button.dataset.key ?? "k", more);
    if (response?.status === 400) trouble.textContent = await response.text();
    const page = await response?.json().catch(() => null);
    await held;
    button.classList.remove("chosen");
    if (last) return;
    if (!page) said.textContent = "That was not confirmed.";
    else show(page, response.ok ? page.said : "");
    if (page && !response.ok) trouble.textContent = "Another tab was first, so that did not count.";
  });
}

async function poll() {
  const asked = version;
  // While its own key is under way, this tab has the next page coming, and needs only progress.
  const response = await call(`page?version=${asked}`, { method: busy ? "HEAD" : "GET" });
  if (asked !== version) return;
  showProgress(JSON.parse(response?.headers.get("Progress") ?? "null"));
  const page = await response?.json().catch(() => null);
  if (!page || page.version <= version || busy) return;
  await hold(async (held) => {
    await held; // a key that was meant for the old question must not land on this one
    show(page, page.said);
  });
}

main.addEventListener("click", (event) => {
  if (event.detail <= 1) press(event.target.closest("button[data-key]"));
});

document.getElementById("stop").addEventListener("click", stop);
for (const change of ["resize", "scroll", "toggle"]) addEventListener(change, uncover, true);

main.addEventListener("submit", (event) => {
  event.preventDefault();
  const [worth, require] = [[], []];
  for (const row of event.target.querySelectorAll("[data-worth], [data-require]")) {
    const [low, high] = [...row.querySelectorAll("input")].map((input) => input.value);
    const ends = [low, high].filter(Boolean).map(Number).sort((a, b) => a - b);
    if (row.dataset.worth && ends.length) worth.push(`${row.dataset.worth}=${ends.join("..")}`);
    if (row.dataset.require && low) require.push(`${row.dataset.require}>=${low}`);
    if (row.dataset.require && high) require.push(`${row.dataset.require}<=${high}`);
  }
  press(event.target.querySelector("button"), { worth, require });
});

// The two sides open and close together, so that they can be read across.
main.addEventListener(
  "toggle",
  ({ target }) => folds(target.dataset.fold).forEach((fold) => (fold.open = target.open)),
  true,
);

main.addEventListener("input", ({ target }) => {
  if (!target.matches(".find")) return;
  const wanted = target.value.toLowerCase().split(/\s+/);
  for (const row of main.querySelectorAll(".policy tbody tr")) {
    const text = `${row.cells[0].textContent} ${row.querySelector(".action").textContent}`;
    row.hidden = !wanted.every((word) => text.toLowerCase().includes(word));
  }
});

document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === rater && event.key === "Enter") main.querySelector("h1").focus();
  if (!shortcuts.checked || event.target.matches("#rater, .find, .known input")) return;
  const buttons = [...main.querySelectorAll("button[aria-keyshortcuts]")];
  const button = buttons.find((b) => b.getAttribute("aria-keyshortcuts") === event.key.toLowerCase());
  if (!button) return;
  event.preventDefault(); // or the menu of speeds would take 1 and 2 for itself
  button.click();
});

// A cookie, since all other storage is tied to the port, which changes with each session.
shortcuts.checked = !document.cookie.includes("prefrl-shortcuts=false");
shortcuts.addEventListener("change", () => {
  document.cookie = `prefrl-shortcuts=${shortcuts.checked}; path=/; max-age=31536000; samesite=strict`;
});

// Each tab has its own rater, who is still there after a reload.
rater.value = sessionStorage.getItem(location.pathname) ?? rater.value;
rater.addEventListener("change", () => {
  sessionStorage.setItem(location.pathname, rater.value);
  showRater();
});

dress();
while (!last) {
  await poll();
  await sleep(POLL_MS);
}
