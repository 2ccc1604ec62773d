// Starts the dashboard, and draws it again when the route, the data or the time changes.

import { patch } from "./dom.js";
import { bindKeys } from "./keys.js";
import { follow, listen, live } from "./live.js";
import { pageAt } from "./pages.js";
import { currentPath, href } from "./route.js";
import { shell, trouble } from "./shell.js";

const root = /** @type {HTMLElement} */ (document.getElementById("app"));
let path = currentPath();
let page = pageAt(path);
let frame = 0;

/** @type {Map<string, number[]>} The browser cannot restore a scroll position on a page whose data comes later. */
const positions = new Map();
/** @type {(() => void) | undefined} Runs once the page has its data. */
let onArrival;
let searchOnArrival = false;

function scrollers() {
  return [document.documentElement, ...root.querySelectorAll("#grid")];
}

function draw() {
  cancelAnimationFrame(frame);
  frame = 0;
  patch(root, shell(page, path));
  document.title = `${trouble() ? "Not live · " : ""}${page.title} · Tidegate`;
  if (live.answers) {
    onArrival?.();
    onArrival = undefined;
  }
}

function drawSoon() {
  frame ||= requestAnimationFrame(draw);
}

/** Gives each history entry a name, under which its scroll position is kept. */
function nameEntry() {
  if (typeof history.state !== "string") history.replaceState(String(Math.random()), "");
  return /** @type {string} */ (history.state);
}

let entry = nameEntry();

function navigate() {
  positions.set(entry, scrollers().flatMap(({ scrollLeft, scrollTop }) => [scrollLeft, scrollTop]));
  entry = nameEntry();
  if (path === currentPath()) return draw();
  const [saved = [], search] = [positions.get(entry), searchOnArrival];
  path = currentPath();
  page = pageAt(path);
  searchOnArrival = false;
  onArrival = () => {
    scrollers().forEach((element, index) => element.scrollTo(saved[2 * index] ?? 0, saved[2 * index + 1] ?? 0));
    if (document.activeElement === root.querySelector("main")) {
      document.getElementById(search ? "search" : "grid")?.focus({ preventScroll: true });
    }
  };
  follow(page.needs);
  draw();
  root.querySelector("main")?.focus({ preventScroll: true });
}

/** A page with nothing to search hands over to the overview, which searches everything. */
function focusSearch() {
  const field = document.getElementById("search");
  if (field instanceof HTMLInputElement) {
    field.focus();
    field.select();
  } else if (path !== "") {
    searchOnArrival = true;
    location.assign(href(""));
  }
}

history.scrollRestoration = "manual";
addEventListener("hashchange", navigate);
addEventListener("redraw", drawSoon);
addEventListener("resize", drawSoon);
// A key may act on what the one before it changed, even within a frame.
addEventListener("keydown", () => frame && draw(), { capture: true });
setInterval(() => root.querySelector("time") && drawSoon(), 1_000);
bindKeys(focusSearch);
listen();
follow(page.needs);
draw();
