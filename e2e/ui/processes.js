// Runs programs, and ends the daemons when the tests end.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

export const LAB = process.env.LAB;
export const PATIENCE_MS = 60_000;

// The user's own git settings, such as hooks and signing, must not reach the lab.
// With an inherited GIT_DIR, as in a hook, git would work on the developer's own repository.
const INHERITED = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("GIT_")));
const ENV = { ...INHERITED, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1", XDG_CONFIG_HOME: join(LAB, "config") };
const running = new Set();
process.on("exit", () => running.forEach((child) => child.kill("SIGKILL")));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

export async function run(program, args, input) {
  const result = promisify(execFile)(program, args, { env: ENV });
  result.child.stdin.end(input);
  return (await result).stdout;
}

/** Its log goes to the lab's folder. */
export function daemon(name, program, args, env = {}) {
  const file = join(LAB, `${name}.log`);
  const log = openSync(file, "a");
  const child = spawn(program, args, { env: { ...ENV, ...env }, stdio: ["ignore", "pipe", log] });
  closeSync(log);
  running.add(child);
  const ended = once(child, "exit").then(() => running.delete(child));
  const lines = createInterface({ input: child.stdout });
  return {
    firstLine: () => Promise.race([
      once(lines, "line").then(([line]) => line),
      ended.then(() => Promise.reject(new Error(`${name} has ended: ${readFileSync(file, "utf8")}`))),
    ]),
    signal: (signal) => child.kill(signal),
    stop: () => {
      child.kill("SIGKILL");
      return ended;
    },
  };
}

/** Tries until `check` no longer throws, and gives its result. */
export async function eventually(check) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(50);
    }
  }
}
