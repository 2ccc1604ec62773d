// The search's label selectors, which need no browser.

import assert from "node:assert/strict";
import { test } from "node:test";

import { parseSearch } from "../../src/cli/ui/assets/selector.js";

test("a selector matches as kubectl's does, and the rest are words", () => {
  const all = { prod: { env: "prod", ring: "1" }, eu: { env: "prod-eu", ring: "10" }, bare: {}, blank: { env: "", "a.io/b": "C" } };
  for (const [text, want, words = []] of [
    ["env=prod", "prod"], ["ring==1", "prod"], ["env = prod", "prod"], ["ENV=prod", ""], ["env=", "blank"], ["a.io/b=C", "blank"],
    ["env!=prod", "eu bare blank"], ["!env", "bare"], ["env in (prod, prod-eu),ring!=1", "eu"], ["env notin (prod)", "eu bare blank"],
    ["Web env=prod ring=1", "prod", ["web"]], ["constructor!=x", "prod eu bare blank"], ["stuck in queue", "prod eu bare blank", ["stuck", "in", "queue"]],
  ]) {
    const search = parseSearch(text);
    const found = Object.keys(all).filter((name) => search.requirements.every(({ holds }) => holds(all[name])));
    assert.deepEqual([found.join(" "), search.words], [want, words], text);
  }
});
