// What surrounds every page: the tabs, the state of the link to the hub, and what stands in for a page without data.

import { actionDialog } from "./actions.js";
import { ApiError } from "./api.js";
import { h } from "./dom.js";
import { helpDialog, showHelp } from "./keys.js";
import { isNotFound, live, signInHref, signOut } from "./live.js";
import { TABS } from "./pages.js";
import { href } from "./route.js";
import { ago } from "./time.js";
import { empty, heading, link } from "./widgets.js";

/** @import { Page } from "./pages.js" */

/** @returns {[title: string, advice: string] | undefined} Why the page may be out of date. */
export function trouble() {
  if (live.link === "server-lost") return ["The dashboard's server is gone.", "Is tidegate ui still running?"];
  if (live.link === "hub-lost") return ["The hub is out of reach.", ""];
  if (live.link === "controller-lost") return ["The controller has stopped reporting.", "Check that it runs."];
  if (live.error && live.answers) return ["This page could not be refreshed.", `${live.error.message}.`];
  return undefined;
}

/** @param {Page} page */
function content(page) {
  const { answers, error } = live;
  if (live.link === "signed-out") return [heading({ title: "Signed out" }), empty("You have signed out", link(signInHref(), "Sign in again"))];
  if (answers) return page.view(...answers);
  if (!error) return h("p", { class: "loading muted" }, "Loading…");
  if (isNotFound(error)) return empty("Not found", error.message, link(href(page.tab ?? ""), "Go to the list"));
  const waiting = error instanceof ApiError && error.status === 503;
  return empty(waiting ? "Waiting for the hub" : "This page could not be loaded", error.message, "It is tried again by itself.");
}

/**
 * @param {Page} page
 * @param {string} path
 */
export function shell(page, path) {
  const [problem, user] = [trouble(), live.session?.user];
  const [tone, word] = problem ? ["red", "Not live"] : live.link === "live" ? ["green", "Live"] : ["grey", "Connecting"];
  return [
    h("button", { type: "button", class: "skip", onclick: () => document.querySelector("main")?.focus() }, "Skip to the content"),
    h("header", { class: "masthead" },
      h("div", { class: "topbar" },
        h("a", { class: "brand", href: href("") }, h("img", { src: "icon.svg", alt: "", width: 26, height: 26 }), "Tidegate"),
        h("nav", { "aria-label": "Pages" }, TABS.map((tab) =>
          h("a", { href: href(tab.path), "aria-current": tab.path === page.tab && "page" }, tab.title))),
        h("span", { class: "context muted", title: "The hub" }, live.context),
        live.link !== "signed-out" && h("span", { class: `link ${tone}`, role: "status" }, word),
        user && h("span", { class: "user muted", title: user }, user),
        user && h("button", { type: "button", class: "leave", onclick: signOut }, "Sign out"),
        h("button", { type: "button", class: "help", "aria-label": "Keyboard shortcuts", onclick: showHelp }, "?")),
      problem && h("div", { class: "banner" },
        // The timer stays outside the alert, which is read aloud at every change.
        h("span", { role: "alert" }, h("strong", {}, problem[0]), ` ${problem[1]} `,
          live.answers && "What you see is the last that was known. "),
        live.lostAt && ["Lost ", ago(live.lostAt), ". "], "Trying again…")),
    h("main", { key: path, tabindex: -1, class: `${problem && live.answers ? "stale" : ""} ${path === "map" ? "full" : ""}` },
      content(page)),
    helpDialog(),
    actionDialog(),
  ];
}
