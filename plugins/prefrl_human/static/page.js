// The server renders every page. This script sends keys, each with the version of the page on
// which it was pressed, and swaps in the page that comes back.
"use strict";

const HOLD_MS = 300; // a choice stays lit this long, so a double press never meets the next question
const POLL_MS = 1000;
const main = document.querySelector("main");
const said = document.getElementById("said");
const trouble = document.getElementById("trouble");
let version = Number(main.dataset.version);
let last = main.dataset.last === "true";
let busy = false;

function dress() {
  document.title = `${document.getElementById("title").textContent} · prefrl`;
  for (const link of main.querySelectorAll("a[data-csv]")) {
    const bytes = Uint8Array.from(atob(link.dataset.csv), (c) => c.charCodeAt(0));
    link.href = URL.createObjectURL(new Blob([bytes], { type: "text/csv" }));
  }
}

function show(page, message) {
  const policyOpen = document.getElementById("so-far")?.open;
  ({ version, last } = page);
  main.innerHTML = page.html;
  document.getElementById("so-far")?.toggleAttribute("open", Boolean(policyOpen));
  said.textContent = message;
  trouble.textContent = "";
  dress();
  main.querySelector("h1").focus({ preventScroll: true });
  window.scrollTo(0, 0);
}

function lostContact() {
  if (main.querySelector(".closing")) {
    last = true; // the command ends by itself after the last answer, and the downloads still work
    for (const button of main.querySelectorAll("button")) button.remove();
  } else if (!trouble.textContent) {
    trouble.textContent =
      "The command behind this page is not running. The answers that were saved are safe: " +
      "run “prefrl resume” with your study’s file, and open the new address that it prints.";
  }
}

async function press(button) {
  if (busy || last || !button || button.disabled) return;
  busy = true;
  button.classList.add("chosen");
  main.setAttribute("aria-busy", "true");
  said.textContent = "Working…";
  const held = new Promise((resolve) => setTimeout(resolve, HOLD_MS));
  try {
    const response = await fetch("key", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ version, key: button.dataset.key }),
    });
    const page = await response.json();
    await held;
    show(page, response.ok ? page.said : "");
    if (!response.ok) trouble.textContent = "Another tab was first, so that did not count.";
  } catch {
    said.textContent = "That was not confirmed.";
    lostContact();
  } finally {
    button.classList.remove("chosen");
    main.removeAttribute("aria-busy");
    busy = false;
  }
}

async function poll() {
  if (last) return;
  try {
    if (busy) return;
    const response = await fetch(`page?version=${version}`);
    const page = response.status === 204 ? null : await response.json();
    if (page && page.version > version && !busy) {
      // A key that was meant for the old question must not land on this one.
      busy = true;
      main.setAttribute("aria-busy", "true");
      await new Promise((resolve) => setTimeout(resolve, HOLD_MS));
      show(page, page.last ? "" : "The study has moved on in another tab.");
      main.removeAttribute("aria-busy");
      busy = false;
    }
  } catch {
    if (!busy && !last) lostContact();
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

main.addEventListener("click", (event) => {
  if (event.detail <= 1) press(event.target.closest("button[data-key]"));
});

document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (!document.getElementById("shortcuts").checked) return;
  const buttons = [...main.querySelectorAll("button[data-key]")];
  press(buttons.find((button) => button.dataset.key === event.key.toLowerCase()));
});

dress();
setTimeout(poll, POLL_MS);
